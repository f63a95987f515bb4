# mypy: disable-error-code="import-not-found"
"""Run by harbor's own interpreter: `--version`, or `RECORDINGS OUTPUT` for one trajectory from each file."""

import shutil
import sys
from importlib.metadata import version
from pathlib import Path

from harbor.agents.installed.gemini_cli import GeminiCli
from harbor.models.agent.context import AgentContext

if sys.argv[1] == "--version":
    print(version("harbor"))
    sys.exit()

for file_number, file in enumerate(sorted(Path(sys.argv[1]).rglob("*.json*")), 1):
    logs_directory = Path(sys.argv[2], str(file_number))
    logs_directory.mkdir()
    # As after a trial: the recording is copied to this name, and `trajectory.json` is written beside it.
    recording = shutil.copyfile(file, logs_directory / f"gemini-cli.trajectory{file.suffix}")
    try:
        GeminiCli(logs_dir=logs_directory).populate_context_post_run(AgentContext())
    except Exception as error:
        sys.exit(f"harbor raised {type(error).__name__}: {error}")
    finally:
        recording.unlink()
