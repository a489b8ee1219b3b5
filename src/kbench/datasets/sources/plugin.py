"""`dataset=module.function`: the points that a user's function returns."""

import random
from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from importlib import import_module
from typing import Any, ClassVar

import numpy as np
from pydantic import Field

from kbench.core.matrix import is_sparse
from kbench.datasets.base import Dataset, DatasetSource
from kbench.datasets.preprocessing import standardize_columns
from kbench.datasets.subsets import sample_dataset
from kbench.errors import InputError
from kbench.utils.plugins import (
    PluginSpec,
    check_call,
    get_parameters,
    import_target,
    load_function,
    validate_options,
)


@dataclass(frozen=True)
class LoaderSpec(PluginSpec):
    """A function ``(**options)`` that returns ``X`` or ``(X, y)``."""

    kind: ClassVar[str] = "dataset"


class PluginSource(DatasetSource):
    """A loader and its options. Its methods run user code, so a sweep calls them in a child.

    Attributes:
        k: The dataset's `k`, for a loader that has a parameter of this name.
    """

    target: str = Field(pattern=r"^\w+(\.\w+)+$")
    options: dict[str, Any] = Field(default_factory=dict)
    public: bool = False
    k: int | None = None

    def validate_loader(self) -> None:
        """Import the loader. Raise `InputError` if its name, signature or an option is invalid."""
        # Imports pandas now, so that the loader's timeout does not include it.
        import_module("kbench.datasets.sources.loader_result")
        self._bind_loader()

    def load(self) -> Dataset:
        from kbench.datasets.sources.loader_result import convert_loader_result

        # These make a loader that uses the global generators reproducible too.
        random.seed(self.seed)
        np.random.seed(self.seed)
        loader, options = self._bind_loader()
        dataset = sample_dataset(convert_loader_result(loader(**options)), self)
        if self.options.get("scale") is True and "scale" not in options:
            if is_sparse(dataset.X):
                raise InputError("dataset.scale does not apply to sparse data.")
            shift, scale = standardize_columns(dataset.X)
            dataset = replace(dataset, shift=shift, scale=scale)
        return replace(dataset, is_private=not self.public)

    def get_default_name(self) -> str:
        return self.target.rpartition(".")[2]

    def _bind_loader(self) -> tuple[Callable[..., Any], dict[str, Any]]:
        """Return the loader and its keyword arguments."""
        spec = LoaderSpec(self.target, self.target, self.options)
        target = import_target(spec)
        spec = replace(spec, options=self._build_arguments(get_parameters(target)))
        validate_options(spec, target, prefix="dataset.")
        loader, spec = load_function(spec)
        check_call(spec, loader, usage="loader(**options)")
        return loader, spec.options

    def _build_arguments(self, parameter_names: Collection[str]) -> dict[str, Any]:
        """Return the options, with the seed and `k` if the loader has parameters for them."""
        arguments = dict(self.options)
        if "random_state" in arguments and self.seed:
            raise InputError("dataset.seed and dataset.random_state contradict each other.")
        if "scale" not in parameter_names and isinstance(arguments.get("scale"), bool):
            del arguments["scale"]
        for name, value in {"random_state": self.seed, "seed": self.seed, "k": self.k}.items():
            if name in parameter_names and arguments.get(name) is None and value is not None:
                arguments[name] = value
        return arguments
