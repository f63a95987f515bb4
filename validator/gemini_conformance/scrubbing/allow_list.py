"""The strings that gemini-cli itself writes, which reveal nothing about its user and are not scrubbed."""

import re
from functools import cache

from gemini_conformance.native.markers import MARKERS, MARKERS_BY_NAME
from gemini_conformance.native.record_keys import KEYS_BY_VALUE_TYPE, get_known_keys, get_schema_names
from gemini_conformance.native.tools import TOOL_NAMES
from gemini_conformance.redaction.names import make_word_set

WORD = re.compile(r"[^\W\d_]+|\d+")
_ENUM_VALUES_OUTSIDE_SCHEMA = (
    "validating scheduled awaiting_approval executing running completed pending in_progress model "
    "Edit FindFiles GoogleSearch ReadFile ReadFolder ReadManyFiles SearchText Shell WebFetch WriteFile "
    "image/png image/jpeg image/gif image/webp image/heic audio/mpeg audio/mp3 audio/wav audio/ogg "
    "video/mp4 video/webm application/pdf application/json application/octet-stream text/plain"
)
_ENUM_VALUES = get_schema_names("enum").union(TOOL_NAMES, _ENUM_VALUES_OUTSIDE_SCHEMA.split())
_MODEL_WORDS = "models gemini gemma auto pro flash lite preview exp latest thinking image customtools it"
MODEL = re.compile(
    rf"(?:models/)?(?:gemini|gemma|auto)(?:-(?:\d\.\d|\d\d?b?|00\d|a\db|{_MODEL_WORDS.replace(' ', '|')})){{0,7}}"
)
CONTEXT_ID = "d04923d38bb0f6017037e74183378ef4"
"""The ID of every session's first message."""

PHRASES = tuple(
    dict.fromkeys(
        [phrase for marker in MARKERS for piece in marker.literals if len(phrase := piece.strip()) >= 12]
        + [MARKERS_BY_NAME["masked"].prefix, MARKERS_BY_NAME["masked"].suffix]
        # The wrappers of tool output, and gemini-cli's labels for calls and thoughts
        + ["<untrusted_context>", "</untrusted_context>", "Output: ", "Stdout: ", "Error: ", "Exit Code: "]
        + ["Process Group PGID:", "[Operation Cancelled]", "[Thought: true]"]
    )
)
"""Fixed texts that are kept anywhere. A marker's shorter pieces are kept only in a text that matches the marker."""

SHELL_WORDS = make_word_set(
    "git commit cherry-pick revert rebase merge submodule foreach add push log show status "
    "for while until xargs parallel -exec -execdir function "
    "--amend --no-amend --no-edit --quiet --dry-run --help --reset-author --all --allow-empty --no-verify --no-pager "
    "--message --file --author --date --template --trailer --cleanup --fixup --squash --reuse-message --reedit-message "
    "--git-dir --work-tree --namespace --config-env --"
)
EXAMPLE_CREDENTIAL = "AKIA" + "IOSFODNN7EXAMPLE"
"""From AWS's documentation. It replaces any credential."""
_STRUCTURAL_WORDS = (
    "true false null NaN Infinity "  # JSON
    "chats archives logs session checkpoint json jsonl tmp unreadable project root response synth "  # Files and IDs
    "HEAD detached Author Committer Date changed echo grep bash"  # Commits
)


def is_enum_value(key: str, value: str) -> bool:
    """Return whether `value` is a model name or one of gemini-cli's enum values, under a `key` that takes those."""
    if key == "model":
        return bool(MODEL.fullmatch(value))
    return key in KEYS_BY_VALUE_TYPE["enum"] and value in _ENUM_VALUES


@cache
def get_allowed_words() -> frozenset[str]:
    """Return, in lower case, each word that a scrubbed copy may share with its original."""
    pieces = [piece for marker in MARKERS for piece in marker.literals]
    fixed = [_MODEL_WORDS, CONTEXT_ID, EXAMPLE_CREDENTIAL, _STRUCTURAL_WORDS]
    words = WORD.findall(" ".join([*get_known_keys(), *_ENUM_VALUES, *PHRASES, *SHELL_WORDS, *pieces, *fixed]))
    phrases = [WORD.findall(phrase) for phrase in PHRASES]
    words += [first[-1] + second[0] for first in phrases for second in phrases]  # Two phrases can adjoin.
    return frozenset(word.lower() for word in words)
