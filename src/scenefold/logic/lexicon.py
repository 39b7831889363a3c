"""Resolve the terms of a formula to the terms used by a release's labels."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from typing import Self

import pyarrow as pa
import pyarrow.parquet as pq
from rapidfuzz import fuzz, process

from scenefold.core.triplets import ROLES
from scenefold.logic.parser import quote_word
from scenefold.release.reader import Release
from scenefold.stages.vocabulary.vocabulary import Vocabulary, normalize_key

PERSON = "person"
"""The entity name that is true of every person."""

_SOURCE_COLUMNS = {"predicate": ("labels", "predicate"), "object": ("entities", "name")}


class Lexicon:
    """The subsumption relation between the terms of a release.

    A term subsumes itself, its synonyms and all its narrower terms, ignoring case and whitespace.
    """

    def __init__(
        self, label_terms_by_role: Mapping[str, Iterable[str]], vocabulary: Vocabulary
    ) -> None:
        """Index the terms in `label_terms_by_role` by the relations in `vocabulary`."""
        self._vocabulary, self._terms = vocabulary, {PERSON}
        self._exact_match_keys: set[tuple[str, str]] = set()
        """Keys shared by terms that differ only in case or spaces but are marked `different`."""
        for role, term, relation, target in vocabulary.iter_entries():
            self._terms |= {term, target}
            if relation == "different" and normalize_key(term) == normalize_key(target):
                self._exact_match_keys.add((role, normalize_key(term)))
        self._vocabulary_keys = set(map(normalize_key, self._terms))
        """The normalized terms that occur in the vocabulary. Most label terms do not."""
        self._implied_keys_cache: dict[tuple[str, str], list[str]] = {}
        self._label_terms_by_key: dict[tuple[str, str], list[str]] = defaultdict(list)
        for role in ROLES:
            for term in sorted(label_terms_by_role[role]):
                self._terms.add(term)
                for key in self.get_implied_keys(role, term):
                    self._label_terms_by_key[role, key].append(term)

    @classmethod
    def from_release(cls, release: Release) -> Self:
        """Build the lexicon from the labels, entities and vocabulary of `release`."""
        label_terms_by_role = {}
        for role, (table, column) in _SOURCE_COLUMNS.items():
            file = pq.ParquetFile(release.path(table), read_dictionary=[column])
            # Each row group's dictionary contains exactly the terms that its rows use.
            dictionaries = [chunk.dictionary for chunk in file.read([column])[column].chunks]
            label_terms_by_role[role] = (
                pa.chunked_array(dictionaries, pa.string()).unique().to_pylist()
            )
        return cls(label_terms_by_role, release.vocabulary)

    @cached_property
    def terms(self) -> list[str]:
        """Return all terms of the labels and the vocabulary, sorted."""
        return sorted(self._terms)

    @cached_property
    def person_terms(self) -> list[str]:
        """Return the terms that normalize to `PERSON`."""
        return [term for term in self.terms if normalize_key(term) == PERSON]

    def get_key(self, role: str, term: str) -> str:
        """Return the lookup key that `term` shares with all its synonyms and spelling variants."""
        canonical_term = self._vocabulary.name(role, term)
        return (
            canonical_term
            if (role, normalize_key(canonical_term)) in self._exact_match_keys
            else normalize_key(canonical_term)
        )

    def get_implied_keys(self, role: str, term: str) -> list[str]:
        """Return the key of `term`, followed by the keys of all its broader terms."""
        if (key := normalize_key(term)) not in self._vocabulary_keys:
            return [key]
        if (role, term) not in self._implied_keys_cache:
            implied_terms = (term, *self._vocabulary.kinds(role, term))
            self._implied_keys_cache[role, term] = list(
                dict.fromkeys(self.get_key(role, implied_term) for implied_term in implied_terms)
            )
        return self._implied_keys_cache[role, term]

    def get_subsumed_terms(self, role: str, term: str) -> list[str]:
        """Return the label terms (predicates or object names, by `role`) that `term` subsumes."""
        return self._label_terms_by_key.get((role, self.get_key(role, term)), [])

    def get_subsuming_terms(self, role: str, label_term: str) -> list[str]:
        """Return the terms that subsume `label_term` (a predicate or object name, by `role`)."""
        return self._subsuming_terms.get((role, label_term), [])

    def is_predicate(self, term: str) -> bool:
        """Return whether `term` subsumes the predicate of any label."""
        return bool(self.get_subsumed_terms("predicate", term))

    def is_entity_name(self, term: str) -> bool:
        """Return whether `term` is `PERSON` or subsumes the name of any object."""
        return normalize_key(term) == PERSON or bool(self.get_subsumed_terms("object", term))

    @cached_property
    def _subsuming_terms(self) -> dict[tuple[str, str], list[str]]:
        subsuming_terms: dict[tuple[str, str], list[str]] = defaultdict(list)
        for role in ROLES:
            for term in self.terms:
                for label_term in self.get_subsumed_terms(role, term):
                    subsuming_terms[role, label_term].append(term)
        return subsuming_terms


def format_nearest_terms(unknown_term: str, known_terms: Sequence[str]) -> str:
    """Return a sentence that lists up to five of `known_terms` that resemble `unknown_term`."""
    matches = process.extract(
        unknown_term, known_terms, scorer=fuzz.WRatio, processor=str.casefold, score_cutoff=25
    )
    if not matches:
        return "No term is similar. Run `scenefold translate` to list the terms of a video."
    return f"Nearest: {', '.join(quote_word(term) for term, _, _ in matches)}."
