"""Generate the section of docs/rules.md that lists gemini-cli's fixed texts."""

import json

from gemini_conformance.native.markers import MARKERS, MarkerKind

_INTRODUCTION = """\
## Fixed texts

gemini-cli records texts of its own in the user's and the model's name, and marks the output that it cuts. Only the
wording distinguishes them. [ASR](format.md#messages) says what each kind becomes.

A text counts only when it fits as a whole, so one that merely quotes a marker is not one. Each is written as a JSON
string. `{text}` stands for any text, `{line}` for any within a line, `{long}` for a line of 1,000 characters or more,
`{tagless}` for text with no `<`, and `{n}` for a number. `core/x.ts` is gemini-cli's `packages/core/src/x.ts`.
"""


def render_markdown() -> str:
    lines = [_INTRODUCTION]
    for kind in MarkerKind:
        lines += [f"### {kind.value[0].upper()}{kind.value[1:]}", "", "| Text | Source | Releases |", "|---|---|---|"]
        for marker in MARKERS:
            if marker.kind is kind:
                text = json.dumps(marker.template_text.replace("{}", ""), ensure_ascii=False).replace("|", "\\|")
                tool = f", from `{marker.tool}` only" if marker.tool else ""
                releases = f"{marker.since} to {marker.until}" if marker.until else f"From {marker.since}"
                lines.append(f"| ````{text}````{tool} | `{marker.source}` | {releases} |")
        lines.append("")
    return "\n".join(lines)
