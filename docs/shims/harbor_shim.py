"""Save the ATIF that harbor writes. The argument is the package: `harbor`, or `pier`, which has the same interface."""

import os
import shutil
import sys
from importlib import import_module
from pathlib import Path

from common import PROJECT_DIRECTORY, serve_requests

os.environ |= {"HARBOR_TELEMETRY": "0", "LITELLM_LOCAL_MODEL_COST_MAP": "True"}
GeminiCli = import_module(f"{sys.argv[1]}.agents.installed.gemini_cli").GeminiCli
AgentContext = import_module(f"{sys.argv[1]}.models.agent.context").AgentContext
import_module("litellm")  # The tool imports it for prices, which would take seconds in each forked process.


def convert(output_directory):
    paths = sorted(path for path in PROJECT_DIRECTORY.glob("chats/**/*.json*") if path.is_file())
    for index, path in enumerate(path for path in paths if Path(f"{path}l") not in paths):  # x.jsonl replaces x.json.
        logs_directory = output_directory / str(index)
        logs_directory.mkdir()
        # As after a trial: the recording is copied to this name, and `trajectory.json` is written beside it.
        recording = shutil.copyfile(path, logs_directory / f"gemini-cli.trajectory{path.suffix}")
        GeminiCli(logs_dir=logs_directory).populate_context_post_run(AgentContext())
        recording.unlink()


serve_requests(convert)
