"""The `convert` command: run the reference on recordings, serialize each session, and write it to a directory."""
