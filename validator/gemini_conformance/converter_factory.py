"""Build a converter from a command, an adapter, a scope and process options."""

from collections.abc import Iterable, Sequence
from copy import copy
from pathlib import Path

from gemini_conformance.suite.cases import to_string_list
from gemini_conformance.suite.converters import Converter, enable_input_mode
from gemini_conformance.suite.keep_alive import KeepAliveCommand
from gemini_conformance.suite.named_scopes import named_scope
from gemini_conformance.suite.runner import DEFAULT_TIMEOUT, to_converter
from gemini_conformance.suite.scope import get_scope
from gemini_conformance.util.errors import SetupError
lazy from gemini_conformance.adapters.registry import load_adapter


def load_converter(
    command: Sequence[str] | Converter = (),
    *,
    adapter: str | Path | None = None,
    scope: Iterable[str] = (),
    keep_alive: bool = False,
    timeout: float = DEFAULT_TIMEOUT,
    whole_home: bool = False,
    incremental: bool = False,
) -> Converter:
    """Return a converter for `run`, `fuzz_converter`, `compare` or `drift_of_writer`. The default is the reference.

    `whole_home` and `incremental` are the options of those names.
    Raises SetupError if `command` cannot start, or `adapter` or `scope` is unknown.
    """
    if keep_alive and not isinstance(command, Converter):
        if not command:
            raise SetupError("--keep-alive needs a command.")
        command = KeepAliveCommand(command, timeout)
    if adapter:
        command = load_adapter(adapter, command, timeout=timeout)
    converter = to_converter(command, timeout)
    if names := to_string_list(scope):
        converter = copy(converter)  # Do not mutate the caller's object.
        vars(converter)["scope"] = named_scope(names, get_scope(converter))
    return enable_input_mode(converter, whole_home=whole_home, incremental=incremental)
