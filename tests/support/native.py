"""Small pieces of recordings."""

HEADER = {"sessionId": "s", "projectHash": "p", "startTime": "2027-01-01T10:00:00.000Z", "kind": "main"}
TOKENS = {"input": 100, "output": 10, "cached": 20, "thoughts": 5, "tool": 0, "total": 115}
MASKED = "<tool_output_masked>\nal…\n</tool_output_masked>"


def make_header(session_id="s", **fields):
    return {**HEADER, "sessionId": session_id, **fields}


def make_user_message(message_id, content, **fields):
    return {"id": message_id, "timestamp": "2027-01-01T10:00:01.000Z", "type": "user", "content": content, **fields}


def make_reply(message_id, content="", **fields):
    return {**make_user_message(message_id, content), "type": "gemini", "tokens": TOKENS, "model": "m", **fields}


def make_reply_without_usage(message_id, content):
    return {**make_user_message(message_id, content), "type": "gemini", "tokens": None}


def make_response(call_id, output="alpha", **fields):
    return {"functionResponse": {"id": call_id, "name": "read_file", "response": {"output": output, **fields}}}


def make_call_part(call_id, path="a.txt"):
    return {"functionCall": {"id": call_id, "name": "read_file", "args": {"file_path": path}}}


def make_call_entry(call_id, output="alpha", **fields):
    result = [make_response(call_id, output)]
    return {**make_call_part(call_id)["functionCall"], "status": "success", "result": result, **fields}


def make_snapshot(*messages):
    return {"$set": {"messages": list(messages)}}
