"""The rules for findings that come from comparing a run with a baseline."""

from gemini_conformance.findings import Rule

_UPDATE_HINT = "Run once with `--write-baseline`, and commit the file."

NEW_LOSS = Rule(
    "baseline/new-loss",
    "A case keeps every fact that it kept when the baseline was written, whatever the converter declares.",
    "Keep these facts again. If they are left out on purpose, run once with `--write-baseline`.",
)
MORE_FINDINGS = Rule(
    "baseline/more-findings",
    "A known failure has findings only in the records and fields that the baseline lists.",
    "This is another bug under a listed rule. `--verbose` also shows the rule's known findings.",
)
UNEXPECTED_PASS = Rule(
    "baseline/unexpected-pass",
    "A known failure still fails, so that its fix cannot be undone unnoticed.",
    f"Record the fix. {_UPDATE_HINT}",
)
STALE = Rule(
    "baseline/stale",
    "Each known failure names a case of the corpus.",
    "Correct or remove the entry, or run once with `--write-baseline`.",
)
IMPROVED = Rule(
    "baseline/improved",
    "The baseline allows no more losses and findings than the converter has.",
    f"Record the improvement. {_UPDATE_HINT}",
    severity="warning",
)
NEW_CASE = Rule(
    "baseline/new-case",
    "The baseline lists every case that runs.",
    f"The baseline cannot detect a regression in a new case. {_UPDATE_HINT}",
    severity="warning",
)
OUTDATED = Rule(
    "baseline/outdated",
    "The baseline was written for the facts that the cases have now.",
    f"The kit changed, not the converter. {_UPDATE_HINT}",
    severity="warning",
)
NOT_JUDGED = Rule(
    "baseline/not-judged",
    "A case on which the converter is known to crash is a warning in every report, since it masks all other bugs.",
    "Fix the crash first. `--keep DIR` saves the input and the standard error.",
    severity="warning",
)
