"""Serializes a function or class that has no importable name, such as one of a notebook cell."""

import dis
import inspect
import io
import re
import sys
from contextlib import ExitStack
from types import CodeType, ModuleType
from typing import Any

import cloudpickle

from kbench.utils.hashing import compute_hash
from kbench.utils.plugins import PickledTarget

# cloudpickle gives each class that it serializes by value a random identifier.
_CLASS_IDENTIFIER_PATTERN = re.compile("[0-9a-f]{32}")
# A code object's file name and line numbers differ between sessions, and change no result.
_CODE_ATTRIBUTES = (
    "co_code",
    "co_consts",
    "co_names",
    "co_varnames",
    "co_freevars",
    "co_cellvars",
    "co_argcount",
    "co_kwonlyargcount",
    "co_exceptiontable",
)


def pickle_target(target: object) -> PickledTarget:
    """Serialize `target` with the global variables and the functions that it refers to."""
    module_names: set[str] = set()
    module = sys.modules.get(getattr(target, "__module__", ""))
    with ExitStack() as stack:
        if module and module.__name__ != "__main__" and not _is_importable(module):
            cloudpickle.register_pickle_by_value(module)
            stack.callback(cloudpickle.unregister_pickle_by_value, module)
        code_hash = _hash_object(target, module_names)
        payload = cloudpickle.dumps(target)
    module_names.discard("__main__")
    return PickledTarget(payload, code_hash, tuple(sorted(module_names)))


def _is_importable(module: ModuleType) -> bool:
    """Return whether a new process finds `module` by name, unlike one loaded from a file's path."""
    top_level_name = module.__name__.partition(".")[0]
    return any(finder.find_spec(top_level_name, None) for finder in sys.meta_path)


def _hash_object(value: object, module_names: set[str]) -> str:
    buffer = io.BytesIO()
    _CanonicalPickler(buffer, module_names).dump(value)
    return compute_hash(buffer.getvalue())


class _CanonicalPickler(cloudpickle.Pickler):  # type: ignore[misc]
    """Writes the same bytes for the same definitions in every session. They cannot be loaded.

    Args:
        module_names: Receives the modules that the object refers to or imports.
    """

    def __init__(self, file: io.BytesIO, module_names: set[str]) -> None:
        super().__init__(file)
        self._module_names = module_names

    def persistent_id(self, value: object) -> object:
        """Return a substitute for a `value` whose pickle depends on the session, or else None."""
        if type(value) is str:  # Otherwise the bytes would depend on which strings are interned.
            return bytearray(value.encode(errors="surrogatepass"))
        if type(value) in (set, frozenset):  # The order of iteration depends on the hash seed.
            items: Any = value
            if all(isinstance(item, str | int | float) for item in items):
                return ["set", sorted(map(repr, items))]
        if isinstance(value, CodeType):
            self._module_names.update(_list_imported_names(value))
            return [getattr(value, name) for name in _CODE_ATTRIBUTES]
        if isinstance(value, ModuleType):
            self._module_names.add(value.__name__)
        elif inspect.isroutine(value) or inspect.isclass(value):
            self._module_names.add(getattr(value, "__module__", None) or "__main__")
        return None

    def reducer_override(self, value: object) -> Any:
        reduction = super().reducer_override(value)
        if reduction is NotImplemented or not inspect.isclass(value):
            return reduction
        constructor, arguments, *remainder = reduction
        stable_arguments = tuple(item for item in arguments if not _is_class_identifier(item))
        return constructor, stable_arguments, *remainder


def _is_class_identifier(value: object) -> bool:
    return isinstance(value, str) and bool(_CLASS_IDENTIFIER_PATTERN.fullmatch(value))


def _list_imported_names(code: CodeType) -> list[str]:
    """Return the absolute name of everything that `code` imports, whether a module or not."""
    names = []
    module_name = ""
    for instruction in dis.get_instructions(code):
        if instruction.opname == "IMPORT_NAME":
            module_name = instruction.argval
            names.append(module_name)
        elif instruction.opname == "IMPORT_FROM":
            names.append(f"{module_name}.{instruction.argval}")
    return [name for name in names if name and not name.startswith(".")]
