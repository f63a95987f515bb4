"""The examples in docs/format.md are abridged lines of corpus cases."""

import json
import re

import pytest

from gemini_conformance.formats.asr.vocabulary import EXTENSION, get_extension
from tests.support.files import CASES, PROJECT, read_records

EXAMPLES = re.findall(
    r"```text (\S+)\n(.*?)gives\n(.*?)```", (PROJECT / "docs/format.md").read_text("utf-8"), re.DOTALL
)


def is_excerpt_of(excerpt, value):
    """An object may leave fields out, and a list items."""
    if isinstance(excerpt, dict) and isinstance(value, dict):
        value = {**value, "ext": get_extension(value), "type": str(value.get("type")).removeprefix(EXTENSION)}
        return all(key in value and is_excerpt_of(item, value[key]) for key, item in excerpt.items())
    if isinstance(excerpt, list) and isinstance(value, list):
        remaining = iter(value)
        return all(any(is_excerpt_of(item, other) for other in remaining) for item in excerpt)
    return excerpt == value


@pytest.mark.parametrize(("name", "recording", "output"), EXAMPLES, ids=[name for name, _, _ in EXAMPLES])
def test_example_is_in_its_case(name, recording, output):
    for example, directory in ((recording, CASES[name].folder / "chats"), (output, CASES[name].expected)):
        (path,) = directory.iterdir()
        assert is_excerpt_of([json.loads(line) for line in example.splitlines()], read_records(path))


def test_the_page_has_examples():
    assert len(EXAMPLES) >= 6
