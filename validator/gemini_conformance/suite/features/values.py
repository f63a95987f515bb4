"""The features of scalars, wherever they occur in a record."""

import re
import unicodedata

from gemini_conformance.suite.features.subjects import Feature

_TIME = r"\A\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d"


def _define_pattern(name: str, advice: str, pattern: str) -> Feature:
    return Feature(name, advice, re.compile(pattern).search)


STRING_FEATURES = (
    Feature("long-text", "Do not truncate a text, however long it is.", lambda text: len(text) > 2000),
    Feature("non-ascii-text", "Read and write UTF-8.", lambda text: not text.isascii()),
    Feature(
        "unnormalized-text",
        "Do not apply Unicode normalization.",
        lambda text: not all(unicodedata.is_normalized(form, text) for form in ("NFC", "NFKC")),
    ),
    _define_pattern("astral-text", "Keep characters above U+FFFF, such as emoji.", "[\U00010000-\U0010ffff]"),
    _define_pattern("lone-surrogate", "Pass a lone surrogate through as its JSON escape.", "[\ud800-\udfff]"),
    _define_pattern(
        "invisible-character",
        "Keep zero-width characters, direction marks, and U+FEFF inside a text.",
        "[\u00ad\u200b-\u200f\u202a-\u202e\u2060-\u2069\ufeff]",
    ),
    _define_pattern("control-character", "Keep control characters, NUL included.", "[\x00-\x08\x0b\x0c\x0e-\x1a\x7f]"),
    _define_pattern("ansi-escape", "Keep terminal escape sequences.", "\x1b"),
    _define_pattern("carriage-return", "Do not convert the line ends inside a text.", "\r"),
    _define_pattern("tab", "Do not expand or remove tabs.", "\t"),
    _define_pattern("backslash", "Do not escape or unescape a decoded string again.", r"\\"),
    _define_pattern(
        "markup",
        "Keep tags and character references as they are.",
        r"&#?\w{2,8};|</?(?:think|thinking|b|script|div|span|a|p|br)\b[^<>\n]{0,40}>",
    ),
    _define_pattern("outer-whitespace", "Do not trim a text.", r"\A\s+\S|\s\Z"),
    _define_pattern("whitespace-only", "Keep a text that is only whitespace.", r"\A\s+\Z"),
    _define_pattern(
        "command-like-text",
        "Keep a prompt that starts with `/`, `!`, `@` or `?`.",
        r"\A(?:[!@?]|/[a-z-]+(?:\s|\Z))",
    ),
    _define_pattern("json-text", "Do not parse a text that happens to be JSON.", r'(?s)\A(?:\{".*\}|\[["{\d].*\])\Z'),
    _define_pattern("time-offset", "Honour a timestamp's UTC offset.", rf"{_TIME}(?:\.\d+)?[+-]\d\d:\d\d\Z"),
    _define_pattern(
        "time-precision",
        "Accept a timestamp with any number of fractional digits, or none.",
        rf"{_TIME}(?:\.\d{{1,2}}|\.\d{{4,}})?Z\Z",
    ),
)

SCALAR_FEATURES = (
    Feature("null", "Treat a null field as absent, but keep a null in a call's input.", lambda value: value is None),
    Feature("float", "Keep a fractional number at full precision.", lambda number: type(number) is float),
)
