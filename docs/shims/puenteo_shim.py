import json

from common import run_main, serve_requests, write_trajectory
from puenteo.cli import main


def convert(output_directory):
    for entry in json.loads(run_main(main, "list", "-p", "gemini", "-n", "0", "--json")):
        session = json.loads(run_main(main, "export", entry["path"], "-p", "gemini", "-f", "json"))
        messages = [(message["role"], {"type": "text", "text": message["text"]}) for message in session["messages"]]
        write_trajectory(output_directory, session["session_id"], messages)


serve_requests(convert)
