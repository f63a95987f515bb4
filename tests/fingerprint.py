"""Print a line for each corpus case: a hash of the reference's outputs, and the verdict on the example converter.

`nox -s builds` holds the two builds to the same lines.
"""

import hashlib
import sys
import tempfile
from pathlib import Path

import gemini_conformance as kit

EXAMPLE = Path(__file__).parents[1] / "docs" / "example_converter.py"


def main():
    example = kit.load_converter([sys.executable, str(EXAMPLE), "--serve"], keep_alive=True)
    for result in kit.run(example, kit.load_cases()).results:
        with tempfile.TemporaryDirectory() as output:
            conversions = [kit.convert(result.case.folder, output, output_format=name) for name in ("asr", "atif")]
            files = [path for conversion in conversions for path in conversion.files.values()]
            digest = hashlib.sha256(b"".join(path.read_bytes() for path in files)).hexdigest()
        findings = [(finding.rule.id, finding.message) for finding in result.verdict.findings]
        print(result.case.name, digest, ascii(findings), sorted(result.verdict.rules.items()))


if __name__ == "__main__":
    main()
