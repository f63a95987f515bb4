"""Define the stored boundary cases. `python -m tests.corpus.boundary_cases` writes them to corpus/.

Valid and invalid values are in separate cases, because a loss that is declared for one would excuse the other.
"""

import json
import shutil
from codecs import BOM_UTF8
from functools import reduce
from itertools import cycle
from operator import getitem

from gemini_conformance.boundaries import values
from gemini_conformance.boundaries.records import (
    JOURNAL_PATH,
    encode_document,
    encode_journal,
    encode_session,
    format_time,
    make_call,
    make_edit,
    make_header,
    make_media,
    make_message,
    make_reply,
    make_response,
    make_text_messages,
    make_thought,
    make_tokens,
)
from gemini_conformance.native.record_keys import ALWAYS_WRITTEN_KEYS
from gemini_conformance.suite.cases import Manifest, format_manifest
from gemini_conformance.suite.new_cases import write_files
from tests.support.files import PROJECT

DIRECTORY = PROJECT / "corpus/authored/boundaries"
SCHEMA = json.loads((PROJECT / "validator/gemini_conformance/native/recording.schema.json").read_bytes())["$defs"]
PROMPT = make_message("u", "Go")
FILES_BY_CASE = {}


def add_case(name, why, rules, files, *, missing=(), unconvertible=()):
    """`files` is a dict, or the records of one journal. `missing` has the losses that the reference must declare."""
    files = files if isinstance(files, dict) else {JOURNAL_PATH: encode_journal(files)}
    expect = {"missing": list(missing)}
    manifest = Manifest(why, "authored", rules.split(), unconvertible=list(unconvertible), expect=expect)
    FILES_BY_CASE[name] = files | {"case.toml": format_manifest(manifest)}


def name_journals(journals):
    return {f"chats/session-2027-01-01T10-00-{index:02}.jsonl": data for index, data in enumerate(journals)}


def make_turn(calls):
    return [PROMPT, make_reply("g", toolCalls=list(calls))]


# Strings

TEXT_DESCRIPTIONS = {
    "whitespace": "only whitespace, or whitespace that a reader might trim or collapse",
    "unicode": "text that is not ASCII, not normalized, invisible or bidirectional",
    "surrogates": "lone surrogates",
    "controls": "control characters and terminal escape sequences",
    "escapes": "text that looks escaped, quoted or like a template",
    "markup": "HTML, Markdown and tags that other agents use",
    "literals": "text that looks like JSON, a number or encoded data",
    "commands": "text that looks like a command, a role or a status",
    "addresses": "addresses, paths and hashes that are not credentials",
    "markers": "text that quotes one of gemini-cli's fixed texts",
}
for kind, texts in values.TEXTS.items():
    joined = "".join(texts) if kind == "whitespace" else " ".join(texts)
    line = " ".join(texts[:3]).replace("\n", " ")
    # The other string fields get all the texts at once.
    calls = [
        make_edit("w", f"/p/{line}".replace("\0", ""), joined),
        make_call("n", args={"list": [{"nested": texts}], line: 1}, result=[make_response("n", {"rows": texts})]),
        make_call("b", result=[make_response("b", joined)], description=joined, resultDisplay=joined),
    ]
    other_messages = [
        make_message("u", ["a", *texts, "b"]),
        make_reply("g", [{"text": joined}], thoughts=[make_thought("a", line)], toolCalls=calls),
        make_message("r", [make_response("x", {"output": joined})]),
    ]
    messages = [*make_text_messages(index, text) for index, text in enumerate(texts)]
    add_case(
        f"text-{kind}",
        f"Every text field of a journal and of a legacy document has {TEXT_DESCRIPTIONS[kind]}.",
        "messages/text-exact results/output calls/name-and-input",
        {
            JOURNAL_PATH: encode_journal([*messages, {"$set": {"summary": joined}}]),
            "chats/session-2027-01-01T10-00-b.json": encode_document(other_messages, "session-b", summary=texts[0]),
        },
        missing=["tool_calls"],
    )

add_case(
    "message-ids",
    "Message IDs differ only in case, separators, normalization or their last character.",
    "messages/native-id messages/prompt-kept",
    [
        make_message(identifier, f"Text {index}", message_type)
        for (index, identifier), message_type in zip(enumerate(values.IDENTIFIERS), cycle(("user", "gemini")))
    ],
)
add_case(
    "call-ids",
    "Call IDs differ only in case, separators, normalization or their last character.",
    "calls/native-id results/linked",
    make_turn(make_call(identifier, f"Output {index}") for index, identifier in enumerate(values.IDENTIFIERS)),
)
SIBLING_RESPONSES = [make_response(f"c{number}", {"output": f"Output {number}"}) for number in (1, 10, 101, 11)]
add_case(
    "sibling-ids",
    "Each result has its siblings' responses too, and one call ID is a prefix of another.",
    "results/own-response",
    make_turn(make_call(part["functionResponse"]["id"], result=SIBLING_RESPONSES) for part in SIBLING_RESPONSES),
)
add_case(
    "session-ids",
    "Session IDs differ only in case, separators, normalization or their last character.",
    "identity/session-id identity/session-present",
    name_journals(map(encode_session, values.IDENTIFIERS)),
)
add_case(
    "agent-ids",
    "Calls name subagents whose IDs need escaping in a reference, or must not be escaped.",
    "lineage/child",
    make_turn(
        make_call(f"c{index}", name="generalist" if index % 2 else "invoke_agent", agentId=agent_id, status=status)
        for (index, agent_id), status in zip(enumerate(values.IDENTIFIERS), cycle(values.STATUSES[:3]))
    ),
)
add_case(
    "tool-names",
    "Tool names have capitals, prefixes and separators, or only resemble the name of a tool that edits.",
    "calls/name-and-input calls/kind",
    make_turn(
        make_call(f"c{index}", name=name, args={"file_path": "/p/a"}, displayName="Tool")
        for index, name in enumerate(values.TOOL_NAMES)
    ),
)
add_case(
    "model-names",
    "Model names have prefixes, versions and capitals.",
    "usage/requested-model",
    [PROMPT, *(make_reply(f"g{i}", "a", tokens=make_tokens(i + 1), model=m) for i, m in enumerate(values.MODELS))],
)
add_case(
    "paths",
    "Edited paths are relative, hidden, long, not normalized, or of Windows.",
    "effects/file-change",
    make_turn(
        make_edit(f"c{index}", path, name="replace" if index % 2 else "write_file")
        for index, path in enumerate(values.PATHS)
    ),
)
add_case(
    "uris",
    "File URIs have queries, fragments, percent-encoding and many schemes, in a prompt, a reply and a result.",
    "media/kept",
    [
        make_message("u", links := [{"fileData": {"mimeType": "video/mp4", "fileUri": uri}} for uri in values.URIS]),
        make_reply(
            "g",
            [{"fileData": {"fileUri": values.URIS[0]}}, {"fileData": {"mimeType": "image/png", "fileUri": "gs://a"}}],
            toolCalls=[make_call("c", result=[make_response("c", {"output": "a"}), *links[:2]])],
        ),
    ],
)
MEDIA = list(map(make_media, values.MEDIA_TYPES, cycle(values.BASE64_DATA)))
add_case(
    "media-types",
    "Every kind of media type occurs in a prompt, in a reply, beside a response and inside one.",
    "media/kept",
    [
        make_message("u", MEDIA),
        make_reply("g1", MEDIA),
        make_reply(
            "g2",
            toolCalls=[
                make_call("c1", result=[make_response("c1", {"output": "a"}), *MEDIA]),
                make_call("c2", result=[make_response("c2", {"output": "b"}, parts=MEDIA)]),
                make_call("c3", result=[make_response("c3", {"output": ""}, parts=MEDIA[:2]), *MEDIA[2:4]]),
                make_call("c4", result=[make_response("c4", {"error": "d"}), MEDIA[0]], status="error"),
                make_call("c5", result=[make_response("c5", {"output": "e", "__binary_injection__": MEDIA[:3]})]),
                make_call("c6", result=[make_response("c6", "f"), MEDIA[0]]),
            ],
        ),
    ],
)

# Times, numbers and statuses


def make_timed_messages(times):
    return [
        make_message(f"m{index}", f"Text {index}", timestamp=time)
        if index % 2
        else make_reply(f"m{index}", f"Text {index}", timestamp=time, toolCalls=[make_call(f"c{index}", timestamp=end)])
        for index, (time, end) in enumerate(zip(times, [*times[1:], times[0]], strict=True))
    ]


add_case(
    "times",
    "Times have every RFC 3339 form, are far apart and go backwards.",
    "times/recorded order/source-order",
    name_journals(
        [
            encode_journal(make_timed_messages(values.TIMES)),
            *(encode_session(f"s{i}", startTime=time, lastUpdated=time) for i, time in enumerate(values.TIMES[3::3])),
        ]
    ),
)
add_case(
    "invalid-times",
    "Times are empty, lack a zone or name no real day.",
    "messages/prompt-kept times/recorded",
    make_timed_messages(values.INVALID_TIMES),
    missing=["timestamps"],
)
UNEVEN_TOKENS = [
    {"input": 7, "output": 0, "cached": 7, "thoughts": 0, "tool": 0, "total": 7},
    {"input": 0, "output": 5, "cached": 0, "thoughts": 90, "tool": 0, "total": 0},
    {"input": 11, "output": 3, "cached": 2, "thoughts": 5, "tool": 13, "total": 1000},
    {"input": 11, "output": 3, "cached": 0, "total": 20},
    dict.fromkeys(("input", "output", "cached", "thoughts", "tool", "total"), 9),
]
add_case(
    "token-counts",
    "Token counts go from zero to past 2^50, fall again, and need not add up to their total.",
    "usage/components usage/report-kept",
    [
        PROMPT,
        *(
            make_reply(f"g{index}", "a" * (index % 2), tokens=tokens, model="m")
            for index, tokens in enumerate([*map(make_tokens, values.TOKEN_COUNTS), *UNEVEN_TOKENS])
        ),
    ],
)
add_case(
    "invalid-token-counts",
    "Token counts are negative, fractional or past 2^53.",
    "usage/components",
    [
        PROMPT,
        *(
            make_reply(f"g{index}", "a", tokens=make_tokens(5) | {"cached": count}, model="m")
            for index, count in enumerate((-1, 1.5, 2**53))
        ),
    ],
    missing=["usage"],
)
add_case(
    "numbers",
    "Arguments have integers past 2^31, 2^53 and 2^64, and floats that need every digit.",
    "calls/name-and-input",
    make_turn(
        [
            make_call("c1", args={"list": values.NUMBERS}),
            make_call("c2", args={f"n{index}": number for index, number in enumerate(values.NUMBERS)}),
            make_call("c3", result=[make_response("c3", {"rows": [n for n in values.NUMBERS if abs(n) < 2**53]})]),
        ]
    ),
)
add_case(
    "argument-keys",
    "Keys of arguments and of a structured output are empty, private, reserved, or differ only in case.",
    "calls/name-and-input",
    make_turn(
        [
            make_call("c1", args=(keyed := {key: f"Value {index}" for index, key in enumerate(values.KEYS)})),
            make_call("c2", args={"nested": [keyed]}, result=[make_response("c2", keyed)]),
        ]
    ),
)
add_case(
    "json-values",
    "Arguments and outputs have every JSON type, empty and nested.",
    "calls/name-and-input results/output",
    make_turn(
        [
            *(make_call(f"c{i}", value, args={"value": value}) for i, value in enumerate(values.JSON_VALUES[1:])),
            *(make_call(f"a{i}", args=args) for i, args in enumerate(({}, '{"a": 1}', ["a"], {"args": {"a": None}}))),
            make_call("e", {"code": 7, "message": "Denied"}, status="error"),
        ]
    ),
)
RESPONSE_BODIES = (
    {"content": "a", "isError": True},
    {"result": "a", "status": "error", "success": False},
    {"stdout": "a", "stderr": "b", "exit_code": 1},
    {"message": "a"},
    {"text": "a", "truncated": True},
    {"output": "a", "error": None},
    {"output": {"output": "a", "error": "b"}},
)
add_case(
    "response-keys",
    "Successful responses have keys that resemble an output, an error or a status.",
    "results/output results/status",
    make_turn(make_call(f"c{i}", result=[make_response(f"c{i}", body)]) for i, body in enumerate(RESPONSE_BODIES)),
)
EDITS = [make_edit(f"c{index}", "/p/a", content) for index, content in enumerate(("", "a\n", "b", "b", "-- c\n++ d\n"))]
EDITS[0]["resultDisplay"] |= {"isNewFile": True, "originalContent": "", "fileDiff": ""}
NEW_FILE_EDIT = make_edit("n", "/p/b", name="replace")
NEW_FILE_EDIT["resultDisplay"] |= {"isNewFile": True, "originalContent": None}
NEW_FILE_EDIT["args"]["old_string"] = ""
add_case(
    "edits",
    "Edits create an empty file, change nothing, repeat, contain diff syntax, or create a file with `replace`.",
    "effects/file-change",
    make_turn([*EDITS, NEW_FILE_EDIT]),
)
add_case(
    "base-names",
    "Edited files in different directories have the same `fileName`, which is only the base name.",
    "effects/file-change",
    make_turn(
        edit | {"resultDisplay": edit["resultDisplay"] | {"fileName": "a.txt"}}
        for edit in (make_edit("c1", "/p/src/a.txt"), make_edit("c2", "/p/tests/a.txt", name="replace"))
    ),
)
add_case(
    "statuses",
    "A call and an edit have each status, and each finished status occurs with an output and with an error.",
    "results/status effects/file-change",
    make_turn(
        [
            *(make_call(f"c{status}", status=status, result=None) for status in values.STATUSES),
            *(make_edit(f"w{status}", "/p/a") | {"status": status, "result": None} for status in values.STATUSES),
            *(
                make_call(f"{status}-{key}", status=status, result=[make_response(f"{status}-{key}", {key: "Text"})])
                for status in values.STATUSES[:3]
                for key in ("output", "error")
            ),
        ]
    ),
)

# Lists and fields

TEXT, IMAGE = {"text": "a"}, make_media()
PART_LISTS = (
    [],
    [TEXT],
    [TEXT, TEXT, TEXT],
    [TEXT, {"text": ""}, {"text": " "}, {"text": "\n"}, {"text": "b"}],
    [IMAGE, IMAGE],
    [IMAGE, TEXT, make_media(data="REVG"), {"text": "b"}, IMAGE],
    ["a", {"text": "b"}, "c"],
    IMAGE,
    [{"text": "a", "thought": False}, {"text": "b", "thoughtSignature": "QUJD"}, IMAGE | {"thoughtSignature": "QUJD"}],
)
add_case(
    "lists",
    "Lists of parts, thoughts and calls have no, one, several and equal elements.",
    "messages/text-exact media/kept reasoning/thought-kept",
    [
        *(make_message(f"{t}{i}", parts, t) for i, parts in enumerate(PART_LISTS) for t in ("user", "gemini")),
        make_reply("g1", "None", thoughts=[], toolCalls=[]),
        make_reply("g2", "Equal", thoughts=[make_thought("b"), make_thought("a"), make_thought("a", "Other")] * 2),
        make_reply("g3", thoughts=[make_thought("b"), make_thought("", "Subject"), make_thought("Description", "")]),
        make_reply("g4", [{"text": "First", "thought": True}, TEXT, {"text": "Second", "thought": True}, TEXT]),
        make_reply("g5", "Same", thoughts=[make_thought("Same", "")]),
        make_reply(
            "g6",
            toolCalls=[
                make_call("c1", result=[]),
                make_call("c2", result=make_response("c2", {"output": "One part"})),
                make_call("c3", result="A string"),
                make_call("c4", result=[make_response("c4", {"output": "a"}), IMAGE, IMAGE]),
                make_call("c5", result=[make_response("c5", {"output": "a"}, parts=[])]),
                make_call("c6", result=[make_response("c6", {"output": "a"}), {"text": "b"}, {"text": "c"}]),
            ],
        ),
    ],
)
MESSAGE_TYPES = SCHEMA["message"]["properties"]["type"]["enum"]
add_case(
    "message-sequences",
    "Each message type follows itself with equal text and time, and is the only type of a session.",
    "messages/role messages/prompt-kept messages/reply-kept",
    name_journals(
        encode_journal([make_message(f"m{index}", "Same", t) for index, t in enumerate(types)], "-".join(types))
        for types in (*([t] * 3 for t in MESSAGE_TYPES), MESSAGE_TYPES[::-1] + MESSAGE_TYPES)
    ),
)


def make_complete_message(suffix):
    """Return a reply with every field of the schema that a converter maps."""
    call_id, names = f"c{suffix}", {"displayName": "Name"}
    parts = [
        {"text": f"Text {suffix}", "thought": False, "thoughtSignature": "QUJD"},
        {"inlineData": make_media()["inlineData"] | names},
        {"fileData": {"mimeType": "video/mp4", "fileUri": "gs://a/b"} | names},
    ]
    call = make_call(call_id, agentId="child", description="Look", resultDisplay="ok", renderOutputAsMarkdown=True)
    call |= names | {
        "args": {"query": suffix},
        "result": [make_response(call_id, {"output": "ok"}, parts=[make_media()])],
    }
    fields = {"tokens": make_tokens(5), "thoughts": [make_thought(f"Step {suffix}")], "toolCalls": [call]}
    return make_reply(f"g{suffix}", parts, displayContent="Shown", model="m", **fields)


DEFINITION_PATHS = {
    "modelMessage": (),
    "tokens": ("tokens",),
    "thought": ("thoughts", 0),
    "toolCall": ("toolCalls", 0),
    "functionResponse": ("toolCalls", 0, "result", 0, "functionResponse"),
    "part": ("content", 0),
    "inlineData": ("content", 1, "inlineData"),
    "fileData": ("content", 2, "fileData"),
}
OPTIONAL_FIELDS = [
    (path, key)
    for definition, path in DEFINITION_PATHS.items()
    for key in SCHEMA[definition]["properties"]
    if key in reduce(getitem, path, make_complete_message(0))
    if key not in (*SCHEMA[definition].get("required", ()), *ALWAYS_WRITTEN_KEYS, "type", "text")
]
OPTIONAL_HEADER_FIELDS = {"kind": "main", "summary": "Title", "directories": ["/p"], "lastUpdated": format_time(1)}


def make_field_variants(change, fields):
    """Return a message for each of `fields`, to which `change(parent, key)` is applied."""
    messages = [make_complete_message(index) for index in range(len(fields))]
    for message, (path, key) in zip(messages, fields, strict=True):
        change(reduce(getitem, path, message), key)
    return messages


def change_optional_fields(change):
    journals = [encode_journal([PROMPT, *make_field_variants(change, OPTIONAL_FIELDS)])]
    for key in OPTIONAL_HEADER_FIELDS:
        change(header := make_header(key, **OPTIONAL_HEADER_FIELDS), key)
        journals.append(f"{json.dumps(header)}\n{json.dumps(PROMPT)}\n".encode())
    return name_journals(journals)


add_case(
    "absent-fields", "Each optional field is absent in turn.", "messages/reply-kept", change_optional_fields(dict.pop)
)
add_case(
    "null-fields",
    "Each optional field is null in turn.",
    "messages/reply-kept",
    change_optional_fields(lambda parent, key: parent.update({key: None})),
)
LATE_FIELDS = [(path, key) for path, key in OPTIONAL_FIELDS if not path or key in ("agentId", "result")]
PARTIAL_MESSAGES = make_field_variants(dict.pop, LATE_FIELDS)
add_case(
    "fields-added-later",
    "Each optional field of a reply, and a call's result and agent, first appears when the reply is appended again.",
    "messages/once usage/report-kept lineage/child",
    [PROMPT, *[*(message, make_complete_message(index)) for index, message in enumerate(PARTIAL_MESSAGES)]],
)
add_case(
    "fields-omitted-in-snapshot",
    "A snapshot repeats replies, each without one optional field.",
    "messages/once usage/report-kept lineage/child",
    [PROMPT, *map(make_complete_message, range(len(LATE_FIELDS))), {"$set": {"messages": [PROMPT, *PARTIAL_MESSAGES]}}],
)
# The reference must report each of these lines as damaged, so that a typed converter may replace it with a gap.
TYPED_FIELDS = [
    (path, key)
    for path, key in OPTIONAL_FIELDS
    if not path or (len(path) == 2 and key in ("timestamp", "result", "agentId"))
]
add_case(
    "wrong-types",
    "Each optional field of a reply, and each mapped one of a thought or a call, has the wrong type in one session.",
    "messages/prompt-kept",
    name_journals(
        encode_journal([PROMPT, message, make_message("z", "Last")], f"s{index}")
        for index, message in enumerate(make_field_variants(lambda parent, key: parent.update({key: 7}), TYPED_FIELDS))
    ),
)

MASK = "<tool_output_masked>\na\n</tool_output_masked>"
add_case(
    "masked-outputs",
    "A snapshot masks outputs that are blank, that start like their mask, or that are errors.",
    "results/output history/revision-kept",
    [
        *make_turn(
            make_call(f"c{index}", output, status=status)
            for index, (output, status) in enumerate((("\n", "success"), ("<", "success"), ("a", "error")))
        ),
        {
            "$set": {
                "messages": make_turn(
                    make_call(f"c{index}", status=status, result=[make_response(f"c{index}", {"output": MASK})])
                    for index, status in enumerate(("success", "success", "error"))
                )
            }
        },
    ],
)


def make_call_part(call_id, name="lookup"):
    return {"functionCall": {"id": call_id, "name": name, "args": {"name": call_id}}}


add_case(
    "call-forms",
    "Calls are parts of replies with and without usage, or repeat the ID and input of an earlier call.",
    "calls/kept results/kept",
    [
        PROMPT,
        make_reply("g1", [make_call_part("c1")]),
        make_message("r1", [make_response("c1", {"output": "One"})]),
        make_reply("g2", [make_call_part("c2", "activate_skill")], tokens=make_tokens(2), model="m"),
        make_message("r2", [make_response("c2", {"output": "Two"}, "activate_skill")]),
        make_reply(
            "g4", tokens=make_tokens(4), model="m", toolCalls=[make_call("c4", status="executing", result=None)]
        ),
        make_message("u2", "Again"),
        make_reply("g5", tokens=make_tokens(5), model="m", toolCalls=[make_call("c4", "Five")]),
        make_reply("g6", toolCalls=[make_call("c6", "Six")]),
        make_message("u3", "Again"),
        make_reply("g7", toolCalls=[make_call("c6", "Seven")]),
    ],
    missing=["call_links"],
)
THREE_MESSAGES = [PROMPT, make_reply("g", "a"), make_message("u2", "b")]
add_case(
    "reordered-after-rewind",
    "A snapshot reorders the messages that a rewind leaves.",
    "history/order",
    [*THREE_MESSAGES, {"$rewindTo": "u2"}, {"$set": {"messages": THREE_MESSAGES[1::-1]}}],
    missing=["ordering"],
)
add_case(
    "results-appended-again",
    "A result is appended again with only another status, with its output as an error, or with a mask that extends it.",
    "results/status results/output history/revision-kept",
    name_journals(
        encode_journal([*make_turn([first]), make_message("i", "Notice", "info"), make_turn([second])[1]], name)
        for name, first, second in (
            ("status", make_call("c", "a", status="error"), make_call("c", "a", status="cancelled")),
            ("error", make_call("c", "a"), make_call("c", result=[make_response("c", {"error": "ab"})])),
            ("mask", make_call("c", "<"), make_call("c", MASK)),
        )
    ),
)
add_case(
    "keys-of-other-records",
    "A message also has a key that identifies a header or an update, which gemini-cli's loader tests later.",
    "identity/no-extra-session messages/prompt-kept",
    [make_message("u1", "a", sessionId="other"), make_message("u2", "b", **{"$set": {"summary": "No title"}})],
)
MARKERS = [MASK, "<state_snapshot>a</state_snapshot>", "<session_context>"]
add_case(
    "marker-positions",
    "Fixed texts are in fields where gemini-cli never writes them: a notice, a thought, an argument and a title.",
    "messages/role masking/only-when-proven",
    [
        PROMPT,
        *(
            make_reply(
                f"g{index}",
                "a",
                thoughts=[make_thought(text)],
                toolCalls=[make_call(f"c{index}", args={"output": text})],
            )
            for index, text in enumerate(MARKERS)
        ),
        *(make_message(f"i{index}", text, "info") for index, text in enumerate(MARKERS)),
        *(make_reply(f"r{index}", f"{text} is a tag.") for index, text in enumerate(MARKERS)),
        {"$set": {"summary": MARKERS[1]}},
    ],
)
add_case(
    "session-fields",
    "Header fields vary between sessions, and updates set several fields at once.",
    "metadata/title times/recorded lineage/parent",
    {
        "chats/session-2020-02-02T02-02-other.jsonl": encode_session("s1", summary="In the header", directories=[]),
        "chats/session-2027-01-01T10-00-s2.jsonl": encode_journal(
            [
                {"$set": {"summary": "Before any message"}},
                PROMPT,
                {"$set": {"lastUpdated": format_time(900_000), "directories": ["/a", "/b", "/a"]}},
                {"$set": {}},
            ],
            "s2",
            projectHash="f" * 64,
        ),
        "chats/session-2027-01-01T10-00-s3.jsonl": encode_journal(
            [PROMPT, {"$set": {"messages": [PROMPT, make_reply("g", "a")], "summary": "With a snapshot"}}], "s3"
        ),
        "chats/session-2027-01-01T10-00-s4.jsonl": encode_journal([PROMPT], "s4"),
        "chats/session-2027-01-01T10-30-s4.jsonl": encode_journal(
            [make_message("u2", "Later"), {"$set": {"summary": "In the last segment"}}],
            "s4",
            startTime=format_time(1800),
        ),
        "chats/session-2027-01-01T09-00-s4.json": encode_document(
            [make_message("u0", "Earlier")], "s4", startTime=format_time(-3600), lastUpdated=format_time(7200)
        ),
        "chats/session-2027-01-01T10-00-S.5-x.jsonl": encode_session("Parent_5-x"),
        "chats/session-2027-01-01T10-00-joined.jsonl": b"".join(encode_session(f"joined-{n}") for n in range(4)),
        "chats/Parent_5-x/session-a.jsonl": encode_session("s6", kind="subagent", summary="A subagent's title"),
    },
)

# Syntax and damage

TURN = [make_message("u1", "a/b \xe9\U0001f600"), make_reply("g1", "Done", toolCalls=[make_call("c1")])]
ENCODERS = {
    "spaces": lambda record: f" \t{json.dumps(record, separators=(' , ', ' : '))} \t\n",
    "sorted-keys": lambda record: json.dumps(record, sort_keys=True) + "\n",
    "reversed-keys": lambda record: json.dumps(dict(reversed(record.items()))) + "\n",
    "escapes": lambda record: json.dumps(record).replace("/", r"\/").replace("I", r"\u0049") + "\n",
    "crlf": lambda record: json.dumps(record) + "\r\n",
    "blank-lines": lambda record: f"\n\r\n \t\n{json.dumps(record)}\n\n",
}
add_case(
    "json-syntax",
    "Valid files have spaces, blank lines, other key orders, needless escapes and a byte order mark.",
    "identity/session-present damage/no-false-gap",
    name_journals("".join(map(encode, [make_header(name), *TURN])).encode() for name, encode in ENCODERS.items())
    | {
        "chats/session-bom.json": BOM_UTF8 + encode_document(TURN, "bom").replace(b"\n", b"\r\n"),
        "chats/session-messages-first.json": json.dumps({"messages": TURN} | make_header(), indent="\t").encode(),
    },
)
add_case(
    "corrupt-lines",
    "Every kind of corrupt line is followed by an intact one, and some would be accepted by a lenient parser.",
    "damage/gap messages/not-invented",
    [*(line, make_message(f"u{index}", f"Text {index}")) for index, line in enumerate(values.CORRUPT_LINES)],
)
add_case(
    "corrupt-line-positions",
    "A corrupt line is the first, the second or the last of a journal, and equal corrupt lines are consecutive.",
    "damage/gap identity/session-present",
    name_journals(
        [
            b"{\n" + encode_session("first"),
            encode_journal([b"{", PROMPT], "second"),
            encode_journal([PROMPT, b"{"], "last"),
            encode_journal([PROMPT, b"{", b"{", make_reply("g", "a")], "equal"),
        ]
    ),
)
DAMAGED_FILES = {"empty.jsonl": b"", "blank.jsonl": b"\n \n", "empty.json": b"", "array.json": b"[]"}
UNREADABLE_FILES = {"binary.jsonl": b"\x00\xff\xfe\x80\n", "torn.json": b'{\n  "sess', "text.jsonl": b"text\n"}
MIXED_FILES = {}
for index, (suffix, data) in enumerate((DAMAGED_FILES | UNREADABLE_FILES).items()):
    MIXED_FILES[f"chats/session-{index}a-{suffix}"] = data
    if index < 6:
        MIXED_FILES[f"chats/session-{index}b.json{'l' * (index % 2)}"] = (
            encode_session(f"s{index}") if index % 2 else encode_document([PROMPT], f"s{index}")
        )
add_case(
    "damaged-files",
    "Empty, binary and torn files come before, between and after intact journals and legacy documents.",
    "identity/session-present identity/no-extra-session",
    MIXED_FILES,
    unconvertible=[name for name in MIXED_FILES if name.endswith((*UNREADABLE_FILES, "array.json"))],
)

if __name__ == "__main__":
    shutil.rmtree(DIRECTORY, ignore_errors=True)
    for name, files in FILES_BY_CASE.items():
        write_files(files, DIRECTORY / name)
