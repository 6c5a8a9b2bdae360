"""Load a user's model or measure by reference, and report the exceptions that it raises."""

import contextlib
import functools
import importlib
import operator
import os
import sys
import traceback
import types
from collections.abc import Iterator
from pathlib import Path

from pgpu.errors import ParameterError, UserCodeError

_PACKAGE_DIRECTORY = str(Path(__file__).parents[1])


@contextlib.contextmanager
def wrap_user_errors(action: str, passthrough: type[Exception] | tuple[()] = ()) -> Iterator[None]:
    """Convert exceptions other than `passthrough` to a `UserCodeError` that names `action`."""
    try:
        yield
    except passthrough:
        raise
    except (Exception, SystemExit) as error:
        trace = traceback.TracebackException.from_exception(error)
        internal_prefixes = (
            _PACKAGE_DIRECTORY,
            contextlib.__file__,
            importlib.__path__[0],
            "<frozen ",
        )
        while trace.stack and trace.stack[0].filename.startswith(internal_prefixes):
            del trace.stack[0]
        cause = traceback.format_exception_only(error)[0].strip()
        raise UserCodeError(f"{action} failed: {cause}", "".join(trace.format())) from error


@functools.cache
def _execute_file(path: Path, source: bytes) -> types.ModuleType:
    """Execute `source` as a module. A `.pyc` file can miss an edit made within the same second."""
    name = path.stem.replace(".", "_")
    while name in sys.stdlib_module_names or name in sys.modules:
        name += "_"
    module = sys.modules[name] = types.ModuleType(name)
    module.__file__ = str(path)
    sys.path.append(str(path.parent))  # Allow imports of sibling files.
    exec(compile(source, path, "exec"), vars(module))
    return module


def load_object(option: str, reference: str) -> object:
    """Load `reference`, which is `FILE.py:NAME` or `module:NAME`. Errors name `option`."""
    location, _, name = (part.strip() for part in reference.rpartition(":"))
    if not location or not name:
        raise ParameterError(option, f"must be FILE.py:NAME or module:NAME, got {reference!r}")
    if location.endswith(".py"):
        if not (path := Path(os.path.expanduser(location))).is_file():  # noqa: PTH111
            raise ParameterError(option, f"names the file {location}, which does not exist")
        with wrap_user_errors(f"running {location}"):
            module = _execute_file(path.resolve(), path.read_bytes())
    else:
        sys.path.append(str(Path.cwd()))
        try:
            with wrap_user_errors(f"importing {location}"):
                module = importlib.import_module(location)
        except UserCodeError as error:
            cause = error.__cause__
            if isinstance(cause, ModuleNotFoundError) and f"{location}.".startswith(
                f"{cause.name}."
            ):
                problem = f"names the module {location}, which was not found"
                raise ParameterError(option, problem) from None
            raise
    try:
        return operator.attrgetter(name)(module)
    except AttributeError:
        raise ParameterError(option, f"names {name}, which {location} does not define") from None
