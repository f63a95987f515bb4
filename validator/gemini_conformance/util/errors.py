"""The one exception that the API raises on purpose."""

import errno
lazy import tempfile


class SetupError(Exception):
    """The arguments or the environment are invalid, so there is no verdict. The command exits with status 2."""


def format_os_error(error: OSError) -> str:
    """Return the cause of `error`, with its path if it has one. A failed write has none."""
    message = f"Cannot access {error.filename}: {error.strerror}." if error.filename else f"{error.strerror or error}."
    if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG) and tempfile.tempdir:
        message += f" Temporary files are written to {tempfile.tempdir}. Set TMPDIR to use another directory."
    return message
