"""Drive the CLI as an editor does, with JSON-RPC lines of the Agent Client Protocol."""

import json
from collections.abc import Sequence
from contextlib import suppress
from subprocess import PIPE

from gemini_conformance.capture.sandbox import Sandbox
from gemini_conformance.capture.script import Acp, ScenarioError
from gemini_conformance.util.jsonio import JsonObject


def drive_acp(sandbox: Sandbox, command: Sequence[str], launch: Acp) -> None:
    output_path = sandbox.root / "acp-responses"
    command = [*command, "--acp"]
    with output_path.open("wb") as file, sandbox.start_process(command, stdin=PIPE, stdout=file, bufsize=0) as process:

        def find_response(method: str) -> JsonObject | None:
            for line in output_path.read_bytes().splitlines():
                with suppress(ValueError):
                    if isinstance(message := json.loads(line), dict) and message.get("id") == method:
                        return message
            return None

        def send_request(method: str, **params: object) -> JsonObject:
            assert process.stdin
            request = {"jsonrpc": "2.0", "id": method, "method": method, "params": params}
            with suppress(BrokenPipeError):
                process.stdin.write(f"{json.dumps(request)}\n".encode())
            sandbox.wait_until(lambda: process.poll() is not None or find_response(method), f"the response to {method}")
            response = find_response(method) or {"error": sandbox.read_output_tail()}
            if "result" not in response:
                raise ScenarioError(f"{method} failed: {response.get('error')}")
            return dict(response["result"] or {})

        send_request("initialize", protocolVersion=1, clientCapabilities={})
        if launch.loads_session:
            send_request("session/load", sessionId=sandbox.acp_session_id, cwd=str(sandbox.project), mcpServers=[])
        else:
            sandbox.acp_session_id = send_request("session/new", cwd=str(sandbox.project), mcpServers=[])["sessionId"]
        sandbox.model.queue_replies(launch.replies)
        sandbox.typed_inputs.append(launch.prompt)
        blocks = [{"type": "text", "text": launch.prompt}, *launch.attachments]
        send_request("session/prompt", sessionId=sandbox.acp_session_id, prompt=blocks)
