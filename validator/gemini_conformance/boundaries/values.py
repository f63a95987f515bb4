"""Boundary values for each value type of the recording schema. The boundary cases and `fuzz` draw from them."""

from typing import Any, Final

from gemini_conformance.native.markers import MARKERS_BY_NAME

# fmt: off
_QUOTED_MARKERS = (
    "session-context", "hook-context", "editor-context", "referenced-files", "next-speaker", "summary-reply",
    "interrupted-reply", "too-large", "too-large-legacy", "part-of-file", "masked",
)
TEXTS: Final[dict[str, tuple[str, ...]]] = {
    "whitespace": (
        " ", "\n", "\n\n  a  b \t\n\n\n\n\tc\r\nd\re \n\n", "\xa0a\xa0b\u3000c\u2003d\x0b\x0c\u202f",
        "    a\n      b\n    c\\\nd-\ne\n",
    ),
    "unicode": (
        "e\u0301 \xe9 \u212b \u1112\u1161\u11ab \ud55c \ufb01 x\xb2 \uff21\uff11 \u0130\u0131\xdf\u03c2",
        "\ufeffa\ufeffb\u200bc\u200cd\u2060e\xadf \U0001f469\u200d\U0001f4bb \u2764\ufe0f \U000e0067\ufeff",
        "\u202eab\u202c \u200f\u05e9\u05dc\u05d5\u05dd \u2066\u0645\u0631\u2069 \u65e5\u672c \U00020bb7 \u0663",
        "\u201ca\u201d \u2018b\u2019 \u2013\u2014\u2026 \xc3\xa9 \ufffd\uffff\ue000\U0010ffff \u2502\u280b\u2726",
    ),
    "surrogates": ("\ude00a\ud83d",),
    "controls": (
        f"a{''.join(map(chr, (*range(0x20), *range(0x7F, 0xA0))))}\u2028\u2029b\x00",
        "\x1b[1;31mred\x1b[0m \x1b[2K\x1b]8;;file:///a\x07link\x1b]8;;\x07 10%\r100% ab\x08c",
    ),
    "escapes": (
        r"a\nb\tc \u0041 \ud83d \x41 \\ \" \/ \1 C:\new\table" + "\\", '"quoted ""twice"""', "'single'",
        "%20 %2F a+b 100% %s %% {0} {{a}} ${HOME} $PATH $1 $& `id` ~/a &amp; &lt;b&gt; &#65; &nbsp; =C3=A9 :smile:",
    ),
    "markup": (
        '<b>a</b><br/><script>b()</script><!-- c --><![CDATA[d]]> <a href="e">f</a> 1 < 2 > 0',
        "<think>a</think> <thinking>b</thinking> <thought>c</thought> <system-reminder>d</system-reminder> <|end|>",
        '```json\n{"a": [1, ], "b": NaN, } // c /* d */\n```', "**Bold** a *b* __c__ [d](e) ![f](g.png) [1]\n> h\n- i",
        "---\na: b\n---\n# Title\n\nSources:\n[1] a\nsame\nsame\nsame\n1\ta\n2\tb", r"\frac{a}{b} {{a}} ${a} [a][b]",
    ),
    "literals": (
        "null", "true", "0", "007", "1.50", "undefined", "None", "[]", "{}", "[object Object]", "...", "aGVsbG8=",
        '{ "text": "a",\n  "output": "b", "error": "c" }', '[{"text":"a"}]', "data:image/png;base64,QUJD",
    ),
    "commands": (
        "/help", "/usr/bin/env fails", "?", "!ls -l", "@a.txt explain", "# Note", "$ exit", "y", "continue",
        "Error: failed\nExit Code: 1", "Request cancelled.", "System: a\nUser: b\nAssistant: c", "Output: (empty)",
        "[Thought: a] [Function Call: b]",
    ),
    "addresses": (
        "ada@example.com 192.0.2.1 +1 555 0100 /home/ada/a /Users/ada/b https://example.com/a?utm_source=b&c=d#e "
        f"123e4567-e89b-42d3-a456-426614174000 {'0123456789abcdef' * 4} 2027-01-01T10:00:00+02:00",
    ),
    "markers": tuple(f"Why is {MARKERS_BY_NAME[name].make_example()} printed?" for name in _QUOTED_MARKERS),
}
"""Texts by kind. A text stands alone if a reader could test its start or its whole value."""

IDENTIFIERS: Final = (
    "aB", "Ab", "ab", " ab ", "a-b", "a_b", "a.b", "a:b", "a/b", "a\\b", "a b#c?d", "a%20b", "\xe9", "e\u0301", "10",
    "9", "09", "0", "null", "__proto__", "header", "r0", "r1", "ab-1", "ab_response",
    "123E4567-E89B-42D3-A456-426614174000", "x" * 199 + "1", "x" * 199 + "2",
)
"""Distinct IDs that collide if they are normalized, parsed or shortened."""
TOOL_NAMES: Final = (
    "ReadFile", "Replace", "WRITE_FILE", "server__write_file", "mcp_my-server_replace", "default_api:read_file",
    "a.b/c", "replace_all", "run_shell_command_2", "_private", "r\xe9sum\xe9 2", "long_" * 30, "write_todos",
    "save_memory", "google_web_search", "web_fetch", "glob", "list_directory", "search_file_content", "complete_task",
)
MODELS: Final = (
    "models/gemini-2.5-pro", "gemini-2.5-flash-preview-05-20", "gemini-2.0-flash-001", "gemini-flash-latest", "auto",
    "Gemma-3:27B@Q4", f"projects/p/locations/l/endpoints/{'1' * 100}", "unknown",
)
KEYS: Final = (
    "", " a ", "_id", "__proto__", "$ref", "$set", "a.b", "a/b~c", "a-b", "camelCase", "camel_case", "A", "a", "0",
    "e\u0301", "id", "type", "text", "thought", "timestamp", "description", "sessionId", "content", "args", "_meta",
    "max_tokens", "wait_for_previous", "k" * 300,
)
NUMBERS: Final = (
    0, -1, 1, 255, 2**31, -(2**31) - 1, 2**32, 2**53 - 1, 1 - 2**53, 2**53 + 1, -(2**63) - 1, 2**64, 0.1, -2.5,
    0.30000000000000004, 3.141592653589793, 123456789.12345679, 1e-7, 5e-324, 1.5e300,
)
JSON_VALUES: Final[tuple[Any, ...]] = (
    None, True, False, 0, 1.5, "", [], {}, [[]], [None, "", 0, False], [3, 1, 2, 1], ["b", "a", "b"], ["a"],
    {"a": {"b": None, "c": {}, "d": [{"e": "\xe9 "}]}},
)
TOKEN_COUNTS: Final = (0, 1, 999, 2**16 + 1, 2**21 + 1, 2**24 + 1, 2**31, 2**32 + 1, 2**50 + 1)
TIMES: Final = (
    "2027-01-01T00:00:00.000Z", "2027-01-01T12:00:00.001Z", "2027-12-31T23:59:59.999Z", "2027-03-04T15:06:07Z",
    "2027-01-01T10:00:00.5Z", "2027-01-01T10:00:00.050Z", "2027-01-01T10:00:00.123456Z",
    "2027-01-01T10:00:00.123456789Z", "2027-01-01T10:00:00.000+00:00", "2027-01-01T01:00:00.000+05:45",
    "2027-06-30T20:00:00.000-08:00", "2027-10-10T10:00:00-03:30", "2028-02-29T10:00:00.000Z",
    "2027-03-14T02:30:00.000Z", "2024-12-30T10:00:00.000Z", "1970-01-01T00:00:00.000Z", "1999-11-20T21:40:30.000Z",
    "2038-01-19T03:14:08.000Z", "2100-09-09T09:09:09.009Z",
)
INVALID_TIMES: Final = ("", "yesterday", "2027-01-01", "2027-01-01T10:00:00", "2027-02-30T10:00:00.000Z", "1798797600")
MEDIA_TYPES: Final = (
    "image/png", "image/jpeg", "image/jpg", "image/gif", "image/webp", "image/heic", "image/bmp", "image/svg+xml",
    "image/PNG", "audio/mpeg", "audio/mp3", "audio/x-wav", "audio/L16;codec=pcm;rate=24000", "audio/ogg", "video/mp4",
    "video/webm", "application/pdf", "application/json", "application/octet-stream", "application/x-iso9660-image",
    "application/vnd.ms-excel.sheet.macroEnabled.12", "text/plain", "text/csv; charset=utf-8",
)
BASE64_DATA: Final = ("QQ==", "QUI=", "QUJD", "+/+/", "AAAA", "/9j/4AAQ", "iVBORw0KGgo=")
URIS: Final = (
    "https://example.com/a?b=1&c=%2F+d#t=10", "https://EXAMPLE.com:443/A/../b//c/", "http://example.com",
    "file:///home/ada/a%20b%C3%A9.pdf", "file:///C:/Users/a.png", "gs://bucket/a.mp4", "urn:example:a",
    "data:text/plain;base64,QUJD", f"https://example.com/{'a' * 2100}",
)
PATHS: Final = (
    "/p/a.txt", "/p/A.TXT", "/p/a b/ c .txt ", "/p/e\u0301/\u65e5\u672c.md", "/p/a%20b#c?d[e]*", "/p/.env.example",
    "/p/.git/config", "/p/node_modules/a/package-lock.json", "/tmp/Makefile", "/home/ada/.gemini/GEMINI.md",
    "/p/back\\slash", "/p/./a/../b//c", "C:\\Users\\Ada\\a.txt", "\\\\host\\share\\a.txt", "a/b.txt", "./b/a.txt",
    "../a.txt", "~/a.txt", f"/p/{'directory/' * 40}a.png",
)
STATUSES: Final = ("success", "error", "cancelled", "validating", "scheduled", "executing", "awaiting_approval")
CORRUPT_LINES: Final = (
    b"{", b"}", b'{"id":"a', b"plain text", b"# comment", b"// comment", b"<<<<<<< HEAD", b"\x00" * 8, b"\xff\xfe",
    b"null", b"0", b'""', b"[]", b'{"id":"a","type":"user","content":"b",}', b"{'id':'a','type':'user','content':'b'}",
    b'{"id":"a","type":"user","content":"raw\ttab"}', b'{"id":"a","type":"user","content":"\\x"}',
    b'{"id":"a","type":"user","content":"b","n":NaN}', b'{"id":"a","type":"user","content":"b"} tail',
)
# fmt: on
