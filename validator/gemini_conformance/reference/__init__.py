"""The reference converter: recording events to a `model.Session`.

`fold` passes the events through `conversation` (messages) and `tool_calls` into a timeline of
`state` versions. `builder` selects the timeline entries to emit, and creates a model entity for each.
"""
