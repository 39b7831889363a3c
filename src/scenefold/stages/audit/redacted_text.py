"""Check that no text which users supplied to a release is redacted."""

from collections.abc import Iterable, Iterator, Mapping

import pyarrow as pa

from scenefold.stages.decisions.findings import build_rule_findings
from scenefold.stages.decisions.redaction import RedactionMatcher

TEXT_COLUMNS = {
    "videos": ("video_id", "split"),
    "labels": ("predicate", "object"),
    "provenance": ("predicate", "object"),
    "vocabulary": ("word", "target"),
}
"""The release's columns of users' text. Its other text is copied from these, or generated."""


def check_redacted_text(
    texts_by_location: Mapping[str, Iterable[str]], matcher: RedactionMatcher
) -> pa.Table:
    """Return a `redacted-text-in-release` finding per location that has text of `matcher`."""
    records = [
        {"location": location, "decision": decision_id}
        for location, texts in texts_by_location.items()
        if (decision_id := next(filter(None, map(matcher.search, texts)), None))
    ]
    return build_rule_findings("redacted-text-in-release", pa.Table.from_pylist(records))


def iter_strings(value: object) -> Iterator[str]:
    """Yield the strings in the JSON `value`, including the keys of its objects."""
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for element in [*value, *value.values()] if isinstance(value, dict) else value:
            yield from iter_strings(element)
