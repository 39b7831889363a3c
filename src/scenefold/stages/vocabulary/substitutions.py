"""Apply the `spell` decisions of format 1, which overwrite their terms even in provenance."""

from collections.abc import Sequence

import pyarrow as pa
import pyarrow.compute as pc

from scenefold.core.arrays import map_distinct, set_columns
from scenefold.stages.decisions.decision import Decision, Spell


def apply_substitutions(rows: pa.Table, decisions: Sequence[Decision]) -> pa.Table:
    """Replace the terms of `rows` according to the substitutions among `decisions`."""
    spell_decisions = [d for d in decisions if isinstance(d, Spell) and d.is_substitution]
    for role in {spell.field for spell in spell_decisions}:
        replacements: dict[str, str] = {}
        for spell in (decision for decision in reversed(spell_decisions) if decision.field == role):
            replacements |= dict.fromkeys(
                spell.words, replacements.get(spell.spelling, spell.spelling)
            )
        replaced = map_distinct(rows[role], replacements.get, pa.string())
        rows = set_columns(rows, **{role: pc.coalesce(replaced, rows[role])})
    return rows
