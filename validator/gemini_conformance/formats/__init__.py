"""One package for each output format. `registry` selects one by a file's header."""
