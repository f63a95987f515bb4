"""Print redaction's figures: `python -m tests.redaction NODE_MODULES...`. Needs detect-secrets."""

import re
import sys
import sysconfig
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from detect_secrets.core.scan import scan_file
from detect_secrets.settings import default_settings

from gemini_conformance.redaction import redact_text
from tests.redaction.forms import load_forms, load_lookalikes

SEEDS = range(10)
IS_TEST = re.compile(r"(?:^|[/._-])(?:tests?|spec|fixtures?|idle_test)[/._-]")


def scan_with_detect_secrets(text):
    """Return the line numbers that detect-secrets reports. Verification is off, so it uses no network."""
    with TemporaryDirectory() as directory:
        (path := Path(directory, "output.txt")).write_text(text, encoding="utf-8")
        return {secret.line_number for secret in scan_file(str(path))}


def get_redacted_lines(text):
    """Return the lines of the redacted `text` that differ. A multi-line key becomes one line."""
    redacted = redact_text(text)
    before = set(text.split("\n")) if redacted != text else ()
    return [line for line in redacted.split("\n") if line not in before] if before else []


def print_recall(file_name):
    forms = [form for seed in SEEDS for form in load_forms(file_name, seed)]
    recall = sum(not form.is_leaked_in(redact_text(form.text)) for form in forms) / len(forms)
    peer_recall = sum(bool(scan_with_detect_secrets(form.text)) for form in forms) / len(forms)
    print(f"{file_name}: {len(load_forms(file_name))} forms; found {recall:.1%}, detect-secrets {peer_recall:.1%}")


def print_false_positives(directory, *, with_peer=False):
    """Print the lines under `directory` that redaction changes. Test files contain test keys, and are skipped."""
    line_count, changed, peer_count = 0, [], 0
    for path in sorted(directory.rglob("*")):
        name = path.relative_to(directory).as_posix()
        if path.is_file() and not name.startswith("site-packages/") and not IS_TEST.search(name):
            with suppress(UnicodeError):
                text = path.read_text(encoding="utf-8")
                line_count += text.count("\n")
                changed += [f"  {name}: {get_marker_context(line)!a}" for line in get_redacted_lines(text)]
                peer_count += len({secret.line_number for secret in scan_file(str(path))}) if with_peer else 0
    print(f"{directory}: {line_count} lines; changed {len(changed)}" + with_peer * f", detect-secrets {peer_count}")
    print(*changed, sep="\n")


def get_marker_context(line):
    start = line.find("[REDACTED:")
    return line[max(start - 40, 0) : start + 40]


with default_settings() as settings:
    settings.disable_filters("detect_secrets.filters.common.is_ignored_due_to_verification_policies")
    print_recall("forms.txt")
    print_recall("untuned.txt")
    texts = load_lookalikes().values()
    our_count, peer_count = (
        sum(redact_text(text) != text for text in texts),
        sum(bool(scan_with_detect_secrets(text)) for text in texts),
    )
    print(f"lookalikes.txt: {len(texts)} texts; changed {our_count}, detect-secrets {peer_count}")
    for directory in sys.argv[1:]:
        print_false_positives(Path(directory))
    print_false_positives(Path(sysconfig.get_path("stdlib")), with_peer=True)
