"""The keep-alive loop and the output formats of the Python shims. Import it before the tool, which may cache `HOME`."""

import io
import json
import os
import shutil
import sys
import tempfile
import traceback
from collections import Counter, defaultdict
from contextlib import redirect_stdout
from pathlib import Path

_directory = tempfile.TemporaryDirectory(prefix="shim-")
HOME = Path(_directory.name, "home")
PROJECT_DIRECTORY = HOME / ".gemini/tmp/project"
_path = os.environ["PATH"]
os.environ.clear()
os.environ |= {"PATH": _path, "HOME": str(HOME), "TZ": "UTC", "DO_NOT_TRACK": "1"}


def serve_requests(convert):
    """For each request, copy the case to a new `HOME`, and call `convert(output_directory)` in a forked process."""
    for request in map(json.loads, sys.stdin):
        shutil.copytree(request["input"], PROJECT_DIRECTORY)
        if os.fork() == 0:
            try:
                convert(Path(request["output"]))
                os._exit(0)
            except BaseException:
                traceback.print_exc()
                os._exit(1)
        status = os.waitstatus_to_exitcode(os.wait()[1])
        shutil.rmtree(HOME)
        print(json.dumps({"status": status}), flush=True)


def run_main(main, *arguments, allowed_statuses=(0,)):
    """Call a tool's entry point with the command line `arguments`, and return its standard output."""
    sys.argv[1:] = arguments
    with redirect_stdout(io.TextIOWrapper(io.BytesIO(), "utf-8", write_through=True)) as stdout:
        try:
            status = main()
        except SystemExit as error:
            status = error.code
    if (status or 0) not in allowed_statuses:
        raise RuntimeError(f"The tool exited with status {status}.")
    return stdout.buffer.getvalue().decode()


def write_records(output_directory, records):
    path = output_directory / f"{len(list(output_directory.iterdir()))}.jsonl"
    path.write_text("".join(json.dumps(record) + "\n" for record in records))


def write_trajectory(output_directory, session_id, messages):
    """Write an ATIF v2 document. `messages` are (role, content part) pairs."""
    ids = {"session_id": session_id, "trajectory_id": session_id}
    records = [
        {"type": "meta", "meta": {"schema_version": "ATIF-v2.0", "document_type": "trajectories"}},
        {"type": "trajectory", **ids, "trajectory": {"agent": {"name": "gemini-cli"}}},
    ]
    for step_id, (role, part) in enumerate(messages, 1):
        step = {"step_id": step_id, "source": "agent" if role == "assistant" else role, "content": [part]}
        records.append({"type": "step", **ids, "step": step})
    write_records(output_directory, records)


def write_totals(output_directory, tool_name, rows):
    """Write ASR totals. Each of `rows` is a session ID with its uncached input, cached, output and thought tokens."""
    totals = defaultdict(Counter)
    for session_id, uncached, cached, output, thoughts in rows:
        totals[session_id].update(
            inputTokens=uncached + cached,
            outputTokens=output + thoughts,
            cacheReadTokens=cached,
            reasoningTokens=thoughts,
        )
    header = {"type": "session", "id": "header", "formatVersion": "0.1", "agent": {"name": "gemini-cli"}}
    producer = {"name": tool_name, "version": "unknown", "method": "converter"}
    for session_id, usage in totals.items():
        totals_record = {"type": "session_info", "id": "totals", "usage": usage}
        write_records(output_directory, [header | {"sessionId": session_id, "producer": producer}, totals_record])
