"""Locates config files in the built-in directory and in the user's."""

from dataclasses import dataclass, field
from importlib import resources
from pathlib import Path
from typing import Any, Self

from kbench.errors import InputError
from kbench.utils.console import print_message
from kbench.utils.formatting import format_suggestion

BUILTIN_CONFIG_DIRECTORY = Path(str(resources.files("kbench.conf")))

InlineFiles = dict[tuple[str, str], dict[str, Any]]


@dataclass(frozen=True)
class ConfigSearchPath:
    """The built-in config directory and `user_directory`.

    A group is a subdirectory of either, such as ``experiment``, ``dataset`` or ``backend``.

    Attributes:
        is_quiet: Whether to print nothing when a user's file replaces a built-in one.
        inline_files: The keys of the plug-ins that were passed to `kbench.run` as objects, by
            group and name. They have precedence over files.
    """

    user_directory: Path
    is_quiet: bool = False
    inline_files: InlineFiles = field(default_factory=dict)
    _reported_paths: set[Path] = field(default_factory=set, compare=False)

    @classmethod
    def from_config_dir(cls, config_dir: str | Path | None = None, is_quiet: bool = False) -> Self:
        """Return the search path for the value of ``--config-dir``. The default is ./conf."""
        if config_dir is not None and not Path(config_dir).is_dir():
            raise InputError(f"--config-dir {config_dir} is not a directory.")
        return cls(Path(config_dir or "conf").resolve(), is_quiet)

    def list_files(self, group: str) -> dict[str, Path]:
        """Return the files of `group` by name, sorted. A user's file has precedence."""
        paths = {}
        for directory in (BUILTIN_CONFIG_DIRECTORY, self.user_directory):
            for path in (directory / group).glob("*.yaml"):
                paths[path.stem] = path
        return dict(sorted(paths.items()))

    def find_file(self, group: str, name: str) -> Path:
        """Return the file of `group` with this name. Raise `InputError` if there is none."""
        paths = self.list_files(group)
        yml_path = self.user_directory / group / f"{name}.yml"
        if yml_path.exists():
            raise InputError(f"{yml_path} is not read: Hydra requires the name to end in .yaml.")
        if name not in paths:
            raise InputError(f"There is no {group} named {name}. {format_suggestion(name, paths)}")
        self._report_replacement(group, paths[name])
        return paths[name]

    def _report_replacement(self, group: str, path: Path) -> None:
        """Print once that `path` is used, if it differs from a built-in file of its name."""
        builtin_path = BUILTIN_CONFIG_DIRECTORY / group / path.name
        if self.is_quiet or path in self._reported_paths or not builtin_path.exists():
            return
        self._reported_paths.add(path)
        if path.read_bytes() != builtin_path.read_bytes():
            print_message(f"Using {path} instead of the built-in {group} {path.stem}.")
