"""Detection of the commits that a shell call made."""

import os
import shutil
import subprocess

import pytest

from gemini_conformance.native.commits import contains_commit_summary, find_commits

SUMMARY_OUTPUT = "Output: [main 1a2b3c4] One\n 1 file changed, 1 insertion(+)"


def describe_commits(command, output):
    commits = find_commits("run_shell_command", {"command": command}, output)
    descriptions = [f"{'amend' if commit.amended else 'commit'} {commit.subject}" for commit in commits.commits]
    return descriptions + ["?"] * commits.has_unproven_summary


@pytest.mark.parametrize(
    "command",
    [
        "env X=1 git commit -m One",
        "sudo -u me timeout 5 /usr/bin/git -C 'a b' -c user.name=x --no-pager commit -am One",
        "bash -lc 'cd a && git commit -m One'",
        'ssh host "sh -c \\"git commit -m One\\""',
        "docker exec app git commit -m One",
        "bash <<'EOF'\ngit commit -m One\nEOF",
        'out="$(git commit -m One)"; echo "$out"',
        "echo `git commit -m One`",
        "if true; then git \\\n commit -m One; fi",
        '& "C:\\Program Files\\Git\\cmd\\git.exe" commit -m One',
        "git submodule foreach git commit -m One",
        "git submodule foreach 'git commit -m One'",
        'git commit -m "Explain --amend" 2>&1 | tail',
        "git commit -m --amend",
        "git commit -m One -- --amend # --amend",
        "git commit -m 'Run sh' -m 'git commit --amend' -m 'a << b'\necho done",
        "git commit -m \"$(cat <<'EOF'\nOne\n\nDon't run\ngit commit --amend\nEOF\n)\"",
    ],
)
def test_commit_is_found_in_wrapped_command(command):
    assert describe_commits(command, SUMMARY_OUTPUT) == ["commit One"]


@pytest.mark.parametrize(
    "command",
    [
        'grep "git commit" notes.txt',
        "echo git commit; cat log",
        "cat <<EOF > x.sh\ngit commit -m One\nEOF\ncat log",
        "./release.sh",
        "git commit -qm Two && cat log",
        "git commit --dry-run; cat log",
        "git commit-tree HEAD^{tree}",
        "git cherry-pick 1234",
        "git log --grep git commit",
    ],
)
def test_summary_without_commit_invocation_is_unproven(command):
    assert describe_commits(command, SUMMARY_OUTPUT) == ["?"]


@pytest.mark.parametrize(
    ("output", "branches"),
    [
        pytest.param("[main (Basis-Commit) 1a2b3c4] One", ["main"], id="translated-root"),
        pytest.param("[HEAD détachée 1a2b3c4] One", [None], id="detached-head"),
        pytest.param("Stdout: [a/b 1a2b3c4] One\r\n[a/b 1a2b3c4] One", ["a/b"], id="printed-twice"),
        pytest.param("[分离头指针 1a2b3c4] One", [None], id="detached-head-in-chinese"),
        pytest.param("see [main 1a2b3c4] One", [], id="inside-a-line"),
    ],
)
def test_branch_is_parsed_from_summary_variants(output, branches):
    assert [
        commit.branch for commit in find_commits("run_shell_command", {"command": "git commit"}, output).commits
    ] == branches


@pytest.mark.parametrize("rows", ["Fix the pa\nrser", "Fix the\nparser", "Fix\nthe par\nser"])
def test_wrapped_subject_is_joined_if_only_the_display_has_it(rows):
    args, display = {"command": "git commit -m 'Fix the parser'"}, f"[main 1a2b3c4] {rows}\n 1 file changed"
    (commit,) = find_commits("run_shell_command", args, "Output too large.", display).commits
    assert commit.subject == "Fix the parser"


@pytest.mark.parametrize("rows", ["修 正 : 入 力  (parser)", "修 正 : 入\n力  (parser)"])
def test_padding_of_double_width_characters_is_not_part_of_the_subject(rows):
    args, display = {"command": "git commit -m '修正: 入力 (parser)'"}, f"[main 1a2b3c4] {rows}\n 1 file changed"
    (commit,) = find_commits("run_shell_command", args, "Output too large.", display).commits
    assert commit.subject == "修正: 入力 (parser)"


def test_log_line_is_not_a_summary():
    assert describe_commits("make", "[worker 1234567] started") == []
    assert describe_commits("make && git commit -m One", f"[worker 1234567] started\n{SUMMARY_OUTPUT}") == [
        "commit One"
    ]
    assert contains_commit_summary(SUMMARY_OUTPUT)
    assert not contains_commit_summary("[worker 1234567] started")


@pytest.mark.skipif(not shutil.which("git") or os.name == "nt", reason="needs git and sh")
@pytest.mark.parametrize(
    ("command", "expected"),
    [
        pytest.param(
            "git commit $E -m a && git commit $E --amen -m b", ["commit a", "amend b"], id="abbreviated-amend"
        ),
        pytest.param("git commit -m a >/dev/null || git commit $E --amend -m b", ["amend b"], id="only-the-amend-runs"),
        pytest.param("git commit $E -m a || git commit $E --amend -m b", ["commit a"], id="only-the-commit-runs"),
        pytest.param(
            "for m in a b; do git commit $E -m $m; git commit $E --amend -m x$m; done", "a xa b xb", id="loop"
        ),
        pytest.param(
            "git commit $E --date=2020-01-01T00:00 -m a; git commit $E --amend --reset-author -m b",
            ["commit a", "amend b"],
            id="dates-disguise-both",
        ),
        pytest.param("git commit $E --date=2020-01-01T00:00 -m a || git commit $E --amend -m b", ["?"], id="ambiguous"),
        pytest.param("touch f; git add f; git commit -m a; git revert --no-edit HEAD", ["commit a", "?"], id="revert"),
        pytest.param("echo '[main abcdef1] old'; git commit $E -m a", ["commit a", "?"], id="echoed-summary"),
    ],
)
def test_commits_are_classified_from_real_git_output(tmp_path, command, expected):
    if isinstance(expected, str):
        expected = [f"{'amend' if subject[0] == 'x' else 'commit'} {subject}" for subject in expected.split()]
    identity = {f"GIT_{role}_{field}": "x" for role in ("AUTHOR", "COMMITTER") for field in ("NAME", "EMAIL")}
    environment = {"PATH": os.environ["PATH"], "HOME": str(tmp_path), "E": "--allow-empty", **identity}
    script = f"git init -q && git commit -q $E -m first; {command}"
    result = subprocess.run(["sh", "-c", script], cwd=tmp_path, env=environment, capture_output=True, text=True)
    assert describe_commits(command, result.stdout) == expected
