"""Index one role's terms by synonym group, with the row counts and morphology for proposals."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from scenefold.core.arrays import Column, IntArray, to_int_array
from scenefold.stages.vocabulary.morphology import Morphology
from scenefold.stages.vocabulary.predicate_classes import JAPANESE_PATTERN

_MAX_TERM_LENGTH = 200
"""Longer text is not analyzed: it is not a real term, and Sudachi rejects very long input."""


@dataclass
class Lexicon:
    """The synonym groups of one role. The lists and arrays are indexed by group."""

    role: str
    canonical_terms: list[str]
    """Each group's canonical term, in descending order of row count."""
    row_counts: IntArray
    member_terms: list[list[str]]

    @classmethod
    def from_counts(
        cls, role: str, counts: dict[str, int], get_canonical_term: Callable[[str], str]
    ) -> "Lexicon":
        """Group the terms of `counts` (rows per term) by the result of `get_canonical_term`."""
        terms_by_canonical = defaultdict(list)
        for term in sorted(counts):
            terms_by_canonical[get_canonical_term(term)].append(term)
        row_counts = {
            canonical_term: sum(counts[term] for term in terms)
            for canonical_term, terms in terms_by_canonical.items()
        }
        canonical_terms = sorted(
            terms_by_canonical,
            key=lambda canonical_term: (-row_counts[canonical_term], canonical_term),
        )
        sorted_row_counts = np.array(
            [row_counts[canonical_term] for canonical_term in canonical_terms], np.int64
        )
        member_terms = [
            list(dict.fromkeys([canonical_term, *terms_by_canonical[canonical_term]]))
            for canonical_term in canonical_terms
        ]
        return cls(role, canonical_terms, sorted_row_counts, member_terms)

    @cached_property
    def morphologies(self) -> list[list[Morphology]]:
        """The morphology of each of `member_terms`. Each group's canonical term is first."""
        return [[analyze_term(self.role, term) for term in terms] for terms in self.member_terms]

    @cached_property
    def _term_group_indices(self) -> tuple[pa.Array, pa.Array]:
        """All terms as one array, and the group index of each."""
        terms = pa.array(self.member_terms, pa.list_(pa.string()))
        return terms.flatten(), terms.value_parent_indices()

    def lookup_group_indices(self, terms: Column) -> IntArray:
        """Return the group index of each of `terms`, or -1 for a null or a person id."""
        indexed_terms, group_indices = self._term_group_indices
        return to_int_array(group_indices.take(pc.index_in(terms, indexed_terms)), null_value=-1)


@lru_cache(maxsize=1 << 17)
def analyze_term(role: str, term: str) -> Morphology:
    """Return the morphology of `term` in `role`, with the analyzer for the term's language."""
    # Lazy imports, so that a campaign loads only the dictionaries of its languages.
    if len(term) > _MAX_TERM_LENGTH:
        return Morphology(term)
    if JAPANESE_PATTERN.search(term):
        from scenefold.stages.vocabulary import japanese_morphology

        return japanese_morphology.analyze_term(role, term)
    from scenefold.stages.vocabulary import english_morphology

    return english_morphology.analyze_term(role, term)
