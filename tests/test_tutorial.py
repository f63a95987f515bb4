import pytest

from tests.support.pages import apply_diff, matches_output, read_code_blocks, run_shell

STEPS = read_code_blocks("docs/tutorial.md")
FEWER_CASES = """case = ["authored/media", "authored/legacy", "authored/messages", "captured/tools/cancel"]\n"""


def test_tutorial_commands_print_the_documented_output(tmp_path, request):
    case_setting = "" if request.config.getoption("whole_corpus") else FEWER_CASES
    saved_files, statuses = [], []
    for language, body, name in STEPS:
        if name:
            saved_files.append(tmp_path / name)
            saved_files[-1].parent.mkdir(parents=True, exist_ok=True)
            saved_files[-1].write_text(body + case_setting if language == "toml" else body)
        elif language == "diff":
            apply_diff(body, saved_files)
        elif language == "console":
            line, *expected_lines = body.removeprefix("$ ").splitlines()
            process = run_shell(line, tmp_path)
            assert matches_output(expected_lines, process.stdout), f"{line}\n{process.stdout[-3000:]}{process.stderr}"
            statuses.append(process.returncode)
    assert statuses == [0, 1, 0, 1, 0, 1, 1, 0, 0]
    assert "Passed" in (tmp_path / "report.html").read_text()


def test_converter_has_30_lines():
    assert [body.count("\n") for _, body, name in STEPS if name == "convert.py"] == [30]


@pytest.mark.parametrize("printed", ["a 1\nc\n", "b 1\nx\nc.\n", "b 1\nx\n"], ids=["start", "end", "cut-short"])
def test_other_output_does_not_match(printed):
    assert matches_output(["b …", "…", "c"], "b 1\nx\ny\nc\n")
    assert not matches_output(["b …", "…", "c"], printed)
