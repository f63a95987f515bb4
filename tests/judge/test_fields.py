"""The table of fields is closed: each field has a policy, a wrong value fails, and a derivable one passes."""

import copy
import json

import pytest

from gemini_conformance.formats.asr.policies import get_field_policies
from gemini_conformance.formats.asr.schema_validation import ASR_SCHEMA, EXTENSION_SCHEMA, SCHEMAS
from gemini_conformance.formats.asr.vocabulary import CORE_TYPES, EXTENSION, EXTENSION_TYPES, REVISION, get_extension
from gemini_conformance.report import field_table
from tests.converters.derived import DERIVATIONS, derive_everything
from tests.converters.kit import ModifiedConverter, ensure_extension, get_reference_output, modify_sessions
from tests.judge.harness import judge_lines
from tests.support.files import CASES, PROJECT, filter_by_type
from tests.support.native import make_call_entry, make_reply

ASR_DEFINITIONS, EXTENSION_DEFINITIONS = (
    json.loads((SCHEMAS / name).read_bytes())["$defs"] for name in (ASR_SCHEMA, EXTENSION_SCHEMA)
)
PART_TYPES = ("text", "image", "audio", "resource", "resource_link", "reasoning")
UNTYPED = {"tool_call": {"input": {}}, "tool_result": {"input": {}, "error.code": {}}, "inference": {"ext.tokens": {}}}
"""Fields that may hold any JSON, and so are in the specification or the docs but in no schema."""


def list_schema_fields(schema, definitions, path="", kind=None):
    """Return the schema of each leaf field of `schema`, by path."""
    branches = [
        *schema.get("allOf", ()),
        *([definitions[schema["$ref"].rpartition("/")[2]]] if "$ref" in schema else ()),
    ]
    if "then" in schema and kind in schema["if"]["properties"].get("type", {}).get("enum", ()):
        branches.append(schema["then"])
    results = {}
    for branch in branches:
        results |= list_schema_fields(branch, definitions, path, kind)
    if "properties" in schema.get("items", {}) and path != "content":
        results |= list_schema_fields(schema["items"], definitions, f"{path}[]")
    for name, inner in schema.get("properties", {}).items():
        inner_path = f"{path}.{name}".lstrip(".")
        resolved = definitions[inner["$ref"].rpartition("/")[2]] if "$ref" in inner else inner
        results |= (name != "value" and list_schema_fields(inner, definitions, inner_path)) or {inner_path: resolved}
    return results


def list_container_fields(container):
    if container.endswith(" part"):
        extension_fields = {f"ext.{name}": {} for name in ("native", "subject", "timestamp")}
        return (
            list_schema_fields(ASR_DEFINITIONS["part"], ASR_DEFINITIONS, kind=container.removesuffix(" part"))
            | extension_fields
        )
    fields = (
        list_schema_fields(ASR_DEFINITIONS.get(container, ASR_DEFINITIONS["envelope"]), ASR_DEFINITIONS)
        | list_schema_fields(EXTENSION_DEFINITIONS["fields"], EXTENSION_DEFINITIONS, "ext")
        | UNTYPED.get(container, {})
    )
    if container in EXTENSION_TYPES:
        own_items = list_schema_fields(EXTENSION_DEFINITIONS[container.rpartition("/")[2]], EXTENSION_DEFINITIONS)
        fields |= {path.replace(f"_meta.{EXTENSION}", "ext"): schema for path, schema in own_items.items()}
    return {path: schema for path, schema in fields.items() if path not in ("_meta", "ext")}


CONTAINERS = [*sorted(CORE_TYPES), *sorted(EXTENSION_TYPES), *(f"{kind} part" for kind in PART_TYPES)]


def find_table_row(container, path):
    """Return the table row of `path` or of its ancestor, or None unless there is exactly one."""
    rows = [
        name for name in get_field_policies(container) if path == name or path.startswith((f"{name}.", f"{name}[]"))
    ]
    return rows[0] if len(rows) == 1 else None


def format_test_id(container):
    return container.removeprefix(EXTENSION)


@pytest.mark.parametrize("container", CONTAINERS, ids=format_test_id)
def test_each_field_has_exactly_one_policy(container):
    fields = list_container_fields(container)
    assert len(fields) > 5
    assert [path for path in fields if not find_table_row(container, path)] == []
    assert get_field_policies(container).keys() - {find_table_row(container, path) for path in fields} <= {"ext.tokens"}


WRONG_STRINGS = {
    "role": ("_other",),
    "method": ("native",),
    "author": ("agent", "human"),
    "origin": ("scheduled",),
    "status": ("interrupted",),
    "kind": ("delete",),
    "requestedBy": ("code",),
    "op": ("delete",),
    "action": ("push",),
    "evidence": ("observed",),
    "visibility": ("full",),
    "reason": ("unparseable", "deleted"),
    "mimeType": ("image/gif",),
    "currency": ("USD",),
    "name": ("com.example.other",),
}


def list_wrong_values(path, schema, expected_value):
    """Return values that fit `schema`. The caller uses the first that differs from the recorded one."""
    name, description = path.rpartition(".")[2], schema.get("description", "")
    kind = schema.get("type") or {int: "integer", dict: "object", list: "array"}.get(type(expected_value), "string")
    kind = kind[0] if isinstance(kind, list) else kind
    if kind == "boolean":
        return [not expected_value]
    if kind in ("integer", "number"):
        return [(expected_value or 0) + 7]
    if kind == "object":
        return [{**(expected_value or {}), "madeUp": ["Other"]}]
    if kind == "array":
        items = schema.get("items", {})
        item = 999 if items.get("type") == "integer" else "7" * 40 if "commit" in str(items) else "other"
        parts = {"content": {"type": "text", "text": "Other"}, "functionParts": {"functionCall": {"id": "other"}}}
        return [[*(expected_value or ()), parts.get(name, parts["content"] if name == "displayContent" else item)]]
    for keyword, value in {
        "RFC 3339": "2031-05-05T05:05:05Z",
        "path": "/other/place",
        "session reference": "gemini-cli:other",
        "7 to 39": "7777777",
        "hexadecimal": "7" * (64 if name == "sha256" else 40),
        "base64": "T3RoZXIh",
    }.items():
        if keyword in description:
            return [value]
    return WRONG_STRINGS.get(name, ["7" * 40 if name == "objectId" else "Other"])


# The other fields that a new object needs to be valid.
REQUIRED_SIBLINGS = {
    "parent": {"kind": "subagent", "session": "gemini-cli:other"},
    "subagent": {"session": "gemini-cli:other"},
    "cost": {"amount": 1, "currency": "USD"},
    "pr": {"url": "https://example.com/1"},
    "source": {"segment": "other.jsonl", "line": 99},
    **{name: {"name": "Other"} for name in ("user", "person", "tools[]", "segments[]")},
    **{name: {"path": "/other/place"} for name in ("repos[]", "locations[]")},
    "edits[]": {"oldText": "a", "newText": "b"},
    "rewrites[]": {"from": "5" * 40, "to": "6" * 40},
}
MUTUALLY_EXCLUSIVE = {
    "inputText": "input",
    "actor": "callId",
    "edits[]": "patch",
    "commit": "commitPrefix",
    "text": "blob",
}


def set_wrong_value(container, path, schema):
    """Put a wrong value in one field of a record or a part."""
    *steps, name = path.split(".")
    container.pop(MUTUALLY_EXCLUSIVE.get(path.partition(".")[0]), None)
    for step in steps:
        default = copy.deepcopy(REQUIRED_SIBLINGS.get(step, {}))
        if step == "ext":
            container = ensure_extension(container)
        else:
            container = (
                container.setdefault(step[:-2], [default])[0]
                if step.endswith("[]")
                else container.setdefault(step, default)
            )
    if path == "resource.text":
        del container["blob"]
    expected_value = container.get(name)
    container[name] = next(
        (value for value in list_wrong_values(path, schema, expected_value) if value != expected_value), expected_value
    )


def iter_containers(records):
    """Yield the type, the context and a locator function of each record, revision value and part."""
    for index, record in enumerate(records):
        values = [("", lambda copied, index=index: copied[index])]
        if record["type"] == REVISION:
            values.append(("in a revision", lambda copied, index=index: ensure_extension(copied[index])["value"]))
        for context, locate in values:
            value = locate(records)
            yield value["type"], (context, value.get("role"), value.get("origin"), value.get("reason")), locate
            for part_index, part in enumerate(value.get("content", ())):
                yield (
                    f"{part['type']} part",
                    (context, value["type"]),
                    lambda c, f=locate, n=part_index: f(c)["content"][n],
                )


def add_optional_records(records):
    """Return `records` with a record that the reference never writes, but a converter may."""
    return [*records, {"type": "session_info", "id": "late", "missing": []}]


def collect_samples():
    """Return one sample of each container type in each context, from the smallest session that has one."""
    sessions = [records for case in CASES.values() for records in get_reference_output(case)]
    results = {}
    for records in sorted(sessions, key=lambda records: len(json.dumps(records))):
        for container, context, locate in iter_containers(add_optional_records(records)):
            # A sample that has a field serves for that field too, so that recorded values are replaced.
            results.setdefault(
                (container, context, frozenset(get_extension(locate(add_optional_records(records))))), (records, locate)
            )
    return results


SAMPLES = collect_samples()
UNTESTED_PATHS = ("type", "formatVersion", "ext.value", "id", "extensions", "phase", "usage.includesSubagents")
"""Another `type` makes another record, and the fields of a value are tested one by one. Whether a value of the
others is wrong depends on the session, so each has a mutant instead."""


def is_detected(expected, locate, path, schema):
    records = copy.deepcopy(add_optional_records(expected))
    set_wrong_value(locate(records), path, schema)
    findings = judge_lines(expected, records).findings
    invalid = [finding.message for finding in findings if finding.rule.id in ("asr/shape", "extension/shape")]
    assert not invalid, f"The wrong value for {path} is not plausible."
    return any(finding.severity == "error" for finding in findings)


@pytest.mark.parametrize(
    "container", [container for container in CONTAINERS if container != "approval"], ids=format_test_id
)
def test_a_wrong_value_fails_in_each_field_that_is_not_free(container):
    fields = {path: schema for path, schema in list_container_fields(container).items() if path not in UNTESTED_PATHS}
    own_items = [(key, *sample) for key, sample in SAMPLES.items() if key[0] == container]
    assert own_items
    missed, tested = set(), set()
    for (_, context, _), expected, locate in own_items:
        for path, schema in fields.items():
            is_present = (
                path.split(".")[1] in get_extension(locate(add_optional_records(expected)))
                if path[:4] == "ext."
                else None
            )
            if (
                get_field_policies(container)[find_table_row(container, path)].kind != "free"
                and (context, path, is_present) not in tested
            ):
                tested.add((context, path, is_present))
                if not is_detected(expected, locate, path, schema):
                    missed.add((path, *filter(None, context)))
    labels = {
        miss for miss in missed if miss[0] == "turnId" and "user" in miss
    }  # On a prompt, any new label is correct.
    assert not missed - labels, sorted(missed)


def test_the_fields_page_is_current():
    assert (PROJECT / "docs/fields.md").read_text("utf-8") == field_table.render_markdown(), "run `nox -s docs`"


def test_an_approval_fails():
    (expected,) = get_reference_output(CASES["captured/basics/plain"])
    records = [*expected, {"type": "approval", "id": "yes", "decision": "approved"}]
    assert not judge_lines(expected, records).passed


def test_each_derivable_field_is_derived_by_the_tests():
    derivable = {
        (container, path)
        for container in CONTAINERS
        for path, field in get_field_policies(container).items()
        if field.kind == "derivable" and field is not get_field_policies("any").get(path)
    }
    assert (
        derivable
        - {(container, path) for container, paths in [*DERIVATIONS, *GIT_FIELDS.items()] for path in paths.split()}
        == set()
    )


def test_every_derivable_field_passes_when_it_is_correct():
    used_derivations, findings = set(), []
    converter = ModifiedConverter("", modify_sessions(lambda sessions: derive_everything(sessions, used_derivations)))
    for case in CASES.values():
        findings += [(case.name, finding.message) for finding in converter.judge(case).findings]
    assert findings == []
    assert DERIVATIONS.keys() - used_derivations == set()


OLD, NEW = "5" * 40, "1a2b3c4" + "6" * 33
PUSHED = f"Output: {OLD}\n[main 1a2b3c4] Fix\n{NEW}\nTo example.com:a/b\nhttps://example.com/a/b/pull/7"
COMMAND = "git rev-parse HEAD; git commit --amend -m Fix; git rev-parse HEAD; git push origin main; gh pr create"
GIT_FIELDS = {
    "file_change": "baseCommit",
    "vcs": "headBefore headAfter parents rewrites remote pr",
}
"""What only a tool that prints full commit IDs, pushes or opens a pull request can show."""


def test_what_git_printed_may_be_derived(get_violated_rules):
    edit = make_call_entry("e", name="write_file", args={"file_path": "/a", "content": "new"})
    shell = make_call_entry("c", PUSHED, name="run_shell_command", args={"command": COMMAND})

    def derive(records):
        filter_by_type(records, "file_change")[0]["baseCommit"] = OLD
        (commit,) = filter_by_type(records, "vcs")
        del commit["commitPrefix"]
        commit.update(commit=NEW, headBefore=OLD, headAfter=NEW, parents=[OLD], rewrites=[{"from": OLD, "to": NEW}])
        action = {"type": "vcs", "status": "completed", "evidence": "parsed_output", "callId": "c"}
        records.append({**action, "id": "push", "action": "push", "remote": "origin", "branch": "main"})
        pull_request = {"url": "https://example.com/a/b/pull/7", "number": 7, "state": "open"}
        records.append({**action, "id": "pr", "action": "pr_open", "pr": pull_request})

    assert get_violated_rules([make_reply("g", toolCalls=[edit, shell])], None, derive) == []
