"""Builders of the tool calls that the mock model requests."""

from gemini_conformance.capture.script import Call, MockReply


def read_file(call_id: str | None, path: str) -> Call:
    return Call(call_id, "read_file", {"file_path": path})


def write_file(call_id: str, path: str, content: str) -> Call:
    return Call(call_id, "write_file", {"file_path": path, "content": content})


def edit_file(call_id: str, path: str, old: str, new: str) -> Call:
    return Call(call_id, "replace", {"file_path": path, "instruction": "Fix it", "old_string": old, "new_string": new})


def run_shell(call_id: str, command: str) -> Call:
    return Call(call_id, "run_shell_command", {"command": command, "description": "Run it"})


def invoke_agent(call_id: str, prompt: str, agent: str = "generalist") -> Call:
    return Call(call_id, "invoke_agent", {"agent_name": agent, "prompt": prompt})


def complete_task(call_id: str, response: str) -> Call:
    return Call(call_id, "complete_task", {"result": {"response": response}})


def request_tools(*calls: Call, text: str = "", thought: str | None = None) -> MockReply:
    return MockReply(text, [thought] if thought else (), calls)
