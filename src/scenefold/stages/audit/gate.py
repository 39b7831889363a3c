"""Evaluate the quality gate that decides whether a build may be published."""

from typing import get_args

import pyarrow as pa

from scenefold.core.settings.quality import GateSettings, TargetName, TargetSettings
from scenefold.core.summary import Counts
from scenefold.core.targets import compare_with_targets
from scenefold.stages.validate.validator import Validator


def check_gate(
    counts: Counts,
    previously_published_count: int,
    lost_count: int,
    unreadable_row_count: int,
    settings: GateSettings,
    targets: TargetSettings,
    validator: Validator,
) -> pa.Table:
    """Return one finding per gate rule that the build violates; any finding blocks the release.

    Of the latest release's `previously_published_count` rows, `lost_count` are lost, and
    `unreadable_row_count` of those may be in an unreadable file.
    """
    accounted_count = counts.published + counts.quarantined + counts.rejected
    invalid_count = counts.quarantined - counts.redacted
    quarantined_percent = 100 * invalid_count / max(counts.submitted, 1)
    metrics = {
        **counts.model_dump(),
        **settings.model_dump(),
        "quarantined_percent": quarantined_percent,
        "rounded_quarantined_percent": round(quarantined_percent, 2),
        "invalid": invalid_count,
        "previously_published": previously_published_count,
        "lost": lost_count,
        "lost_percent": 100 * lost_count / max(previously_published_count, 1),
        "lost_to_unreadable_files": unreadable_row_count,
        "unaccounted": abs(counts.submitted - accounted_count)
        + abs(counts.published - counts.provenance),
        # An expectation skips a null, so a target that is not required passes.
        **{f"{name}_shortfall": None for name in get_args(TargetName)},
    }
    for result in compare_with_targets(counts, targets):
        if result.required:
            metrics[f"{result.name}_shortfall"] = result.shortfall
            metrics[f"{result.name}_text"] = result.value_text
            metrics[f"{result.name}_target"] = result.target
    return validator.run_suite("gate", pa.Table.from_pylist([metrics]), settings.model_dump())
