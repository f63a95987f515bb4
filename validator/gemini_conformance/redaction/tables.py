"""Secrets in a column whose heading names them: CSV, the tables that clients and Markdown print, and SQL `INSERT`."""

from collections.abc import Iterator

from gemini_conformance.redaction.keywords import QUOTED_NAME_KEYWORD, UPPERCASE_NAME_KEYWORDS
from gemini_conformance.redaction.names import Confidence, get_name_confidence
from gemini_conformance.redaction.patterns import Match, SecretPattern, SecretSpan, compile_regex
from gemini_conformance.redaction.syntax import LINE_BREAK, LINE_PREFIX, NEXT_LINE, QUOTE, WHITESPACE
from gemini_conformance.redaction.values import is_secret_value, is_strong_password

_NOUN = r"(?i:password|passwd|pass|secret|token|[_ i]key)"
_LINE = r"(?:[^\n\\]|\\++[\"t]){0,4096}+"
_DELIMITERS = (r"[|\u2502\u2503]", r"\t|\\+t", ",", ";", " {2,}")
_MAX_CLEAN_ROWS = 20
"""The search ends after this many rows with no secret. Any row can be a heading, so it would be quadratic."""
_CELL_PADDING = " \r\"'`*\\}"
_SQL_VALUE = r"(?:'[^']{0,4096}+'|[^,()']|\([^()]{0,200}+\))++"

type _Cell = tuple[int, str]


def _split_row(text: str, start: int, end: int, delimiter: str) -> list[_Cell]:
    """Return the offset and text of each cell in `text[start:end]`."""
    cells = []
    for match in compile_regex(rf"(?:{delimiter})|$").finditer(text, start, end):
        cells.append((start, text[start : match.start()]))
        start = match.end()
    return cells


def _find_secret_cells(cells: list[_Cell], confidences: list[Confidence]) -> Iterator[SecretSpan]:
    for (offset, cell), confidence in zip(cells, confidences, strict=False):
        if confidence and is_secret_value(value := _unwrap_cell(cell), confidence):
            start = offset + cell.index(value)
            yield start, start + len(value), "secret"


def _unwrap_cell(cell: str) -> str:
    """Remove the padding and quotes of `cell`, and a SQL function around it, as in `MD5('VALUE')`."""
    call = compile_regex(r"\w+\('([^']+)'").match(cell)
    return call[1] if call else cell.strip(_CELL_PADDING)


class _TablePattern(SecretPattern):
    """Matches a heading, and reads the rows below it while they have the same number of cells."""

    def extract_secrets(self, match: Match) -> Iterator[SecretSpan]:
        text, position = match.string, match.end("rest")
        before = compile_regex(rf"{LINE_BREAK}|\": ?\"|Output: ").split(text[max(match.end() - 300, 0) : match.end()])[
            -1
        ]
        prefix = compile_regex(LINE_PREFIX).match(before)
        line = (before[prefix.end() if prefix else 0 :] + match["rest"]).rstrip(" \r")
        if not (delimiter := next((item for item in _DELIMITERS if compile_regex(item).search(line)), None)):
            return
        headings = [cell.strip(_CELL_PADDING) for _, cell in _split_row(line, 0, len(line), delimiter)]
        if not all(compile_regex(r"(?:[\w#(][\w ()/.-]{0,40})?$").match(heading) for heading in headings):
            return
        confidences = list(map(get_name_confidence, headings))
        row_regex, clean_row_count = compile_regex(rf"{NEXT_LINE if prefix else LINE_BREAK}({_LINE})"), 0
        while any(confidences) and clean_row_count < _MAX_CLEAN_ROWS and (row := row_regex.match(text, position)):
            position, clean_row_count = row.end(), clean_row_count + 1
            if row[1] and not compile_regex(r"[A-Za-z\d]").search(row[1]):
                continue  # A horizontal rule
            cells = _split_row(text, row.start(1), row.start(1) + len(row[1].rstrip(" \r")), delimiter)
            if len(cells) != len(headings):
                return
            for span in _find_secret_cells(cells, confidences):
                clean_row_count = 0
                yield span


class _InsertPattern(SecretPattern):
    def extract_secrets(self, match: Match) -> Iterator[SecretSpan]:
        confidences = [get_name_confidence(column) for column in (match["columns"] or "").split(",")]
        is_account_table = not match["columns"] and compile_regex("(?i)user|account|admin|login").search(match["table"])
        text, position = match.string, match.end()
        row_regex = compile_regex(rf"(?:{WHITESPACE}|,)*+\(((?:{_SQL_VALUE},?)++)\)")
        while (is_account_table or any(confidences)) and (row := row_regex.match(text, position)):
            values = compile_regex(rf"{WHITESPACE}*+({_SQL_VALUE})").finditer(text, *row.span(1))
            cells = [(value.start(1), value[1].rstrip()) for value in values]
            if is_account_table:  # With no column names, only the value can identify a password.
                confidences = [
                    Confidence(Confidence.HIGH * is_strong_password(_unwrap_cell(cell))) for _, cell in cells
                ]
            yield from _find_secret_cells(cells, confidences)
            position = row.end()


PATTERNS = (
    _TablePattern(
        "secret",
        [
            r"(?i)(?:password|secret|token|[_i ]key)"
            r"(?: +(?:\|[^|]|\?\n|\? (?-i:[A-Z])|\xe2\x94)|\|\w|\t|\\+t|  +(?-i:[A-Z])|[,;][a-z]{4,}(?:;|\n|\\n))",
            *(
                r"-\+---",
                ",client_secret",
                "\tapi_key",
                r"\\tapi_key",
                "\tpass",
                r"\\tpass",
                ",access_token",
                "(?i)  password\n",
                r"(?i)  password\\",
                "  Secret\n",
                r"  Secret\\",
                "  Token\n",
                r"  Token\\",
            ),
            *(
                f"(?i){delimiter}{noun}"
                for delimiter in (",", ";", r"\|", r" \| ")
                for noun in ("passw", "secret", "token", "api_key", "apikey")
            ),
            *UPPERCASE_NAME_KEYWORDS,
            QUOTED_NAME_KEYWORD,
        ],
        rf"{_NOUN}(?=(?:{QUOTE}|\*\*)?(?:[,;|\t]|\\+t| [ |\u2502\u2503]| ?{LINE_BREAK}))"
        r"(?=(?P<rest>(?:[^\n\\]|\\++[\"t]){0,300}+))",
        lookbehind=160,
    ),
    _InsertPattern(
        "secret",
        ["(?i)insert into", "(?i)replace into"],
        rf"(?i:(?:insert|replace) into) (?P<table>[^\s(]{{1,100}}+)(?: ?\((?P<columns>[^()]{{1,2000}}+)\))?"
        rf"{WHITESPACE}*+(?i:values)()",
    ),
)
