"""Compute a digest of user code that changes whenever the code's results could.

It covers a function's bytecode and everything reachable from it: defaults, closures and referenced
globals, recursively through the user's functions, classes and modules. It is computed from objects
in memory, so it works in a notebook, and it ignores comments, formatting and unrelated code.
A *library* is pgpu, the standard library or an installed package, and is hashed by name only.
"""

import contextlib
import dataclasses
import dis
import functools
import gc
import hashlib
import importlib
import importlib.util
import inspect
import random
import sys
import sysconfig
import threading
import types
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np

from pgpu.errors import PgpuError

_PGPU_PACKAGES = ("pgpu", "pgpu_kernels", "pgpu_cli")
_ATOMIC_TYPES = (type(None), bool, int, float, complex, str, bytes, range, type(...))
# The import paths of the generators behind `random.choice` and `np.random.rand`, by id.
# Their state differs between processes, and is not part of user code.
GLOBAL_GENERATORS = {
    id(random.random.__self__): "random:random.__self__",  # type: ignore[attr-defined]
    id(np.random.rand.__self__): "numpy.random:rand.__self__",  # type: ignore[attr-defined]
}
# Attributes that do not affect results. From Python 3.14, `__annotate_func__` is a closure over the
# class namespace, so hashing it would include every field's default and the class's line number.
_IGNORED_ATTRIBUTES = {
    *functools.WRAPPER_ASSIGNMENTS,
    "__annotate_func__",
    "_abc_impl",
    "__networkx_cache__",
}
# Maps the fingerprint of code after a run to its fingerprint before the run.
_ORIGINAL_FINGERPRINTS: dict[str, str] = {}


@functools.cache
def _is_installed(file: str) -> bool:
    # Match the directory name, since a cluster's environment modules put libraries on PYTHONPATH.
    in_site = {"site-packages", "dist-packages"}.intersection(Path(file).parts)
    return bool(in_site) or Path(file).is_relative_to(sysconfig.get_path("stdlib"))


def _unwrap_definition(obj: object) -> object:
    """Return the function or class inside any decorators and partials."""
    obj = inspect.unwrap(obj)  # type: ignore[arg-type]
    return _unwrap_definition(obj.func) if isinstance(obj, functools.partial) else obj


def get_defining_packages(roots: Iterable[object]) -> set[str]:
    """Return the packages that define `roots`. They count as user code even if installed."""
    modules = (getattr(_unwrap_definition(root), "__module__", None) for root in roots)
    return {str(module).partition(".")[0] for module in modules} - sys.stdlib_module_names


def is_user_module(module: object, packages: set[str]) -> bool:
    """Return whether the module named `module` is user code rather than a library."""
    if not isinstance(module, str | None):  # For example, the type of Cython functions.
        return False
    package_name = (module or "__main__").partition(".")[0]
    if package_name in _PGPU_PACKAGES:
        return False
    if package_name in packages or package_name == "__main__" or package_name not in sys.modules:
        return package_name not in sys.stdlib_module_names
    namespace = getattr(sys.modules[package_name], "__dict__", {})
    file = namespace.get("__file__") or next(iter(namespace.get("__path__", ())), None)
    return not _is_installed(file) if file else package_name not in sys.stdlib_module_names


def _get_library_name(module: str | None) -> str:
    """Return the name that qualifies a library object, or "" for pgpu, whose code may move."""
    return "" if str(module).partition(".")[0] in _PGPU_PACKAGES else str(module)


def _iter_instructions(code: types.CodeType) -> Iterator[dis.Instruction]:
    """Yield the instructions of `code`, including those of its nested functions."""
    for instruction in dis.get_instructions(code):
        if instruction.opname != "EXTENDED_ARG":
            yield instruction
        if isinstance(instruction.argval, types.CodeType):
            yield from _iter_instructions(instruction.argval)


def find_dynamic_globals(function: types.FunctionType) -> dict[str, object]:
    """Return the functions and classes that `function` may look up dynamically, by `globals()`."""
    steps = [(step.opname, step.argval) for step in _iter_instructions(function.__code__)]
    used = {name for operation, name in steps if operation == "LOAD_GLOBAL"}
    by_module = "__name__" in used and ("LOAD_ATTR", "modules") in steps
    if not (by_module or used & {"globals", "eval"}):
        return {}
    return {
        name: member
        for name, member in sorted(function.__globals__.items())
        if not name.strip("_").isdigit()  # IPython keeps each cell's result as _1, _2, and _.
        and name.strip("_")
        and isinstance(
            _unwrap_definition(member) if callable(member) else None, types.FunctionType | type
        )
    }


def _is_user_defined(member: object) -> bool:
    """Return whether a dunder `member` is the user's code rather than generated by `dataclass`."""
    member = inspect.unwrap(member)  # type: ignore[arg-type]
    if isinstance(member, types.FunctionType):
        return not member.__code__.co_qualname.startswith("__create_fn__")
    return isinstance(member, property)


def _get_field_defaults(cls: type) -> dict[str, object]:
    fields = dataclasses.fields(cls) if dataclasses.is_dataclass(cls) else ()
    return {field.name: (field.default, field.default_factory) for field in fields}


def _is_in_label(field: "dataclasses.Field[object]") -> bool:
    """Return whether a model's label always includes `field`, making its default irrelevant."""
    return field.init and not any(getattr(m, "added_later", False) for m in field.metadata.values())


class _Digester:
    def __init__(self, root: object) -> None:
        self._models, self._packages = getattr(root, "__mro__", ()), get_defining_packages([root])
        # Keyed by id. Each entry references its object, so that the id cannot be reused.
        self._digests: dict[int, tuple[object, str]] = {}

    def compute_digest(self, obj: object) -> str:
        if type(obj) in _ATOMIC_TYPES:
            return repr(obj)
        if id(obj) in GLOBAL_GENERATORS:
            return GLOBAL_GENERATORS[id(obj)]
        if id(obj) not in self._digests:
            # This placeholder terminates cycles, such as a recursive function.
            self._digests[id(obj)] = obj, f"again {getattr(obj, '__name__', '')}"
            text = "\0".join(map(self.compute_digest, self._get_parts(obj)))
            digest = hashlib.blake2b(text.encode(errors="replace"), digest_size=8)
            self._digests[id(obj)] = obj, digest.hexdigest()
        return self._digests[id(obj)][1]

    def _is_user_module(self, module: str | None) -> bool:
        return is_user_module(module, self._packages)

    def _get_parts(self, obj: object) -> Iterable[object]:
        match obj:
            case types.FunctionType():
                return self._get_function_parts(obj)
            case types.CodeType():
                # `argval` omits some constants, such as a call's keyword names.
                steps = [
                    (
                        s.opname,
                        obj.co_consts[s.arg or 0] if s.opcode in dis.hasconst else s.argval,
                    )
                    for s in dis.get_instructions(obj)
                ]
                return [steps, obj.co_varnames[: obj.co_argcount], obj.co_exceptiontable]
            case type():
                return self._get_class_parts(obj)
            case types.ModuleType():
                return self._get_module_parts(obj, {name for name in vars(obj) if name[:2] != "__"})
            case np.ndarray() if not obj.dtype.hasobject:
                return [str(obj.dtype), obj.shape, hashlib.blake2b(obj.tobytes()).digest()]
            case np.ufunc():  # `np.frompyfunc` does not expose the function that it wraps.
                return [obj.__name__, *filter(inspect.isfunction, gc.get_referents(obj))]
            case tuple() | list():
                return [type(obj), getattr(obj, "__dict__", None), *obj]
            case dict() | types.MappingProxyType():
                extras = getattr(obj, "__dict__", None), getattr(obj, "default_factory", None)
                return [type(obj), *extras, *obj.items()]
            case set() | frozenset():
                # Within a cycle, digests depend on the traversal order, so that must be fixed.
                named = sorted(
                    obj, key=lambda m: str(getattr(m, "__name__", getattr(m, "name", "")))
                )
                return sorted(map(self.compute_digest, named))
            case property():
                return [obj.fget, obj.fset]
            case functools.cached_property():
                return [obj.func]
            case functools.partial():
                return [type(obj), obj.func, obj.args, obj.keywords]
            case types.MethodType():
                return [obj.__func__, obj.__self__]
        return self._get_instance_parts(obj)

    def _get_instance_parts(self, obj: object) -> list[object]:
        cls = type(obj)
        is_user_class = self._is_user_module(cls.__module__)
        try:
            if not is_user_class and hasattr(
                obj, "__wrapped__"
            ):  # For example, numba.njit or functools.cache.
                return [cls, obj.__wrapped__, getattr(obj, "targetoptions", None)]
            reduced = obj.__reduce_ex__(4)
        except Exception:  # A lock or an open file has no comparable state.
            return [cls]
        if isinstance(reduced, str):
            return [cls, getattr(obj, "__module__", None), reduced]
        parts = [list(part) if isinstance(part, Iterator) else part for part in reduced]
        if len(parts) > 2 and isinstance(state := parts[2], dict):
            # Exclude cached attributes, which a NetworkX graph gains whenever it is read.
            parts[2] = {
                name: member
                for name, member in state.items()
                if name not in _IGNORED_ATTRIBUTES
                and (
                    is_user_class
                    or type(getattr(cls, str(name), None)) is not functools.cached_property
                )
            }
        return parts

    def _get_function_parts(self, function: types.FunctionType) -> Iterator[object]:
        closure_values = []
        for cell in function.__closure__ or ():
            with contextlib.suppress(ValueError):  # The cell is still empty.
                closure_values.append(cell.cell_contents)
        if not self._is_user_module(module_name := function.__globals__.get("__name__")):
            yield from (_get_library_name(module_name), function.__qualname__)
            # A library's decorator may wrap one user function, and `singledispatch` several.
            yield from (
                f
                for f in closure_values
                if inspect.isfunction(f) and self._is_user_module(f.__module__)
            )
            yield from map(vars(function).get, ("__wrapped__", "registry"))
            return
        yield from (function.__code__, function.__defaults__, function.__kwdefaults__)
        yield from (*closure_values, vars(function), find_dynamic_globals(function))
        steps = list(_iter_instructions(function.__code__))
        names = {step.argval for step in steps if isinstance(step.argval, str)}
        for index, step in enumerate(steps):
            if step.opname in ("LOAD_GLOBAL", "LOAD_NAME"):
                referenced = function.__globals__.get(step.argval)
                # A module used as a value, rather than for one attribute, is hashed entirely.
                is_used_as_value = not steps[index + 1].opname.endswith(("_ATTR", "_METHOD"))
            elif step.opname == "IMPORT_NAME":
                level, members = steps[index - 2].argval, steps[index - 1].argval
                package = function.__globals__.get("__package__")
                referenced = self._import_user_module(
                    "." * level + step.argval, package, members or ()
                )
                is_used_as_value = bool(names & {"getattr", "vars"})
            else:
                continue
            if (
                isinstance(referenced, types.ModuleType)
                and not is_used_as_value
                and "__dict__" not in names
            ):
                yield list(self._get_module_parts(referenced, names))
            else:
                yield self._attach_model_defaults(referenced)

    def _attach_model_defaults(self, obj: object) -> object:
        """Add the defaults of a model class, since code that references it may instantiate it."""
        is_model = isinstance(obj, type) and obj in self._models
        return (obj, _get_field_defaults(obj)) if is_model else obj  # type: ignore[arg-type]

    def _import_user_module(
        self, name: str, package: str | None, members: tuple[str, ...]
    ) -> types.ModuleType | None:
        """Import and return the module `name` if it is user code, or return None."""
        with contextlib.suppress(ImportError, ValueError):
            name = importlib.util.resolve_name(name, package)
            package_name = name.partition(".")[0]
            spec = None if package_name in sys.modules else importlib.util.find_spec(package_name)
            if self._is_user_module(package_name) and (
                package_name in self._packages or not _is_installed((spec and spec.origin) or "")
            ):
                __import__(name, fromlist=members)  # `members` may include submodules.
                return sys.modules[name]
        return None

    def _get_module_parts(self, module: types.ModuleType, names: set[str]) -> Iterator[object]:
        """Yield the members of a user `module` that are in `names`, or a library's name."""
        if not self._is_user_module(module.__name__):
            yield module.__name__
            return
        for name in sorted(names.intersection(vars(module))):
            member = vars(module)[name]
            if isinstance(member, types.ModuleType):
                member = list(self._get_module_parts(member, names - {name}))
            yield name, self._attach_model_defaults(member)

    def _get_class_parts(self, cls: type) -> Iterator[object]:
        yield cls.__name__
        # A class from `type(...)` or `make_dataclass` claims a standard module that lacks it.
        module_name = cls.__module__
        is_dynamic = module_name in ("abc", "types") and not hasattr(
            sys.modules[module_name], cls.__name__
        )
        if not (is_dynamic or self._is_user_module(module_name)):
            yield _get_library_name(module_name)
            return
        yield from (type(cls), cls.__bases__)
        if type(cls).__name__ == "JitClassType":  # The code is in its base; it holds addresses.
            yield str(vars(cls)["class_type"].struct)
            return
        defaults = _get_field_defaults(cls)
        for field in dataclasses.fields(cls) if defaults else ():
            yield from (field.name, str(getattr(field.type, "__name__", field.type)))
            if not (cls in self._models and _is_in_label(field)):
                yield defaults[field.name]
        for name, member in sorted(vars(cls).items()):
            if name not in {*_IGNORED_ATTRIBUTES, *defaults} and (
                name[:2] != "__" or _is_user_defined(member)
            ):
                yield name, member


def compute_fingerprint(code: object) -> str:
    """Return 16 hexadecimal digits for `code`, a model class or a measure function."""
    try:
        digest = _Digester(code).compute_digest(code)
    except RecursionError:
        problem = "references objects that are nested too deeply to fingerprint"
        advice = "create them inside the function, or store them in arrays"
        raise PgpuError(f"your code {problem}: {advice}") from None
    return _ORIGINAL_FINGERPRINTS.get(digest, digest)


@contextlib.contextmanager
def preserve_fingerprints(code: Iterable[object]) -> Iterator[None]:
    """Keep the fingerprints of `code` if the block mutates its state, such as a cache."""
    # If this is a background thread, a notebook user could be editing the code concurrently.
    in_main = threading.current_thread() is threading.main_thread()
    before = [(obj, compute_fingerprint(obj)) for obj in code if in_main]
    try:
        yield
    finally:
        for obj, digest in before:
            with contextlib.suppress(RecursionError):  # Do not fail a run that has its results.
                _ORIGINAL_FINGERPRINTS[_Digester(obj).compute_digest(obj)] = digest
