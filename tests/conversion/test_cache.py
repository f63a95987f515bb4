"""Converting again skips the unchanged sessions, with the result of a conversion that skips none."""

import os
import shutil
import stat
import subprocess
import sys
import time
from types import SimpleNamespace

import pytest

from gemini_conformance import convert, version
from gemini_conformance.conversion import cache, runner
from gemini_conformance.util.digests import compute_sha256
from tests.support.files import write_lines
from tests.support.native import make_header, make_user_message

SECRET = "madeUp9k" + "Q2mP7vLwRt5Y"
ALL_SESSIONS = {"parent", "child", "other"}


class Home:
    def __init__(self, directory, output_format):
        self.directory, self.output, self.output_format = directory / ".gemini", directory / "out", output_format
        self.chats = self.directory / "tmp" / "project" / "chats"
        self.cache_path = self.output / f".gemini-conformance.{output_format}.cache"
        self.converted_ids = set()
        self.write_session("session-1.jsonl", "parent", f"Try {SECRET} there")
        self.write_session("parent/child.jsonl", "child", f"Use {SECRET} here")
        self.write_session("session-2.jsonl", "other", "Private prose", b"{torn\n")
        (self.chats / "session-3.jsonl").touch()

    def write_session(self, name, session_id, text, *lines):
        header = make_header(session_id, projectHash=compute_sha256("/code/app"))
        return write_lines(self.chats / name, [header, make_user_message("u", text), *lines])

    def convert(self, **options):
        self.converted_ids.clear()
        return convert(self.directory, self.output, **{"output_format": self.output_format, **options})

    def assert_converts(self, expected_ids, **options):
        """Assert that only `expected_ids` are converted, and that an uncached conversion has the same result."""
        copy = shutil.copytree(self.output, self.output.with_name("copy"), symlinks=True)
        actual = self.convert(**options)
        assert self.converted_ids == expected_ids
        actual_directory = self.output.rename(self.output.with_name("actual"))
        copy.rename(self.output)
        assert actual == self.convert(**options, use_cache=False)
        assert read_outputs(actual_directory) == read_outputs(self.output)
        shutil.rmtree(self.output)
        actual_directory.rename(self.output)
        return actual


def read_outputs(directory):
    return {path.relative_to(directory): path.read_bytes() for path in directory.rglob("*.jsonl")}


def set_clock(monkeypatch, get_time_ns):
    monkeypatch.setattr(cache, "time", SimpleNamespace(time_ns=get_time_ns))


def edit_keeping_size_and_mtime(path, old, new):
    status = path.stat()
    while path.stat().st_ctime_ns == status.st_ctime_ns:  # Until the file system's clock ticks.
        path.write_bytes(path.read_bytes().replace(old, new))
        os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))


@pytest.fixture(params=["asr", "atif"])
def home(request, tmp_path, monkeypatch):
    """A converted home, with a clock that is far enough ahead to trust every timestamp."""
    home, convert_family = Home(tmp_path, request.param), runner.convert_family

    def record_family(directory, redact, jobs, family):
        home.converted_ids.update(session.id for session in family.sessions)
        return convert_family(directory, redact, jobs, family)

    monkeypatch.setattr(runner, "convert_family", record_family)
    set_clock(monkeypatch, lambda: time.time_ns() + 10**10)
    home.convert()
    return home


def test_unchanged_sessions_are_skipped_with_their_findings(home):
    assert len(home.assert_converts(set()).findings) == 2


def test_errors_of_discovery_are_reported_again(home):
    write_lines(home.chats / "session-4.jsonl", [make_user_message("u", "No header")])
    assert not home.assert_converts(set()).passed
    assert not home.assert_converts(set()).passed


def test_unchanged_run_opens_no_recording_and_imports_no_reference(home):
    code = f"""
import sys, time, gemini_conformance as kit
time.time_ns = lambda: 2**62
sys.addaudithook(lambda event, arguments: event == "open" and print(arguments[0]))
assert len(kit.convert(*sys.argv[1:], output_format={home.output_format!r}).files) == 3
print(*sys.modules)
"""
    printed = subprocess.check_output([sys.executable, "-c", code, home.directory, home.output], text=True)
    assert home.cache_path.name in printed
    unexpected = (".jsonl", "hyperscan", "gemini_conformance.reference", "gemini_conformance.redaction.texts")
    assert [name for name in unexpected if name in printed] == []


@pytest.mark.parametrize(("name", "session_id"), [("session-1.jsonl", "parent"), ("parent/child.jsonl", "child")])
def test_new_secret_converts_the_whole_family(home, name, session_id):
    home.write_session(name, session_id, f"DB_PASSWORD={SECRET}")
    home.assert_converts({"parent", "child"})
    assert not any(SECRET.encode() in data for data in read_outputs(home.output).values())
    home.assert_converts(set())


def test_added_and_deleted_recordings(home):
    path = home.write_session("session-5.jsonl", "other", "Resumed")
    home.assert_converts({"other"})
    path.unlink()
    assert "output/kept" in {finding.rule.id for finding in home.assert_converts({"other"}).findings}
    assert "output/kept" not in {finding.rule.id for finding in home.assert_converts(set()).findings}
    (home.chats / "parent" / "child.jsonl").unlink()
    assert set(home.assert_converts({"parent"}).files) == {"parent", "other"}


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no change time.")
def test_edit_that_restores_the_modification_time(home):
    edit_keeping_size_and_mtime(home.chats / "session-2.jsonl", b"Private", b"Changed")
    home.assert_converts({"other"})


@pytest.mark.parametrize(
    ("name", "text"),
    [("projects.json", '{"projects":{"/code/app":"app"}}'), ("tmp/project/.project_root", "/code/app")],
)
def test_registered_project_root(home, name, text):
    (home.directory / name).write_text(text)
    assert b"/code/app" in home.assert_converts(ALL_SESSIONS).files["other"].read_bytes()


def test_options_and_version_invalidate_the_cache(home, monkeypatch):
    home.assert_converts(ALL_SESSIONS, redact=False)
    home.assert_converts(set(), redact=False)
    home.assert_converts(ALL_SESSIONS)
    home.assert_converts(ALL_SESSIONS, output_format="atif" if home.output_format == "asr" else "asr")
    home.assert_converts(set())
    monkeypatch.setattr(version, "__version__", "99.0.0")
    home.assert_converts(ALL_SESSIONS)


@pytest.mark.parametrize(
    ("mtime_ns", "age_ns"), [(4 * 10**18 + 1000, 10**7), (4 * 10**18, 19 * 10**8), (4 * 10**18, -1)]
)
def test_file_within_its_timestamp_resolution_is_not_skipped(home, monkeypatch, mtime_ns, age_ns):
    os.utime(home.chats / "session-2.jsonl", ns=(mtime_ns, mtime_ns))
    set_clock(monkeypatch, lambda: mtime_ns + age_ns)
    home.assert_converts({"other"})
    home.assert_converts({"other"})
    set_clock(monkeypatch, lambda: mtime_ns + 3 * 10**9)
    home.assert_converts({"other"})  # The previous run may have read it before a write with the same timestamp.
    home.assert_converts(set())


def test_edited_or_deleted_output_is_written_again(home):
    files = home.convert().files
    files["other"].write_bytes(files["other"].read_bytes().replace(b"Private", b"Changed"))
    home.assert_converts({"other"})
    files["child"].unlink()
    home.assert_converts({"parent", "child"})


def test_numbered_output_of_an_older_release_is_migrated(home):
    path = home.convert().files["other"]
    numbered_path = shutil.copy(path, path.with_name(path.name.replace("other", "other+1")))
    home.assert_converts(ALL_SESSIONS)
    assert not numbered_path.exists()


@pytest.mark.parametrize(
    "corrupt",
    [lambda data: b"", lambda data: data[:-9], lambda data: data.replace(b"line", b"lime"), lambda data: b"[1]\n\xff"],
)
def test_corrupt_cache_converts_everything(home, corrupt):
    home.cache_path.write_bytes(corrupt(home.cache_path.read_bytes()))
    home.assert_converts(ALL_SESSIONS)
    home.assert_converts(set())


def test_cache_of_another_directory_converts_everything(home):
    home.output = shutil.copytree(home.output, home.output.with_name("restored"))
    home.assert_converts(ALL_SESSIONS)


def test_cache_that_cannot_be_replaced_is_ignored(home):
    home.cache_path.unlink()
    home.cache_path.mkdir()
    assert home.assert_converts(ALL_SESSIONS).passed


def test_failed_session_is_retried(home):
    path = home.convert().files["other"]
    path.write_text("Foreign")
    assert not home.assert_converts({"other"}).passed
    assert not home.assert_converts({"other"}).passed


def test_other_paths_keep_their_entries(home, tmp_path):
    source = write_lines(tmp_path / "session.jsonl", [make_header("Elsewhere"), make_user_message("u", "Hello")])
    convert(source, home.output, output_format=home.output_format)
    home.assert_converts(set())


def test_cache_is_private_and_has_no_recorded_text(home):
    token = "AKIA" + "IOSFODNN7EXAMPLE"
    home.write_session("session-6.jsonl", token, "Hello")
    home.write_session(f"session-{token}.jsonl", "damaged", "Hello", b"{torn\n")
    home.convert(redact=False)
    assert [text for text in (token, SECRET, "Private", "torn") if text in home.cache_path.read_text()] == []
    assert sys.platform == "win32" or stat.S_IMODE(home.cache_path.stat().st_mode) == 0o600


def test_concurrent_processes_leave_a_valid_cache(home):
    shutil.rmtree(home.output)
    code = "import sys, time; time.time_ns = lambda: 2**62; from gemini_conformance.cli import main; main()"
    command = [sys.executable, "-c", code, "convert", home.directory, "-o", home.output]
    command += ["--output-format", home.output_format]
    processes = [subprocess.Popen(command, stdout=subprocess.PIPE) for _ in range(3)]
    assert len({(process.communicate()[0], process.returncode) for process in processes}) == 1
    home.assert_converts(set())
