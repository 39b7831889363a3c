"""Search a published release for text that was redacted after it was built."""

import json
from collections.abc import Iterator, Sequence

from scenefold.release.card import CHANGES_FILE
from scenefold.release.decision_digests import filter_released
from scenefold.release.reader import Release
from scenefold.stages.audit.redacted_text import TEXT_COLUMNS, iter_strings
from scenefold.stages.decisions.decision import Decision, Redact
from scenefold.stages.decisions.redaction import RedactionMatcher


def find_later_redaction(release: Release, active_decisions: Sequence[Decision]) -> str | None:
    """Return the id of one of `active_decisions` that redacts text in `release`, or None."""
    redactions = [decision for decision in active_decisions if isinstance(decision, Redact)]
    if redactions and release.manifest.format >= 3:  # Its build enforced those that it lists.
        enforced = filter_released(release, redactions)
        redactions = [redaction for redaction in redactions if redaction not in enforced]
    if matcher := RedactionMatcher(redactions):
        return next(filter(None, map(matcher.search, _iter_user_text(release))), None)
    return None


def _iter_user_text(release: Release) -> Iterator[str]:
    """Yield the text of users in the tables, the metadata, the settings and the list of changes."""
    for table, schema in release.schemas.items():
        if names := [name for name in TEXT_COLUMNS.get(table, ()) if name in schema.columns]:
            for column in release.arrow(table, names).columns:
                yield from column.unique().drop_null().to_pylist()
    manifest = release.manifest
    yield from iter_strings([*manifest.about.model_dump(mode="json").values()])
    for section, key in (("select", "phrases"), ("splits", "shares")):
        if isinstance(settings := manifest.settings.get(section), dict):
            yield from iter_strings(settings.get(key))
    if manifest.changes.videos_removed:  # No table has their ids.
        lines = (release.location.read_file(CHANGES_FILE) or b"").splitlines()
        yield from {json.loads(line)["video_id"] or "" for line in lines}
