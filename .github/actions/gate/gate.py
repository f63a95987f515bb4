"""Turn the action's inputs into a call of `gemini-conformance run`. No shell sees them."""

import os
import sys
from contextlib import suppress

import click

from gemini_conformance import SetupError
from gemini_conformance.cli import main, run
from gemini_conformance.suite.command_lines import split_words

os.environ.pop("LD_LIBRARY_PATH", None)  # The converter gets the job's own value.
if library_path := os.environ.get("GATE_LIBRARY_PATH"):
    os.environ["LD_LIBRARY_PATH"] = library_path
try:
    command, options = split_words(os.environ["GATE_COMMAND"]), split_words(os.environ["GATE_OPTIONS"])
except ValueError as error:
    print(f"::error::The input `command` or `options` cannot be split into words: {error}.")
    sys.exit(2)
with suppress(SetupError, click.UsageError):  # The run itself reports those.
    parsed = run.run.make_context("run", list(options))
    if not (command or parsed.params["adapter"] or parsed.meta.get("settings", {}).get("command")):
        # The reference converter would be judged, and pass.
        print("::error::The input `command` is empty, and the settings name no converter.")
        sys.exit(2)
if baseline := os.environ["GATE_BASELINE"]:
    options += ["--baseline", baseline]
summary = f"markdown={os.environ['GITHUB_STEP_SUMMARY']}"
sys.argv[1:] = ["run", "--format", "github", "--report", summary, *options, "--", *command]
main()
