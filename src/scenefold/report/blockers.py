"""Explain why a build published nothing, with each cause once. Fast to import."""

import re
from collections.abc import Set

from pydantic import BaseModel, Field

from scenefold.core.summary import (
    LOST_ROWS_GATE_RULE,
    QUARANTINE_GATE_RULE,
    UNREADABLE_FILE_RULE,
    UNREADABLE_FILES_GATE_RULE,
)
from scenefold.report.models import Cause, LastBuild

MIN_SETTING_GAIN = 100
"""An error that one setting resolves in this many rows is listed even if it does not block."""

_SETTING_REFERENCE = re.compile(r"\breading\.\w|\[reading")
_NO_LABELS_GATE_RULE = "gate-no-labels"
_REDACTION_RULE = "removed-text"


class Blockers(BaseModel):
    """The content of "Fix first"."""

    checks: list[str] = []
    """The failed checks of the gate, or else the build's `reasons`."""
    details: list[str] = []
    """The annotators and videos whose rows failed those checks."""
    causes: list[Cause] = []
    """The causes of the findings that failed those checks, and other errors whose remedy
    would add many rows, by descending gain."""
    blocking_causes: list[Cause] = Field([], exclude=True)
    """Those of `causes` that failed a check."""


def find_blockers(build: LastBuild) -> Blockers:
    """Return what keeps `build` from being published."""
    if build.unfinished_build:
        return Blockers()
    if build.outcome != "refused" or not build.causes:
        return Blockers(checks=build.reasons)
    failed_rules = {rule.rule for rule in build.rules if rule.findings}
    blocking_causes = [c for c in build.finding_causes if _is_blocking(c, failed_rules)]
    causes = [
        cause
        for cause in build.finding_causes
        if cause in blocking_causes
        or _has_major_setting(cause)
        # Its rows would lower the share that is quarantined.
        or (cause.rule == UNREADABLE_FILE_RULE and QUARANTINE_GATE_RULE in failed_rules)
    ]
    return Blockers(
        **dict(build.gate_failure),
        causes=sorted(causes, key=lambda cause: -cause.gain),
        blocking_causes=blocking_causes,
    )


def _is_blocking(cause: Cause, failed_rules: Set[str]) -> bool:
    """Return whether the findings of `cause` count towards a gate check in `failed_rules`."""
    if cause.rule == UNREADABLE_FILE_RULE:
        return bool(failed_rules & {UNREADABLE_FILES_GATE_RULE, _NO_LABELS_GATE_RULE})
    if cause.rule == _REDACTION_RULE:  # Redacted rows count towards neither limit.
        return _NO_LABELS_GATE_RULE in failed_rules
    if cause.effect == "quarantine":
        return bool(failed_rules & {QUARANTINE_GATE_RULE, _NO_LABELS_GATE_RULE}) or (
            cause.has_lost_rows and LOST_ROWS_GATE_RULE in failed_rules
        )
    return cause.effect == "refuse"


def _has_major_setting(cause: Cause) -> bool:
    """Return whether `cause` is an error that a setting resolves in `MIN_SETTING_GAIN` rows."""
    has_setting = bool(cause.settings or _SETTING_REFERENCE.search(cause.remedy))
    return has_setting and cause.severity == "error" and cause.gain >= MIN_SETTING_GAIN
