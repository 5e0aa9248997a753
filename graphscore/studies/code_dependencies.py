"""Describes the code and the values that a user's function or class depends on."""

import ast
import dis
import functools
import hashlib
import importlib.util
import inspect
import site
import sys
import sysconfig
import textwrap
from collections import deque
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from types import CodeType, FunctionType, MappingProxyType, MethodType, ModuleType, SimpleNamespace
from typing import Any

from dask.tokenize import tokenize

from graphscore.grid.bytecode import iter_imports, iter_instructions

_LIBRARY_DIRECTORIES = [sysconfig.get_path("stdlib"), site.getusersitepackages()]
_LIBRARY_DIRECTORIES += site.getsitepackages()
_MUTATING_METHODS = {"append", "appendleft", "extend", "insert", "add", "update", "setdefault"}
# The state of these packages' objects, such as locks and queues, is no input of a method.
_CONCURRENCY_PACKAGES = {"threading", "queue", "multiprocessing", "concurrent", "asyncio"}
_MAX_ATTRIBUTE_DEPTH = 3
# What `abc` and pydantic derive from the rest of a class.
_DERIVED_ATTRIBUTES = {"_abc_impl", "model_config", "model_post_init"}
_SCALAR_TYPES = (type(None), type(...), bool, int, float, complex, str, bytes)


def describe_dependencies(root: object, *values: object) -> list[str]:
    """List what `root`, a callable or a class, can reach in the user's code, and `values` too.

    That is the bytecode of its helpers and of its own and inherited methods, and the values of
    the variables that they read. A library counts by name only, unless `root` belongs to it. A
    variable that this code modifies, such as a cache or a counter, is left out. The list is empty
    for a function that depends on nothing but its own text and libraries.
    """
    module_name = getattr(getattr(root, "func", root), "__module__", None) or ""
    walker = _DependencyWalker(module_name.partition(".")[0])
    descriptions = [walker.describe_value(value) for value in (root, *values)]
    dependencies = walker.list_descriptions()
    is_self_contained = isinstance(root, FunctionType) and len(dependencies) == 1
    return [] if is_self_contained else descriptions + dependencies


class _DependencyWalker:
    def __init__(self, own_package: str) -> None:
        self._own_package = own_package
        self._definitions: list[str] = []
        self._visited: dict[int, tuple[int, object]] = {}  # the object keeps its id unique
        self._variables: list[tuple[tuple[int, str], object]] = []
        self._modified_variables: set[tuple[int, str]] = set()
        self._modified_ids: set[int] = set()
        self._attribute_depth = 0

    def list_descriptions(self) -> list[str]:
        """Describe the variables that were found, which may find more, and return everything."""
        described = []
        while self._variables:
            variable, value = self._variables.pop(0)
            if not self._is_modified(variable, value):
                described.append((variable, value, self.describe_value(value)))
        return self._definitions + [
            f"{variable[1]}={description}"
            for variable, value, description in described
            if not self._is_modified(variable, value)
        ]

    def describe_value(self, value: Any) -> str:
        """Return a description that is equal in all processes, and record the code in `value`."""
        if isinstance(value, _SCALAR_TYPES):
            return repr(value)
        if id(value) in self._visited:
            return f"#{self._visited[id(value)][0]}"
        if isinstance(value, tuple):  # interning decides whether equal tuples are one object
            return f"({','.join(map(self.describe_value, value))})"
        if isinstance(value, set | frozenset):
            return f"{{{','.join(sorted(map(self.describe_value, value)))}}}"
        self._visited[id(value)] = len(self._visited), value
        return self._describe_object(value)

    def _describe_object(self, value: Any) -> str:
        if isinstance(value, ModuleType):
            return value.__name__
        if isinstance(value, FunctionType | type) and self._is_user_code(value):
            if isinstance(value, type):
                self._add_class(value)
            else:
                self._add_function(value)
            return value.__qualname__
        if (parts := self._get_parts(value)) is not None:
            return self.describe_value((type(value).__name__, *parts))
        if isinstance(value, FunctionType | type):
            return f"{value.__module__}.{value.__qualname__}"
        try:
            return tokenize(value, ensure_deterministic=True)
        except Exception:  # an object that cannot be pickled, such as one that holds a lock
            return type(value).__qualname__ + self._describe_attributes(value)

    def _describe_attributes(self, value: Any) -> str:
        """Describe the state of a library's object, up to `_MAX_ATTRIBUTE_DEPTH`."""
        package = type(value).__module__.partition(".")[0]
        if package in _CONCURRENCY_PACKAGES or self._attribute_depth >= _MAX_ATTRIBUTE_DEPTH:
            return ""
        self._attribute_depth += 1
        description = self.describe_value(_list_attributes(value))
        self._attribute_depth -= 1
        return description

    def _get_parts(self, value: Any) -> tuple[object, ...] | None:
        """Return what a container, a wrapper or an instance of the user's class holds."""
        match value:
            case list() | deque():
                return tuple(value)
            case dict() | MappingProxyType():
                return tuple(value.items())
            case SimpleNamespace():
                return _list_attributes(value)
            case functools.partial() | functools.partialmethod():
                return value.func, value.args, value.keywords
            case functools.cached_property():
                return (value.func,)
            case property():
                return (value.fget,)
            case MethodType():
                return value.__func__, value.__self__
        if isinstance(value, type):
            return None
        if self._is_user_code(type(value)):
            return type(value), *_list_attributes(value)
        # Decorators, `staticmethod`, `classmethod` and numba's dispatchers have this attribute.
        wrapped = getattr(value, "__wrapped__", None) if callable(value) else None
        wrapped = value.__func__ if isinstance(value, classmethod) else wrapped
        return None if wrapped is None else (wrapped,)

    def _add_class(self, cls: type) -> None:
        members = {
            name: value
            for name, value in vars(cls).items()
            if name not in _DERIVED_ATTRIBUTES
            and (not name.startswith("__") or isinstance(value, FunctionType))
            and not name.startswith("__annotate")
            and not inspect.ismemberdescriptor(value)
        }
        private = getattr(cls, "__private_attributes__", {})
        members |= {name: (item.default, item.default_factory) for name, item in private.items()}
        self._definitions.append(f"{cls.__qualname__}{self.describe_value(cls.__bases__)}")
        self._variables.extend(((id(cls), name), value) for name, value in members.items())

    def _add_function(self, function: FunctionType) -> None:
        code, namespace = function.__code__, function.__globals__
        defaults = function.__defaults__, tuple((function.__kwdefaults__ or {}).items())
        self._definitions.append(self._describe_code(code) + self.describe_value(defaults))
        instructions = list(iter_instructions(code))
        names = dict.fromkeys(item.argval for item in instructions if item.opcode in dis.hasname)
        global_names = [item.argval for item in instructions if item.opname == "LOAD_GLOBAL"]
        variables = {(id(namespace), n): namespace[n] for n in global_names if n in namespace}
        for name, cell in zip(code.co_freevars, function.__closure__ or (), strict=True):
            with suppress(ValueError):  # the variable is not assigned yet
                variables[id(cell), name] = cell.cell_contents
        assigned, indexed, extended = _find_modified_names(function)
        for variable, value in variables.items():
            if variable[1] in assigned:
                self._modified_variables.add(variable)
            # Methods of those names on other types, such as `DataFrame.add`, return a new object.
            if (variable[1] in indexed and isinstance(value, Collection)) or (
                variable[1] in extended and isinstance(value, list | dict | set | deque)
            ):
                self._modified_ids.add(id(value))
            self._add_variable(variable, value, names, set())
        for module in self._import_local_modules(function):
            self._add_variable((0, module.__name__), module, names, set())

    def _add_variable(
        self, variable: tuple[int, str], value: object, names: Mapping[str, None], seen: set[int]
    ) -> None:
        """Record a variable, or for a module of the user's, its attributes among `names`."""
        if not isinstance(value, ModuleType):
            is_library_code = isinstance(value, FunctionType | type) and not (
                self._is_user_code(value) or hasattr(value, "__wrapped__")
            )
            if not is_library_code or variable[1] != getattr(value, "__name__", None):
                self._variables.append((variable, value))
        elif id(value) not in seen and self._is_user_module(value.__name__, _get_file(value)):
            seen.add(id(value))
            for name in filter(vars(value).__contains__, names):
                self._add_variable((id(vars(value)), name), vars(value)[name], names, seen)

    def _import_local_modules(self, function: FunctionType) -> Iterator[ModuleType]:
        """Import the user's modules that `function` imports in its body."""
        package = function.__globals__.get("__package__")
        for name, from_names in iter_imports(function.__code__, package):
            with suppress(Exception):  # the cell reports the error
                spec = importlib.util.find_spec(name.partition(".")[0])
                if spec and self._is_user_module(name, spec.origin):
                    yield __import__(name, fromlist=from_names or ["__name__"])

    def _describe_code(self, code: CodeType) -> str:
        constants = [
            self._describe_code(value)
            if isinstance(value, CodeType)
            else self.describe_value(value)
            for value in code.co_consts
        ]
        parts = code.co_code, code.co_exceptiontable, code.co_names, code.co_varnames, constants
        return hashlib.sha256(repr(parts).encode()).hexdigest()

    def _is_modified(self, variable: tuple[int, str], value: object) -> bool:
        return variable in self._modified_variables or id(value) in self._modified_ids

    def _is_user_code(self, value: FunctionType | type) -> bool:
        # `functools.wraps` changes the `__module__` of a wrapper, but not its globals.
        namespace = value.__globals__ if isinstance(value, FunctionType) else {}
        name = namespace.get("__name__", value.__module__) or "__main__"
        return self._is_user_module(name, _get_file(sys.modules.get(name)))

    def _is_user_module(self, name: str, file: str | None) -> bool:
        package = name.partition(".")[0]
        if package == "graphscore" or (file is None and package in sys.stdlib_module_names):
            return False
        if package in (self._own_package, "__main__") or file is None:
            return package not in sys.stdlib_module_names
        return file not in ("built-in", "frozen") and not any(
            map(Path(file).is_relative_to, _LIBRARY_DIRECTORIES)
        )


def _get_file(module: ModuleType | None) -> str | None:
    return getattr(module, "__file__", None)


def _list_attributes(value: object) -> tuple[object, ...]:
    """Return the items of the `__dict__` of `value`, and the values of its slots."""
    slots = inspect.getmembers_static(type(value), inspect.ismemberdescriptor)
    slot_values = (getattr(value, name, None) for name, _ in slots if name[:2] != "__")
    return tuple(getattr(value, "__dict__", {}).items()), *slot_values


def _find_modified_names(function: FunctionType) -> tuple[set[str], set[str], set[str]]:
    """Return the outer names that `function` assigns, assigns items of, and adds items to."""
    assigned, indexed, extended = set[str](), set[str](), set[str]()
    try:
        tree = ast.parse(textwrap.dedent(inspect.getsource(function.__code__)))
    except OSError, SyntaxError:
        return assigned, indexed, extended
    for node in ast.walk(tree):
        match node:
            case ast.Global(names) | ast.Nonlocal(names):
                assigned.update(names)
            case ast.Subscript(value=ast.Name(name), ctx=ast.Store()):
                indexed.add(name)
            case ast.Attribute(value=ast.Name(name), attr=method) if method in _MUTATING_METHODS:
                extended.add(name)
    return assigned, indexed, extended
