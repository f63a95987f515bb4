"""`nox -s bench`: generated inputs, timed as whole processes beside the peers. No test depends on a time."""
