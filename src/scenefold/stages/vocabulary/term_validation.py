"""Validate terms that occur only in decisions with the rules that apply to terms in rows."""

from collections.abc import Collection, Sequence

import pyarrow as pa
import pyarrow.compute as pc

from scenefold.core.rules import Rule
from scenefold.core.triplets import ROLES
from scenefold.stages.decisions.row_validator import RowValidator
from scenefold.stages.validate.validator import Validator
from scenefold.stages.vocabulary.vocabulary import Term

_PLACEHOLDER_VIDEO = {"video_id": "video", "duration_ms": 1000}
_VALID_ROW = {
    "video_id": _PLACEHOLDER_VIDEO["video_id"],
    "start_ms": 0,
    "end_ms": _PLACEHOLDER_VIDEO["duration_ms"],
    "subject": "d1",
    "predicate": "hold",
    "object": "cup",
}


def find_invalid_terms(
    terms: Collection[Term], custom_rules: Sequence[Rule], validator: Validator
) -> dict[Term, str]:
    """Map each of `terms` that would exclude any row from a release to its error message."""
    videos = pa.Table.from_pylist([_PLACEHOLDER_VIDEO])
    message_by_term: dict[Term, str] = {}
    for role in ROLES:
        if texts := sorted(text for term_role, text in terms if term_role == role):
            rules = [rule for rule in custom_rules if rule.reads_only([role, f"written_{role}"])]
            rows = pa.Table.from_pylist([_VALID_ROW | {role: text} for text in texts])
            findings = RowValidator(validator, videos, videos, rules).validate(rows).findings
            is_row_error = (pc.field("severity") == "error") & pc.field("row").is_valid()
            for finding in findings.filter(is_row_error).to_pylist():
                message_by_term[role, texts[finding["row"]]] = finding["message"]
    return message_by_term
