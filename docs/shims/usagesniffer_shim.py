import json
from operator import itemgetter

from common import run_main, serve_requests, write_totals
from usagesniffer.cli import main

# Its own total and cost add `cache_read` to `input`, and bill `reasoning` on top of `output`.
get_counts = itemgetter("input", "cache_read", "output", "reasoning")


def convert(output_directory):
    sessions = json.loads(run_main(main, "export", "--agents", "gemini"))["sessions_detail"]
    write_totals(output_directory, "usagesniffer", [(item["id"], *get_counts(item["tokens"])) for item in sessions])


serve_requests(convert)
