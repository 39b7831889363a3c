"""Convert the fields of a stored decision of any format to the current fields.

`Decision` applies the conversion before validation. Stored files are never rewritten, and a
converted decision serializes in its original format.
"""

from collections.abc import Container, Mapping

DECISION_FORMAT = 3
"""The format in which new decisions are written."""


def upgrade_decision_fields(
    stored_fields: Mapping[str, object], field_names: Container[str]
) -> dict[str, object]:
    """Return `stored_fields` as the fields of the decision type that declares `field_names`."""
    # Format 1 had one record type, so a line may contain the empty fields of other decision types.
    fields = {name: value for name, value in stored_fields.items() if value or name in field_names}
    if fields.get("kind") == "spell":
        # Format 1 had no vocabulary: a `spell` overwrote its terms in the rows.
        fields["is_substitution"] = fields.get("format") == 1
    return fields
