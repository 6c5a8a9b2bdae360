"""Pickle user code by value, so that another process needs none of its source files."""

import functools
import io
import marshal
import os
import pickle
import pkgutil
import sys
import threading
import types
import uuid
from collections.abc import Callable, Iterable
from importlib.machinery import EXTENSION_SUFFIXES

import cloudpickle

from pgpu.errors import PgpuError
from pgpu.plugins.user_modules import (
    GLOBAL_GENERATORS,
    find_dynamic_globals,
    get_defining_packages,
    is_user_module,
    load_local_imports,
)

_REGISTRY_LOCK = threading.Lock()
# Identifies this process together with its PID, which may also be in use on another machine.
_PROCESS_TOKEN = uuid.uuid4().hex


class SerializationError(PgpuError):
    """User code references an object that cannot be pickled or unpickled."""

    def __str__(self) -> str:
        return f"your code cannot be sent to another process ({self.args[0]})"


class _ModuleGlobals(dict[str, object]):
    """Placeholder for a module's globals. It unpickles as the `__dict__` of a new module."""

    def __init__(self, module: types.ModuleType) -> None:
        super().__init__()
        self.empty_module = types.ModuleType(module.__name__)


def _return_module(module: types.ModuleType) -> types.ModuleType:
    return module


def _rebuild_lru_cache[T](
    function: Callable[..., T], maxsize: int | None, typed: bool
) -> Callable[..., T]:
    return functools.lru_cache(maxsize, typed)(function)


def _set_class_state(
    sender: tuple[str, int], set_state: Callable[[type, object], object], cls: type, state: object
) -> None:
    """Call `set_state(cls, state)`, unless this process is the `sender`.

    A Dask worker in the sender's process unpickles the original class. Replacing its methods with
    copies would detach them from the user's globals.
    """
    if sender != _identify_process():
        set_state(cls, state)


def _install_modules(sender: tuple[str, int], modules: dict[str, types.ModuleType]) -> None:
    """Make `import` return the unpickled `modules`, unless this process is the `sender`."""
    if sender != _identify_process():
        sys.modules.update(modules)


def _identify_process() -> tuple[str, int]:
    return _PROCESS_TOKEN, os.getpid()


class _ModuleInstaller(list[types.ModuleType]):
    """The modules that a function imports. Unpickling adds the Python ones to `sys.modules`."""

    def __reduce_ex__(self, protocol: object) -> tuple[object, ...]:
        roots = {module.__name__.partition(".")[0] for module in self}
        modules = {
            name: module
            for name, module in list(sys.modules.items())
            if name.partition(".")[0] in roots - {"__main__"}
            and not str(getattr(module, "__file__", "")).endswith(tuple(EXTENSION_SUFFIXES))
        }
        return _install_modules, (_identify_process(), modules)


class _UserCodePickler(cloudpickle.Pickler):
    """Handles the objects that cloudpickle rejects, or whose behaviour it does not preserve."""

    def __init__(
        self, file: io.BytesIO, modules: list[types.ModuleType], packages: set[str]
    ) -> None:
        super().__init__(file)
        self._packages = packages
        # An unpickled module must share its functions' globals, so that they see `module.x = 1`.
        self._globals = {id(vars(module)): _ModuleGlobals(module) for module in modules}
        self._empty_module_ids = {id(entry.empty_module) for entry in self._globals.values()}
        self.globals_ref.update(self._globals)

    def reducer_override(self, obj: object) -> object:
        if id(obj) in GLOBAL_GENERATORS:  # `random.seed` would not affect a copy.
            return pkgutil.resolve_name, (GLOBAL_GENERATORS[id(obj)],)
        match obj:
            case types.CodeType():  # cloudpickle drops the filename, which tracebacks need.
                return marshal.loads, (marshal.dumps(obj),)
            case _ModuleGlobals():
                return vars, (obj.empty_module,), None, None, iter(obj.items())
            case types.ModuleType() if id(obj) in self._empty_module_ids:
                return types.ModuleType, (obj.__name__,)
            case types.ModuleType() if id(vars(obj)) in self._globals:
                members = {k: v for k, v in vars(obj).items() if k != "__builtins__"}
                return _return_module, (self._globals[id(vars(obj))].empty_module,), members
            case functools._lru_cache_wrapper() if is_user_module(obj.__module__, self._packages):
                options = obj.cache_parameters()
                return _rebuild_lru_cache, (obj.__wrapped__, options["maxsize"], options["typed"])
        reduced = super().reducer_override(obj)
        if isinstance(obj, types.FunctionType) and reduced is not NotImplemented:
            reduced[2][1]["__globals__"].update(find_dynamic_globals(obj))
            if imported := load_local_imports(obj, self._packages):
                reduced[2][1]["__globals__"]["_pgpu_imports"] = _ModuleInstaller(imported)
        elif isinstance(obj, type) and reduced is not NotImplemented and len(reduced) > 2:
            set_state = functools.partial(_set_class_state, _identify_process(), reduced[5])
            return *reduced[:5], set_state
        return reduced


def serialize(obj: object, user_code: Iterable[object] = ()) -> bytes:
    """Pickle `obj`, with user modules and the packages that define `user_code` by value."""
    packages = get_defining_packages(user_code)
    with _REGISTRY_LOCK:
        registered = cloudpickle.list_registry_pickle_by_value()
        modules = [
            module
            for name, module in list(sys.modules.items())
            if is_user_module(name, packages) and name == getattr(module, "__name__", "")
        ]
        added = [module for module in modules if module.__name__ not in registered]
        for module in added:
            cloudpickle.register_pickle_by_value(module)
        try:
            _UserCodePickler(buffer := io.BytesIO(), modules, packages).dump(obj)
            return buffer.getvalue()
        except Exception as error:  # A `__reduce__` method can raise any exception.
            raise SerializationError(str(error)) from error
        finally:
            for module in added:
                cloudpickle.unregister_pickle_by_value(module)


def deserialize_callable[T](payload: bytes) -> Callable[[], T]:
    """Unpickle a function that `serialize` pickled, or raise `SerializationError`."""
    try:
        return pickle.loads(payload)
    except Exception as error:
        raise SerializationError(f"{error}; workers=1 avoids serialization") from error
