"""A project without `.project_root` gets its path from the registry files of the home directory."""

import hashlib
import json

import pytest

from tests.support.files import convert_with_reference, write_lines
from tests.support.native import make_header

ROOT = "/srv/café"


@pytest.mark.parametrize(
    ("name", "content", "expected_cwd"),
    [
        ("projects.json", json.dumps({"projects": {"/srv/other": "other", ROOT: "cafe"}}), ROOT),
        ("trustedFolders.json", f'\ufeff{{\r\n  // Mine\r\n  "{ROOT}": "TRUST_FOLDER"\r\n}}', ROOT),
        ("projects.json", json.dumps({"projects": {"/srv/other": "cafe"}}), None),
        ("projects.json", '{"/\\ud800": 1, "/\\x": 2, "', None),
        ("projects.json/entry", "", None),
    ],
    ids=["projects", "trusted-with-comment", "other-hash", "corrupt", "directory"],
)
def test_cwd_is_the_registered_path_with_the_project_hash(name, content, expected_cwd, tmp_path):
    header = make_header(projectHash=hashlib.sha256(ROOT.encode()).hexdigest())
    write_lines(tmp_path / ".gemini/tmp/cafe/chats/session-1.jsonl", [header])
    write_lines(tmp_path / ".gemini" / name, [content.encode()])
    assert convert_with_reference(tmp_path / ".gemini/tmp")["s"][0].get("cwd") == expected_cwd
