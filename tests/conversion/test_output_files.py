import gc
import stat

import pytest

from gemini_conformance import convert
from gemini_conformance.conversion import output_files
from gemini_conformance.conversion.output_directory import format_file_stem
from tests.support.files import CASES, read_records, write_lines
from tests.support.native import make_header, make_user_message


def test_output_is_independent_of_the_input_path(tmp_path):
    case = CASES["captured/lineage/subagent"]
    case.copy_input(tmp_path / "moved")
    outputs = [
        {name: path.read_bytes() for name, path in convert(source, tmp_path / str(index)).files.items()}
        for index, source in enumerate([case.folder, tmp_path / "moved" / "chats"])
    ]
    assert outputs[0] == outputs[1]
    assert len(outputs[0]) == 2


@pytest.mark.parametrize("enabled", [True, False])
def test_garbage_collector_state_is_restored(enabled, tmp_path):
    source = write_lines(tmp_path / "a.jsonl", [make_header()])
    (gc.enable if enabled else gc.disable)()
    try:
        convert(source, tmp_path / "out")
        assert gc.isenabled() is enabled
    finally:
        gc.enable()


def test_invalid_file_does_not_stop_conversion(tmp_path):
    write_lines(tmp_path / "chats" / "a.jsonl", [b"\x00\x01 not a recording\n"])
    write_lines(tmp_path / "chats" / "b.jsonl", [make_header(), make_user_message("u", "Hi")])
    conversion = convert(tmp_path, tmp_path / "out")
    assert not conversion.passed
    assert list(conversion.files) == ["s"]


def test_file_names_are_safe_and_unique():
    ids = ["../../x", "/etc/x", "x", "X", "x.", "con", "a" * 300, "\ud800", "x\n", "..", format_file_stem("X")]
    names = [format_file_stem(session_id) for session_id in ids]
    assert len({name.lower() for name in names}) == len(ids)
    assert not [name for name in names if "/" in name or name.startswith(".") or name == "con" or len(name) > 120]


def test_file_name_contains_no_credential():
    assert "iosfodnn" not in format_file_stem("AKIA" + "IOSFODNN7EXAMPLE")


def test_output_is_private_and_replaces_no_foreign_file(tmp_path):
    source = write_lines(tmp_path / "in" / "s.jsonl", [make_header(), make_user_message("u", "Hi")])
    first = convert(source, tmp_path / "out").files["s"]
    assert stat.S_IMODE(first.stat().st_mode) == 0o600
    assert convert(source, tmp_path / "out").passed

    before = source.read_bytes()
    assert [finding.rule.id for finding in convert(source, source.parent).findings] == ["output/not-written"]
    assert source.read_bytes() == before


def test_output_inside_the_input_is_not_read_again(tmp_path):
    write_lines(tmp_path / "a.jsonl", [make_header(), make_user_message("u", "Hi")])
    first = convert(tmp_path, tmp_path / "out").files["s"].read_bytes()
    second_conversion = convert(tmp_path, tmp_path / "out")
    assert (second_conversion.files["s"].read_bytes(), second_conversion.findings) == (first, [])


@pytest.mark.parametrize(
    "error",
    [
        pytest.param(OSError(28, "No space left on device"), id="full-disk"),
        pytest.param(KeyboardInterrupt(), id="interrupt"),
    ],
)
def test_failed_write_leaves_the_old_file_unchanged(error, tmp_path, monkeypatch):
    source = write_lines(tmp_path / "a.jsonl", [make_header(), make_user_message("u", "Hi")])
    target = convert(source, tmp_path / "out").files["s"]
    before = target.read_bytes()

    def raise_error(*_):
        raise error

    monkeypatch.setattr(output_files.SessionSerializer, "iter_body_batches", raise_error)
    if isinstance(error, OSError):
        assert "No space left" in convert(source, target.parent, use_cache=False).findings[0].message
    else:
        with pytest.raises(KeyboardInterrupt):
            convert(source, target.parent, use_cache=False)
    assert {path: path.read_bytes() for path in target.parent.iterdir() if path.suffix != ".cache"} == {target: before}


@pytest.mark.parametrize("jobs", [1, 3])
def test_sharded_output_equals_buffered_output(jobs, tmp_path, monkeypatch):
    secret = make_user_message("k", "AKIA" + "IOSFODNN7EXAMPLE")
    lines = [
        line for n in range(40) for line in (make_user_message(f"u{n}", "Hi"), {"$rewindTo": f"u{n}"}, {"$new": n})
    ]
    source = write_lines(tmp_path / "a.jsonl", [make_header(), *lines, b"torn\n", secret])
    small = convert(source, tmp_path / "small")
    monkeypatch.setattr(output_files, "MAX_BUFFERED_BYTES", 0)
    large = convert(source, tmp_path / "large", jobs=jobs)
    assert (read_records(large.files["s"]), large.findings) == (read_records(small.files["s"]), small.findings)
    assert "redacted_content" in read_records(large.files["s"])[0]["missing"]
    assert [path for path in (tmp_path / "large").iterdir() if path.suffix != ".cache"] == [large.files["s"]]
