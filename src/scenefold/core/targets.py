"""Compare a build's counts with the campaign's targets, for the gate and for reports."""

import math

from pydantic import BaseModel, computed_field

from scenefold.core.settings.quality import TargetName, TargetSettings
from scenefold.core.summary import Counts

TARGET_RULE_PREFIX = "gate-target-"
"""The start of the id of each target's gate rule."""


class TargetResult(BaseModel):
    """A target and the value of its metric, which is None if it is unmeasured."""

    name: TargetName
    value: float | None
    target: float
    required: bool

    @property
    def shortfall(self) -> float:
        """The amount by which `value` is below `target`; infinite if it is unmeasured."""
        return math.inf if self.value is None else self.target - self.value

    @computed_field  # type: ignore[prop-decorator]
    @property
    def met(self) -> bool:
        """Whether `value` is measured and at least `target`."""
        return self.shortfall <= 0

    @property
    def value_text(self) -> str:
        """`value` with two decimals, or three if rounding would make an unmet target look met."""
        if self.value is None:
            return "unmeasured"
        if self.value < self.target <= round(self.value, 2):
            return f"{math.floor(1000 * self.value) / 1000:.3f}"
        return f"{self.value:.2f}"


def get_target_metrics(counts: Counts) -> dict[TargetName, float | None]:
    """Return the value of each metric that can have a target."""
    return {
        "agreement": counts.agreement,
        "completeness": counts.completeness,
        "reviewed": counts.reviewed_labels / counts.labels if counts.labels else None,
    }


def compare_with_targets(counts: Counts, targets: TargetSettings) -> list[TargetResult]:
    """Return a result for each of `targets` that is not disabled."""
    return [
        TargetResult(name=name, value=value, target=target, required=name in targets.required)
        for name, value in get_target_metrics(counts).items()
        if (target := getattr(targets, name)) is not False
    ]
