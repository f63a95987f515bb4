import json
from collections import defaultdict

from common import run_main, serve_requests, write_trajectory
from search_clanker_history.cli import main


def convert(output_directory):
    # Like grep, it exits 1 when nothing matches.
    output = run_main(main, "--agent", "gemini", "--thinking", "--json", ".", allowed_statuses=(0, 1))
    sessions = defaultdict(list)
    for entry in map(json.loads, filter(None, output.split("\n"))):
        part = {"type": "text", "text": entry["text"]}
        if entry["kind"] == "thinking":
            part = {"type": "reasoning", "reasoning": {"text": entry["text"], "summarized": True}}
        sessions[entry["session"]].append((entry["role"], part))
    for session_id, messages in sessions.items():
        write_trajectory(output_directory, session_id, messages)


serve_requests(convert)
