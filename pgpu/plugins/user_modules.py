"""Distinguish user code from *libraries*: pgpu, the standard library and installed packages."""

import contextlib
import dis
import functools
import importlib.util
import inspect
import random
import re
import sys
import sysconfig
import types
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np

PGPU_PACKAGES = ("pgpu", "pgpu_kernels", "pgpu_cli")
# The import paths of the generators behind `random.choice` and `np.random.rand`, by id.
# Their state differs between processes, and is not part of user code.
GLOBAL_GENERATORS = {
    id(random.random.__self__): "random:random.__self__",  # type: ignore[attr-defined]
    id(np.random.rand.__self__): "numpy.random:rand.__self__",  # type: ignore[attr-defined]
}


def _unwrap_definition(obj: object) -> object:
    """Return the function or class inside any decorators and partials."""
    obj = inspect.unwrap(obj)  # type: ignore[arg-type]
    return _unwrap_definition(obj.func) if isinstance(obj, functools.partial) else obj


def get_defining_packages(roots: Iterable[object]) -> set[str]:
    """Return the packages that define `roots`. They count as user code even if installed."""
    modules = (getattr(_unwrap_definition(root), "__module__", None) for root in roots)
    return {str(module).partition(".")[0] for module in modules} - sys.stdlib_module_names


@functools.cache
def _is_installed(file: str) -> bool:
    # Match the directory name, since a cluster's environment modules put libraries on PYTHONPATH.
    in_site = {"site-packages", "dist-packages"}.intersection(Path(file).parts)
    return bool(in_site) or Path(file).is_relative_to(sysconfig.get_path("stdlib"))


def is_user_module(module: object, packages: set[str]) -> bool:
    """Return whether the module named `module` is user code rather than a library."""
    if not isinstance(module, str | None):  # For example, the type of Cython functions.
        return False
    package_name = (module or "__main__").partition(".")[0]
    if package_name in PGPU_PACKAGES:
        return False
    if package_name in packages or package_name == "__main__" or package_name not in sys.modules:
        return package_name not in sys.stdlib_module_names
    namespace = getattr(sys.modules[package_name], "__dict__", {})
    file = namespace.get("__file__") or next(iter(namespace.get("__path__", ())), None)
    return not _is_installed(file) if file else package_name not in sys.stdlib_module_names


def iter_instructions(code: types.CodeType) -> Iterator[dis.Instruction]:
    """Yield the instructions of `code`, including those of its nested functions."""
    for instruction in dis.get_instructions(code):
        if instruction.opname != "EXTENDED_ARG":
            yield instruction
        if isinstance(instruction.argval, types.CodeType):
            yield from iter_instructions(instruction.argval)


def _is_importable_user_package(name: str, packages: set[str]) -> bool:
    """Return whether the top-level package `name` is user code, without importing it."""
    if name in sys.modules or name in packages:
        return is_user_module(name, packages)
    if not (is_user_module(name, packages) and (spec := importlib.util.find_spec(name))):
        return False
    return not _is_installed(spec.origin or next(iter(spec.submodule_search_locations or ()), ""))


def load_local_imports(function: types.FunctionType, packages: set[str]) -> list[types.ModuleType]:
    """Import and return the user modules that the `import` statements in `function` name."""
    steps, modules = list(iter_instructions(function.__code__)), list[types.ModuleType]()
    for index, step in enumerate(steps):
        if step.opname != "IMPORT_NAME":
            continue
        level, members = steps[index - 2].argval, steps[index - 1].argval
        # If the function reaches a failing import, the run reports it with its traceback.
        with contextlib.suppress(Exception):
            package = function.__globals__.get("__package__")
            name = importlib.util.resolve_name("." * level + step.argval, package)
            if _is_importable_user_package(name.partition(".")[0], packages):
                # Without `members`, the statement binds the top-level package.
                modules += dict.fromkeys([__import__(name, fromlist=members), sys.modules[name]])
    return modules


def find_dynamic_globals(function: types.FunctionType) -> dict[str, object]:
    """Return the globals that `function` may look up by `globals()`, `eval` or pandas' `@name`."""
    steps = [(step.opname, step.argval) for step in iter_instructions(function.__code__)]
    used = {name for operation, name in steps if operation == "LOAD_GLOBAL"}
    by_module = "__name__" in used and ("LOAD_ATTR", "modules") in steps
    is_dynamic = by_module or bool(used & {"globals", "eval"})
    text = " ".join(v for name, v in steps if name == "LOAD_CONST" and isinstance(v, str))
    named = set(re.findall(r"\w+" if is_dynamic else r"@(\w+)", text))
    kinds = types.FunctionType, type
    return {
        name: member
        for name, member in sorted(function.__globals__.items())
        if re.search(r"[^\d_]", name)  # IPython keeps each cell's result as _1, _2, and _.
        and (
            name in named
            or (is_dynamic and isinstance(callable(member) and _unwrap_definition(member), kinds))
        )
    }
