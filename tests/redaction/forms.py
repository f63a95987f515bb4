"""Forms of credential. Each is a template, filled from a seed, so that no credential is stored in the repository.

The secret is between « and ». In it, `{a32}` is 32 letters and digits, `{h32}` hex, `{u32}` URL-safe base64, `{b32}`
base64, `{U32}` capitals and digits, `{d9}` digits, `{pw}` a password as people choose them, and `{}` nothing.
"""

import random
import re
import string
from pathlib import Path
from typing import NamedTuple

_ALNUM = string.ascii_letters + string.digits
_ALPHABETS = {
    "a": _ALNUM,
    "h": "0123456789abcdef",
    "u": _ALNUM + "-_",
    "b": _ALNUM + "+/",
    "U": string.ascii_uppercase + string.digits,
    "d": string.digits,
}
_WORDS = ("otter", "maple", "Winter", "Harbor", "tr0mbone", "violet", "Pickle", "zephyr")


class CredentialForm(NamedTuple):
    name: str
    before: str
    secret: str
    after: str

    @property
    def text(self):
        return self.before + self.secret + self.after

    def is_leaked_in(self, text):
        """Return whether `text` has 8 consecutive characters of the secret, ignoring PEM armor and its context."""
        lines = [line for line in self.secret.splitlines() if "-----" not in line]
        pieces = (line[start : start + 8] for line in lines for start in range(max(len(line) - 7, 1)))
        return any(piece in text and piece not in self.before + self.after for piece in pieces)


def _fill_template(template, rng):
    def fill_placeholder(match):
        if match[1] == "pw":
            first, second = rng.sample(_WORDS, 2)
            return first + rng.choice(["", "-", "_", "!"]) + second + str(rng.randrange(10, 9999))
        return "".join(rng.choices(_ALPHABETS[match[1][0]], k=int(match[1][1:]))) if match[1] else ""

    return re.sub(r"(?<!\$)\{(pw|[ahubUd]\d+|)\}", fill_placeholder, template.replace("⏎", "\n").replace("⇥", "\t"))


def _read_templates(name):
    lines = Path(__file__).with_name(name).read_text(encoding="utf-8").splitlines()
    return [line.split(" :: ", 1) for line in lines if line and not line.startswith("#")]


def load_forms(file_name="forms.txt", seed=0):
    rng = random.Random(seed)
    return [
        CredentialForm(name, *re.split("[«»]", _fill_template(template, rng)))
        for name, template in _read_templates(file_name)
    ]


def load_lookalikes(seed=0):
    """Return texts that resemble credentials but are not, by name."""
    rng = random.Random(seed)
    return {name: _fill_template(template, rng) for name, template in _read_templates("lookalikes.txt")}
