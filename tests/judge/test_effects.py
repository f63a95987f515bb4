"""A VCS action that the reference does not write needs a call that ran it, with a matching status."""

import pytest

from tests.judge.samples import add_records, drop_types, make_call_lines, set_fields
from tests.support.native import make_response

FAILURE_OUTPUT = "Output: no\nExit Code: 1"
ACTIONS = {
    "push": ("git -C app push origin", "Output: ok", "push", "completed", True),
    "wrapped push": ("env A=1 bash -c 'git push'", "Output: ok", "push", "completed", True),
    "failed push": ("git push", FAILURE_OUTPUT, "push", "failed", True),
    "failed push, as completed": ("git push", FAILURE_OUTPUT, "push", "completed", False),
    "push, as failed": ("git push", "Output: ok", "push", "failed", False),
    "help": ("git push --help", "Output: ok", "push", "completed", False),
    "merge base": ("git merge-base a b", "Output: ok", "merge", "completed", False),
    "push that git refused": ("git push; echo done", "Output: fatal: no remote\ndone", "push", "completed", False),
    "push that never ran": ("false && git push", FAILURE_OUTPUT, "push", "completed", False),
    "push before a failure": ("git push && false", FAILURE_OUTPUT, "push", "completed", True),
    "cancelled push": ("git push", "Output: Command was cancelled by user", "push", "completed", False),
    "action that ASR does not list": ("git pull", "Output: ok", "pull", "completed", True),
    "such an action that did not run": ("git fetch", "Output: ok", "pull", "completed", False),
    "short dry run": ("git push -n", "Output: ok", "push", "completed", False),
    "pull request": ("gh -R a/b pr create -t 'see --help'", "Output: ok", "pr_open", "completed", True),
    "dry run": ("git push --dry-run", "Output: ok", "push", "completed", False),
    "push as a word": ("git log --grep push", "Output: ok", "push", "unknown", False),
    "push in an echo": ("echo git push", "Output: git push", "push", "unknown", False),
    "new branch": ("git switch -c fix", "Output: ok", "branch_create", "completed", True),
    "list of branches": ("git branch -a", "Output: main", "branch_create", "completed", False),
    "failed commit": ("git commit -m x", FAILURE_OUTPUT, "commit", "failed", True),
    "commit with no summary": ("git commit -q -m x", "Output: (empty)", "commit", "completed", False),
}


@pytest.mark.parametrize(("command", "output", "action", "status", "should_pass"), ACTIONS.values(), ids=ACTIONS)
def test_vcs_action_needs_matching_command(command, output, action, status, should_pass, get_violated_rules):
    lines = make_call_lines(make_response("c", output), name="run_shell_command", args={"command": command})
    record = {"type": "vcs", "action": action, "status": status, "evidence": "parsed_output", "callId": "c"}
    assert get_violated_rules(lines, None, add_records(record)) == ([] if should_pass else ["effects/commit"])
    assert get_violated_rules(lines, None, add_records(record, record))


@pytest.mark.parametrize(
    ("status", "expected_rules"), [("success", ["effects/commit"]), ("cancelled", [])], ids=["success", "cancelled"]
)
def test_a_commit_is_required_only_of_a_call_that_succeeded(status, expected_rules, get_violated_rules):
    output = make_response("c", "Output: [main 1a2b3c4] Fix")
    lines = make_call_lines(
        output, name="run_shell_command", args={"command": "git commit -m Fix; sleep 99"}, status=status
    )
    assert get_violated_rules(lines, None, drop_types("vcs")) == expected_rules


PUSH_TARGETS = {
    "as run": ("origin", "fix", []),
    "swapped": ("fix", "origin", ["effects/commit"] * 2),
    "git": ("origin", "git", ["effects/commit"]),
}


@pytest.mark.parametrize(("remote", "branch", "expected_rules"), PUSH_TARGETS.values(), ids=PUSH_TARGETS)
def test_remote_and_branch_of_a_push(remote, branch, expected_rules, get_violated_rules):
    lines = make_call_lines(
        make_response("c", "Output: ok"), name="run_shell_command", args={"command": "git push -u origin fix"}
    )
    push = {"type": "vcs", "action": "push", "status": "completed", "evidence": "parsed_output", "callId": "c"}
    assert get_violated_rules(lines, None, add_records(push | {"remote": remote, "branch": branch})) == expected_rules


REPOSITORIES = {
    "entered": ("cd /p/sub && git commit -m Fix", "/p/sub", True),
    "above it": ("cd /p/sub && git commit -m Fix", "/p", True),
    "another": ("git -C /q commit -m Fix", "/p", False),
}


@pytest.mark.parametrize(("command", "repo", "should_pass"), REPOSITORIES.values(), ids=REPOSITORIES)
def test_repository(command, repo, should_pass, get_violated_rules):
    lines = make_call_lines(
        make_response("c", "Output: [main 1a2b3c4] Fix"), name="run_shell_command", args={"command": command}
    )
    assert get_violated_rules(lines, "vcs", set_fields(repo=repo)) == ([] if should_pass else ["effects/commit"])


CHERRY_PICK = ("git cherry-pick abc1234", "Output: [main ccc3333] Fix it", "cherry_pick")
TWO_PUSHES = ("git push origin a && git push origin b", "Output: To host:r.git\n a -> a\n b -> b", "push")
DETAILS = {
    "the new commit": (*CHERRY_PICK, [{"commitPrefix": "ccc3333", "subject": "Fix it"}], True),
    "the picked commit": (*CHERRY_PICK, [{"commitPrefix": "abc1234"}], False),
    "a word of the subject": (*CHERRY_PICK, [{"subject": "it"}], False),
    "a given subject": ("git merge -m 'Join them' b", "Output: ok", "merge", [{"subject": "Join them"}], True),
    "each push": (*TWO_PUSHES, [{"branch": "a"}, {"branch": "b"}], True),
    "one push twice": (*TWO_PUSHES, [{"branch": "a"}, {"branch": "a"}], False),
    "the end of an address": (*TWO_PUSHES, [{"branch": "git"}], False),
    "a default branch": ("git push", "Output: main -> main", "push", [{"branch": "main"}], True),
}


@pytest.mark.parametrize(("command", "output", "action", "details", "should_pass"), DETAILS.values(), ids=DETAILS)
def test_details_of_an_action(command, output, action, details, should_pass, get_violated_rules):
    lines = make_call_lines(make_response("c", output), name="run_shell_command", args={"command": command})
    record = {"type": "vcs", "action": action, "status": "completed", "evidence": "parsed_output", "callId": "c"}
    violated_rules = get_violated_rules(lines, None, add_records(*(record | detail for detail in details)))
    assert violated_rules == ([] if should_pass else ["effects/commit"])


@pytest.mark.parametrize(
    ("subject", "should_pass"), [("修正する", True), ("修正 する", True), ("修 正する", False), ("修正", False)]
)
def test_subject_may_have_the_padding_that_a_terminal_printed(subject, should_pass, get_violated_rules):
    output = make_response("c", "Output: [main 1a2b3c4] 修正 する\n 1 file changed")
    lines = make_call_lines(output, name="run_shell_command", args={"command": "git commit -m 修正する"})
    violated_rules = get_violated_rules(lines, "vcs", set_fields(subject=subject))
    assert violated_rules == ([] if should_pass else ["effects/commit"])


def test_later_commit_as_parent_fails(get_violated_rules):
    first, second = "1" * 39 + "a", "2" * 39 + "b"
    output = make_response("c", f"Output: [main {first[:7]}] One\n[main {second[:7]}] Two\n{second}\n{first}")
    lines = make_call_lines(output, name="run_shell_command", args={"command": "git commit -m One; git commit -m Two"})

    def set_commit_parent(index, parent):
        return lambda records: [record for record in records if record["type"] == "vcs"][index].update(parents=[parent])

    assert get_violated_rules(lines, None, set_commit_parent(1, first)) == []
    assert get_violated_rules(lines, None, set_commit_parent(0, second)) == ["metadata/not-recorded"]
