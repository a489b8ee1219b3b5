"""The limits of the quality gate, which users edit in the baseline file."""

import math

from pydantic import BaseModel, Field


class Tolerances(BaseModel, frozen=True, extra="forbid", allow_inf_nan=False):
    """How much worse a case may get. `inertia` and `n_iter` are relative, and `ari` is absolute."""

    inertia: float = Field(default=0.005, gt=0)
    ari: float = Field(default=0.01, gt=0)
    n_iter: float = Field(default=0.1, gt=0)

    @property
    def log_inertia_limit(self) -> float:
        return math.log1p(self.inertia)

    @property
    def log_n_iter_limit(self) -> float:
        return math.log1p(self.n_iter)

    @property
    def min_log_inertia_change(self) -> float:
        """The smallest change that counts: far above rounding, and below an early stop's effect."""
        return self.log_inertia_limit / 1000
