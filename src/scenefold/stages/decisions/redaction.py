"""Find the text that `redact` decisions name."""

import re
from collections.abc import Iterable

import pyarrow as pa
import pyarrow.compute as pc

from scenefold.core.arrays import Column, map_distinct
from scenefold.core.text import normalize_text
from scenefold.stages.decisions.decision import Decision, Redact

_WORD_CHARACTER = r"[^\W_\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff]"
"""A digit or letter, except of the scripts that are written without spaces."""
_WORD_BOUNDARY = f"(?:(?<!{_WORD_CHARACTER})|(?!{_WORD_CHARACTER}))"


class RedactionMatcher:
    """Searches text for the `redact` decisions among `decisions`. It is falsy if there are none.

    Case and character width are ignored. A space in the redacted text matches any run of spaces
    and punctuation, or none.
    """

    def __init__(self, decisions: Iterable[Decision]) -> None:
        sources = {
            decision: r"[\W_]*".join(map(re.escape, _fold_case(decision.text).split()))
            for decision in decisions
            if isinstance(decision, Redact)
        }
        self._prefilter = re.compile("|".join(sources.values()))
        self._patterns = {
            decision.id: re.compile(f"{boundary}{source}{boundary}")
            for decision, source in sources.items()
            for boundary in [_WORD_BOUNDARY if decision.whole_word else ""]
        }

    def __bool__(self) -> bool:
        return bool(self._patterns)

    def search(self, text: str) -> str | None:
        """Return the id of the first decision whose text occurs in `text`, or None."""
        if not self._prefilter.search(text := _fold_case(text)):
            return None
        return next((id for id, pattern in self._patterns.items() if pattern.search(text)), None)

    def search_columns(self, columns: Iterable[Column]) -> Column:
        """Return, for each row, the result of `search` for the first of `columns` that matches."""
        return pc.coalesce(*(map_distinct(column, self.search, pa.string()) for column in columns))


def _fold_case(text: str) -> str:
    return normalize_text(text).casefold()
