"""Expands a glob in `dataset.path`, and pairs each file with its labels file."""

import glob
import os
import re
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from kbench.datasets.download import is_url
from kbench.datasets.readers.options import FileOptions
from kbench.errors import InputError

_WILDCARD_PATTERN = re.compile(r"(\*\*/|\*+|\?|\[[^/\]]+\])")
# A character class needs no check, because `glob` has matched the path.
_REGEX_BY_WILDCARD_PREFIX = {"**/": "((?:.*/)?)", "*": "([^/]*)", "?": "(.)", "[": "(.)"}


@dataclass(frozen=True)
class FileMatch:
    """A file that matches a glob, with its dataset's name and its value of `dataset.label`."""

    name: str
    path: str
    label: object


def is_glob(path: object) -> bool:
    """Return whether `path` has a wildcard, and is neither a URL nor an existing file's name."""
    if not isinstance(path, str) or is_url(path) or not _WILDCARD_PATTERN.search(path):
        return False
    return not os.path.exists(os.path.expanduser(path))


def expand_glob(path_pattern: str, label: object) -> list[FileMatch]:
    """Return the files that match `path_pattern`, in the order of their paths.

    If `label` is a glob too, each of its wildcards stands for the text that the wildcard at the
    same position in `path_pattern` matched.
    """
    label_paths = _list_matches(str(label)) if is_glob(label) else []
    paths = sorted(set(_list_matches(path_pattern)) - set(label_paths))
    if not paths:
        raise InputError(f"dataset.path={path_pattern} matches no file in {Path.cwd()}.")
    matches = []
    for name, path in zip(_get_unique_names(paths), paths, strict=True):
        file_label = _find_label_path(path, path_pattern, str(label)) if label_paths else label
        matches.append(FileMatch(name, path, file_label))
    return matches


def _list_matches(pattern: str) -> list[str]:
    return glob.glob(_normalize_pattern(pattern), recursive=True)


def _normalize_pattern(pattern: str) -> str:
    return re.sub("/+", "/", os.path.expanduser(pattern))


def _get_unique_names(paths: list[str]) -> list[str]:
    """Return the files' stems, or their paths below the common directory if a stem repeats."""
    stems = [FileOptions(path=path).uncompressed_path.stem for path in paths]
    if max(Counter(stems).values()) == 1:
        return stems
    common_directory = os.path.commonpath(paths) or "."
    return [os.path.relpath(path, common_directory) for path in paths]


def _find_label_path(path: str, path_pattern: str, label_pattern: str) -> str:
    # The literal parts are at the even indices, and the wildcards at the odd ones.
    path_parts = _WILDCARD_PATTERN.split(_normalize_pattern(path_pattern))
    label_parts = _WILDCARD_PATTERN.split(_normalize_pattern(label_pattern))
    regex_parts = [re.escape(part) for part in path_parts]
    regex_parts[1::2] = map(_convert_wildcard_to_regex, path_parts[1::2])
    match = re.fullmatch("".join(regex_parts), path, re.DOTALL)
    if match is None or len(label_parts) != len(path_parts):
        raise InputError(
            f"dataset.label={label_pattern} needs the same wildcards as dataset.path="
            f"{path_pattern}, so that each data file has one labels file."
        )
    label_parts[1::2] = match.groups()
    label_path = "".join(label_parts)
    if not os.path.isfile(label_path):
        raise InputError(f"dataset.label={label_pattern}: {path} has no labels file {label_path}.")
    return label_path


def _convert_wildcard_to_regex(wildcard: str) -> str:
    return _REGEX_BY_WILDCARD_PREFIX.get(wildcard) or _REGEX_BY_WILDCARD_PREFIX[wildcard[0]]
