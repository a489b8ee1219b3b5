"""Opens a text file that may be compressed."""

import bz2
import gzip
import io
import lzma
import tarfile
import zipfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, TextIO

from kbench.errors import InputError

_OPENERS: dict[str, Callable[..., Any]] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
_TAR_SUFFIXES = (".tar", ".tar.gz", ".tar.bz2", ".tar.xz")


@contextmanager
def open_text(path: Path, encoding: str) -> Iterator[TextIO]:
    """Yield a decompressed stream with universal newlines and without a UTF-8 byte-order mark."""
    codec = "utf-8-sig" if encoding.lower() in ("utf-8", "utf8") else encoding
    try:
        with ExitStack() as stack, open_binary(path, stack) as binary_stream:
            yield io.TextIOWrapper(binary_stream, codec)
    except UnicodeError:
        raise InputError(
            f"{path} is not {encoding} text. Set its encoding, such as dataset.encoding=cp1252 "
            "(Excel's CSV) or dataset.encoding=utf-16 (Excel's Unicode text)."
        ) from None


def open_binary(path: Path, stack: ExitStack) -> Any:
    """Return the decompressed bytes as a stream. `stack` closes the archive, if there is one."""
    if path.name.lower().endswith(_TAR_SUFFIXES):
        tar_archive = stack.enter_context(tarfile.open(path))  # noqa: SIM115
        names = [member.name for member in tar_archive if member.isfile()]
        return tar_archive.extractfile(_get_only_member(names))
    if path.suffix.lower() == ".zip":
        zip_archive = stack.enter_context(zipfile.ZipFile(path))
        return zip_archive.open(_get_only_member(zip_archive.namelist()))
    return _OPENERS.get(path.suffix.lower(), open)(path, "rb")


def _get_only_member(names: list[str]) -> str:
    if len(names) != 1:
        raise ValueError(f"the archive must hold exactly one file, but it holds {len(names):,}.")
    return names[0]
