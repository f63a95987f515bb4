"""Load an adapter: a built-in one, one from another package's entry point, or one from a Python file."""

import inspect
import pkgutil
import sys
from collections.abc import Sequence
from importlib.metadata import entry_points
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path
from typing import Any

from gemini_conformance.adapters.base import Adapter, format_exception
from gemini_conformance.suite.converters import Converter
from gemini_conformance.suite.runner import DEFAULT_TIMEOUT
from gemini_conformance.suite.scope import Scope
from gemini_conformance.util.errors import SetupError

ENTRY_POINT_GROUP = "gemini_conformance.adapters"
_BUILTIN_ADAPTERS = {
    "agentsview": "agentsview:AgentsView",
    "atif": "atif:Atif",
    "ccusage": "usage:Ccusage",
    "gemini-cli-core": "loader:Loader",
    "harbor": "atif:Harbor",
    "tokscale": "usage:Tokscale",
}


def load_adapter(
    name: str | Path, command: Sequence[str] | Converter = (), *, timeout: float = DEFAULT_TIMEOUT
) -> Adapter:
    """Load the adapter `name`, or the `.py` file `name`. Raises SetupError if it is unknown or cannot start."""
    try:
        adapter_class = _load_from_file(Path(name)) if str(name).endswith(".py") else _load_from_entry_point(str(name))
        adapter = adapter_class(command, timeout)
    except SetupError:
        raise
    except Exception as error:  # Third-party code can raise anything.
        raise SetupError(f"Cannot load the adapter {name}: {format_exception(error)}") from None
    if not isinstance(adapter, Adapter):
        raise SetupError(f"The adapter {name} is not a subclass of gemini_conformance.Adapter.")
    if not isinstance(adapter.scope, Scope):
        raise SetupError(f"The scope of the adapter {name} is not a Scope. Create one with `named_scope`.")
    return adapter


def _load_from_entry_point(name: str) -> Any:
    if name in _BUILTIN_ADAPTERS:
        return pkgutil.resolve_name(f"{__package__}.{_BUILTIN_ADAPTERS[name]}")
    points = entry_points(group=ENTRY_POINT_GROUP)
    if name not in points.names:
        names = ", ".join(sorted({*points.names, *_BUILTIN_ADAPTERS}))
        raise SetupError(f"There is no adapter {name}. There are: {names}. Or name a .py file.")
    return points[name].load()


def _load_from_file(path: Path) -> type[Adapter]:
    """Import `path`, and return the only adapter class in it that is not a base class of another."""
    spec = spec_from_file_location(f"gemini_conformance_adapter_{path.stem}", path)
    if not (path.is_file() and spec and spec.loader):
        raise SetupError(f"There is no adapter file {path}.")
    module = sys.modules[spec.name] = module_from_spec(spec)
    sys.path.append(str(path.resolve().parent))  # Like a script, it may import sibling modules.
    spec.loader.exec_module(module)
    classes = (member for _, member in inspect.getmembers(module, inspect.isclass) if member.__module__ == spec.name)
    adapters = {adapter_class for adapter_class in classes if issubclass(adapter_class, Adapter)}
    adapters -= {base for adapter_class in adapters for base in adapter_class.__bases__}
    if len(adapters) != 1:
        names = ", ".join(sorted(adapter_class.__name__ for adapter_class in adapters)) or "none"
        raise SetupError(f"{path} must define one subclass of gemini_conformance.Adapter or Tool. It has: {names}.")
    return adapters.pop()
