"""The messages between a `SupervisedProcess` and its child. They are pickled.

The child may have another version of Python and of NumPy, so arrays and paths are not pickled in
their own formats, which name private modules of one version.
"""

import copyreg
import io
import pickle
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

_PICKLE_PROTOCOL = 5


@dataclass(frozen=True)
class CallRequest:
    """Asks the child to call a module-level function."""

    function: Callable[..., object]
    arguments: tuple[object, ...]


@dataclass(frozen=True)
class ValueReply:
    """The function's return value, or one value that it yielded."""

    value: object


@dataclass(frozen=True)
class ErrorReply:
    """The exception that the parent raises for a failed call."""

    error: Exception


def serialize_message(message: CallRequest | ValueReply | ErrorReply) -> bytes:
    """Return a pickle that every supported version of Python and NumPy can load."""
    stream = io.BytesIO()
    pickler = pickle.Pickler(stream, _PICKLE_PROTOCOL)
    pickler.dispatch_table = copyreg.dispatch_table | _REDUCERS
    pickler.dump(message)
    return stream.getvalue()


def _reduce_array(array: NDArray[Any]) -> Any:
    if array.dtype.kind in "OV":  # Objects and records have no portable bytes.
        return array.__reduce__()
    return _rebuild_array, (array.tobytes(), array.dtype.str, array.shape)


def _rebuild_array(content: bytes, dtype: str, shape: tuple[int, ...]) -> NDArray[Any]:
    return np.ndarray(shape, dtype, content).copy()


def _reduce_scalar(scalar: np.generic) -> Any:
    return _rebuild_scalar, (np.asarray(scalar),)


def _rebuild_scalar(array: NDArray[Any]) -> Any:
    return array[()]


def _reduce_path(path: Path) -> Any:
    return _rebuild_path, (str(path),)


def _rebuild_path(text: str) -> Path:
    return Path(text)


_SCALAR_TYPES = [np.dtype(code).type for code in "?bhilqBHILQefd"]
_REDUCERS: dict[type, Callable[[Any], Any]] = {
    np.ndarray: _reduce_array,
    type(Path()): _reduce_path,
    **dict.fromkeys(_SCALAR_TYPES, _reduce_scalar),
}
