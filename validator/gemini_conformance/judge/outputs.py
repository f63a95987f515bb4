"""Match a converter's outputs with the expected sessions by ID, and judge each session."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from functools import cache, partial

from msgspec import Struct
from msgspec.structs import replace

from gemini_conformance.findings import Finding, Place, quote_value
from gemini_conformance.judge.align.alignment import SubagentContext
from gemini_conformance.judge.checks.identity import NO_EXTRA_SESSION, ONE_FILE, SESSION_PRESENT
from gemini_conformance.judge.policy import STRICT, Policy
from gemini_conformance.judge.protocols import Output, OutputFormat
from gemini_conformance.judge.session import Expectation, SessionJudge, apply_filters
from gemini_conformance.judge.session_index import group_by
from gemini_conformance.judge.verdict import Verdict, merge_verdicts
from gemini_conformance.model.entities import TOKEN_COUNT_FIELDS, Entity, Message, ToolCall, Usage
from gemini_conformance.model.parts import TextPart
from gemini_conformance.model.session import Session
from gemini_conformance.model.value_pool import ValuePool
from gemini_conformance.util.gc_control import pause_gc


class Task(Struct):
    expectation: Expectation
    outputs: list[Output] = []  # Those with the session's ID.
    subagents: SubagentContext = SubagentContext()


type Mapper = Callable[[Callable[[Task], Verdict], list[Task]], Iterable[Verdict]]


def judge_outputs(
    expectations: list[Expectation],
    outputs: Sequence[Output],
    default_format: OutputFormat,
    policy: Policy = STRICT,
    *,
    map_: Mapper = map,
) -> Verdict:
    """`map_` receives one task for each expectation, in order, and may run them in several processes."""
    split_findings: list[Finding] = []
    if {e.session_id for e in expectations} - {output.session_id for output in outputs}:
        splits = [output.split_sessions() for output in outputs]  # A file may contain several sessions.
        outputs = [*pieces for pieces, _ in splits]
        split_findings = [*findings for _, findings in splits]
    groups = group_by(outputs, lambda output: output.session_id)
    tasks: dict[str | None, Task] = {e.session_id: Task(e, groups.get(e.session_id, [])) for e in expectations}
    unmatched_outputs = [output for output in outputs if output.session_id not in tasks]
    unmatched_tasks = [task for task in tasks.values() if not task.outputs]
    if len(unmatched_tasks) == len(unmatched_outputs) == 1 and _may_match(unmatched_tasks[0], unmatched_outputs[0]):
        unmatched_tasks[0].outputs.append(unmatched_outputs.pop())

    _add_subagent_contexts(tasks, outputs)
    output_format = outputs[0].output_format if outputs else default_format
    verdict = merge_verdicts(map_(partial(_judge_task, output_format, policy), list(tasks.values())))
    verdict.findings[:0] = policy.filter_findings(split_findings)
    verdict.findings += [*_report_unmatched_output(output, policy) for output in unmatched_outputs]
    return verdict


def _report_unmatched_output(output: Output, policy: Policy) -> list[Finding]:
    if output.session_id is None:
        errors = [finding for finding in output.read_session(ValuePool()).findings if finding.severity == "error"]
        return policy.filter_findings(errors[:3])
    message = f"The recordings have no session {quote_value(output.session_id)}."
    finding = Finding(NO_EXTRA_SESSION, message, Place(output.name, output.first_line), session=output.session_id)
    return policy.filter_findings([finding], "extra")


def _add_subagent_contexts(tasks: dict[str | None, Task], outputs: Sequence[Output]) -> None:
    """Set `Task.subagents` only for outputs that refer to other sessions, because those must be loaded again."""
    get_launch_calls = cache(lambda parent_id: _group_launch_calls(tasks[parent_id].expectation.load(ValuePool())))
    parent_ids = {output.parent_session_id for output in outputs} & tasks.keys()
    for task in tasks.values():
        for output in task.outputs[:1]:
            has_launch = output.describes_parent_call and output.parent_session_id in tasks
            calls = get_launch_calls(output.parent_session_id).get(output.session_id, ()) if has_launch else ()
            has_totals = output.session_id in parent_ids and output.may_include_subagent_usage()
            usage = _sum_descendant_usage(output.session_id, tasks, outputs) if has_totals else None
            task.subagents = SubagentContext(tuple(calls), usage)


def _group_launch_calls(parent: Session) -> dict[str | None, list[ToolCall]]:
    """Return the calls of `parent` by the ID of the session that they started."""
    calls = (e for e in parent.entities if isinstance(e, ToolCall) and e.subagent_session_id is not None)
    return group_by(calls, lambda call: call.subagent_session_id)


def _sum_descendant_usage(
    root_id: str | None, tasks: dict[str | None, Task], outputs: Sequence[Output]
) -> dict[str, int] | None:
    totals: Counter[str] = Counter()
    session_ids = [root_id]
    for session_id in session_ids:  # A breadth-first search, which appends to the list.
        session = tasks[session_id].expectation.load(ValuePool())
        stated_child_ids = {output.session_id for output in outputs if output.parent_session_id == session_id}
        session_ids += ((_group_launch_calls(session).keys() | stated_child_ids) & tasks.keys()).difference(session_ids)
        for usage in session.entities if session_id != root_id else ():
            if isinstance(usage, Usage):
                totals.update({f: n for f in TOKEN_COUNT_FIELDS if (n := getattr(usage, f)) is not None})
    return dict(totals) if len(session_ids) > 1 else None


def _judge_task(output_format: OutputFormat, policy: Policy, task: Task) -> Verdict:
    groups = group_by(task.outputs, lambda output: type(output.output_format))
    if len(groups) > 1:  # The session was written in several formats.
        tasks = (replace(task, outputs=outputs) for outputs in groups.values())
        return merge_verdicts(_judge_task(output_format, policy, format_task) for format_task in tasks)
    output_format = task.outputs[0].output_format if task.outputs else output_format
    with pause_gc():
        if len(task.outputs) != 1:
            return _report_output_count(output_format, policy, task)
        pool = ValuePool()
        # The candidate is read first, because another process may still be producing the expected session.
        candidate = task.outputs[0].read_session(pool)
        expected = task.expectation.load(pool)
        del pool
        judge = SessionJudge(
            candidate, output_format, policy, subagents=task.subagents, load_signed_ids=task.expectation.load_signed_ids
        )
        return judge.build_verdict(expected, task.expectation.alternatives)


def _report_output_count(output_format: OutputFormat, policy: Policy, task: Task) -> Verdict:
    """For a session with no output or several, return one finding, and count none of its facts as kept."""
    expected, outputs = task.expectation.load(ValuePool()), task.outputs
    header, session_id = expected.header, task.expectation.session_id
    if not outputs and not apply_filters(expected, policy.optional_filters + policy.filters)[1]:
        return Verdict()
    judge = SessionJudge(output_format.create_empty_candidate(), output_format, policy)
    score = judge.score_session(expected, policy.filters)
    is_recovered = all(segment.get("recovered") for segment in header.segments)
    if not outputs and (is_recovered or not output_format.requires_output(expected)):
        return score.build_verdict(output_format, None)
    recording = Place(header.segments[0]["name"], header.position.line)
    if outputs:
        locations = ", ".join(f"{output.name}:{output.first_line}" for output in outputs[:4])
        message = f"Session {quote_value(session_id)} has {len(outputs)} outputs: {locations}."
        finding = Finding(ONE_FILE, message, Place(outputs[1].name, outputs[1].first_line), recording, session_id)
    else:
        message = f"Session {quote_value(session_id)} has no output."
        finding = Finding(SESSION_PRESENT, message, None, recording, session_id, entity_key=header.key)
    verdict = score.build_verdict(output_format, score)
    verdict.findings = policy.filter_findings([finding], "extra" if outputs else "absent")
    return verdict


def _may_match(task: Task, output: Output) -> bool:
    """Whether `output` could be the task's session, with an invalid header or a wrong ID."""
    if output.session_id is None:
        return True
    entities = task.expectation.load(ValuePool()).entities
    expected = _get_identifiers([e for e in entities if isinstance(e, Message) and not e.is_harness])
    return not expected or bool(expected & _get_identifiers(output.read_session(ValuePool()).session.entities))


def _get_identifiers(entities: Sequence[Entity]) -> set[str]:
    """Return the keys and, for converters that do not keep native IDs, the texts of messages."""
    parts = [*entity.parts for entity in entities if isinstance(entity, Message)]
    return {entity.key for entity in entities} | {p.text for p in parts if isinstance(p, TextPart) and p.text}
