"""Regex fragments that several secret patterns share."""

# An escape such as `\n` or `%3D`, and a terminal's color code, end in a letter or a digit but are not part of a word.
WORD_START = r"(?:(?<![A-Za-z0-9])|(?<=\\[nrt])|(?<=\\u[0-9a-fA-F]{4})|(?<=%[0-9A-F]{2})|(?<=[\[0-9]m)|(?<=\[K))"
# Text is often JSON inside JSON, so quotes and white space can be escaped.
QUOTE = r"""(?:\\{0,7}+["'`]|&quot;)"""
SPACE = r"(?:[ \t]|\\{1,4}t)"
COLOR_CODE = r"(?:\x1b|\\{1,4}u001b)\[[\d;]{0,40}[mK]"
LINE_BREAK = r"(?:\r?\n|(?:\\{1,4}r)?\\{1,4}n)"
LINE_PREFIX = r"(?: {0,8}\d{1,7}(?:[:|\u2192]| \||\t|\\{1,4}t)|[\w./-]{1,200}?[:-]\d{1,7}[:-]|\+|-(?=  ))"
"""What `cat -n`, `grep -n` and a diff put before a line."""
NEXT_LINE = rf"{LINE_BREAK}{LINE_PREFIX}?+"
LITERAL = (
    rf"(?:(?:[bruLNE@]|\[\]byte\()?(?P<quote>(?:{QUOTE}){{3}}(?=\w)|{QUOTE})(?P<quoted>(?:(?!(?P=quote))(?:\\.|[^\n]))*+)(?P=quote)"
    r"""|(?P<bare>(?:[^\s"'`\\]|\\(?![\\nrt"'\s]))++))"""
)
"""A value in quotes, or one word."""
WHITESPACE = r"(?:\s|\\{1,4}[nrt])"
WORD = r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+"
"""One word of an identifier."""
