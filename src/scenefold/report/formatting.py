"""Format numbers for display. `FILTERS` exposes the functions to the dashboard's templates."""

from scenefold.core.text import format_count
from scenefold.release.change_summary import format_change_summary


def format_number(value: int) -> str:
    """Format `value` with thousands separators."""
    return f"{value:,}"


def format_percent(fraction: float, digits: int = 1) -> str:
    """Format `fraction` as a percentage with `digits` decimals, never rounding to 0% or 100%."""
    resolution = 10.0 ** -(digits + 2)
    if 0 < fraction < resolution:
        return f"<{resolution:.{digits}%}"
    return f"{min(fraction, 1 - resolution):.{digits}%}" if 0 < fraction < 1 else f"{fraction:.0%}"


def format_score(value: float | None) -> str:
    """Format `value` with two decimals, or as a dash if it is None."""
    return "–" if value is None else f"{value:.2f}"


def format_estimate(value: float | None, metric: str) -> str:
    """Format `value` of an annotator's `metric`: a share, or seconds with a sign for an offset."""
    if value is None or metric in ("recall", "unsupported"):
        return format_score(value)
    text = f"{value:+z.1f} s" if metric == "time_offset" else f"{value:.1f} s"
    return text.replace("-", "−").replace("+0.0", "0.0")


def format_delta(difference: int) -> str:
    """Format `difference` with its sign, or as an empty string if it is zero."""
    return f"{difference:+,}".replace("-", "−") if difference else ""


FILTERS = {
    formatter.__name__: formatter
    for formatter in (
        format_number,
        format_count,
        format_percent,
        format_score,
        format_estimate,
        format_delta,
        format_change_summary,
    )
}
