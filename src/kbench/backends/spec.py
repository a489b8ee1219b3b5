"""The description of a backend, which can be used without importing its code."""

from dataclasses import dataclass

from kbench.utils.plugins import PluginSpec

NO_SPARSE_SUPPORT = "the data is sparse, and the backend's file does not declare sparse: true"


@dataclass(frozen=True)
class BackendSpec(PluginSpec):
    """A backend's name, and the contents of conf/backend/NAME.yaml.

    The target is a function or a scikit-learn-style estimator class.

    Attributes:
        lloyd: Whether it claims to return the exact result of Lloyd's algorithm.
        anytime: Whether it uses `Task.time_budget`, and so gets one start for each budget.
        sparse: Whether it takes X as a SciPy CSR matrix.
        distances: The objectives that it optimizes.
        ignores: The settings that it does not support.
        extra: The extra of kbench that installs its dependencies.
        acceleration_module: A module of faster distance kernels for `kbench.KMeans`, from the
            key `lends`. Sweeps never use it.
        show_bounding_boxes: Whether scatter plots show each cluster's bounding box, from the key
            `boxes`.
        python: The interpreter that it runs in, or that the environment of `requirements` is for.
        requirements: What is installed, with NumPy, in the cached environment that it runs in.
        command: A program and its arguments, with placeholders. `target` is then their text.
        file_format: The format of the files of `command`, from the key `format`.
    """

    kind = "backend"

    lloyd: bool = False
    ignores: tuple[str, ...] = ()
    extra: str | None = None
    acceleration_module: str | None = None
    show_bounding_boxes: bool = False
    anytime: bool = False
    sparse: bool = False
    distances: tuple[str, ...] = ("euclidean",)
    python: str | None = None
    requirements: tuple[str, ...] | None = None
    command: tuple[str, ...] = ()
    file_format: str = "csv"

    @property
    def module_names(self) -> tuple[str, ...]:
        return () if self.command else super().module_names

    @property
    def runs_elsewhere(self) -> bool:
        """Whether it is a program, or runs in another environment than kbench's."""
        return bool(self.command or self.python) or self.requirements is not None
