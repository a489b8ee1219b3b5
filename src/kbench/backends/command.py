"""The `command` of a backend: its placeholders, and the files that it runs."""

import re
import shutil
from collections.abc import Mapping
from os.path import isfile
from pathlib import Path

from kbench.backends.spec import BackendSpec
from kbench.errors import InputError
from kbench.utils.formatting import format_suggestion

_FILE_PLACEHOLDERS = ("data", "centers", "output")
_TASK_PLACEHOLDERS = ("k", "max_iter", "tol", "seed", "threads", "time_budget", "distance")
# `{{name}}` stands for the text `{name}`. Other braces, as in an inline script, are text too.
_PLACEHOLDER_PATTERN = re.compile(r"\{(\{[A-Za-z_][\w-]*\})\}|\{([A-Za-z_][\w-]*)\}")


def find_placeholders(backend: BackendSpec) -> set[str]:
    matches = _PLACEHOLDER_PATTERN.findall(" ".join(backend.command))
    return {name for _, name in matches if name}


def check_placeholders(backend: BackendSpec) -> None:
    """Raise `InputError` for an unknown placeholder, an unused option, or a missing {output}."""
    used_names = find_placeholders(backend)
    reserved_names = (*_FILE_PLACEHOLDERS, *_TASK_PLACEHOLDERS)
    known_names = [*reserved_names, *backend.options]
    for name in backend.options:
        setting = f"backend.{backend.name}.{name}"
        if name in reserved_names:
            raise InputError(f"{setting} is set by kbench for each start.")
        if name not in used_names:
            hint = format_suggestion(name, sorted(used_names - set(reserved_names)))
            raise InputError(f"{setting} is not an option: command has no {{{name}}}. {hint}")
    for name in sorted(used_names):
        if name not in known_names:
            raise InputError(
                f"backend {backend.name}: {{{name}}} in command is not a placeholder or an "
                f"option. {format_suggestion(name, known_names)}"
            )
    if "output" not in used_names:
        raise InputError(
            f"backend {backend.name}: command has no {{output}}, the file for the final centers."
        )


def format_command(backend: BackendSpec, values: Mapping[str, object]) -> list[str]:
    """Return the arguments, with each placeholder that is an option or in `values` replaced."""
    all_values = {**backend.options, **values}

    def replace_placeholder(match: re.Match[str]) -> str:
        escaped_text, name = match.groups()
        if name not in all_values:
            return escaped_text or match[0]
        value = all_values[name]
        if isinstance(value, bool):
            return str(value).lower()
        return "" if value is None else str(value)

    return [_PLACEHOLDER_PATTERN.sub(replace_placeholder, text) for text in backend.command]


def find_program(name: str, directory: Path, subject: str) -> Path:
    """Return the executable `name`: a path from `directory`, or else a name on PATH.

    Symbolic links are kept, because a virtual environment's interpreter is one.

    Args:
        subject: Begins the message of the `InputError` that is raised if there is none.
    """
    local_path = directory / Path(name).expanduser()
    path = shutil.which(local_path if "/" in name else name)
    if path:
        return Path(path).absolute()
    if local_path.is_dir():
        cause = "is a directory, not a program"
    elif "/" not in name:
        hint = f". For the file in the current directory, write ./{name}"
        cause = "is not on PATH" + (hint if local_path.exists() else "")
    elif local_path.exists():
        cause = "is not executable"
    else:
        cause = "does not exist. A relative path starts from the current directory"
    raise InputError(f"{subject} {name} {cause}.")


def find_command_files(backend: BackendSpec, directory: Path) -> dict[str, Path]:
    """Return the files that the command names, by their names in it, in its order.

    These are the program if it is given by a path, the shared libraries beside a program with a
    relative path, and each argument that is an existing file other than a log.
    """
    program, *arguments = format_command(backend, {})
    names = [program] if "/" in program else []
    if names and not program.startswith(("/", "~")):
        libraries = sorted((directory / program).parent.glob("*.so"))
        names.extend(str(Path(program).with_name(library.name)) for library in libraries)
    for argument in arguments:
        names.append(argument.partition("=")[2] if argument.startswith("-") else argument)
    # Unlike `Path.is_file`, `isfile` accepts text that is too long to be a path.
    paths = {name: directory / name for name in names if not name.endswith(".log")}
    return {name: path for name, path in paths.items() if isfile(path)}
