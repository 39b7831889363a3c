"""Define detection classes: the labels' (predicate, object) pairs under a release's vocabulary."""

from collections.abc import Iterator, Sequence
from itertools import product
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from scenefold.core.arrays import (
    IntArray,
    compute_sort_keys,
    encode_column,
    set_columns,
    to_int_array,
)
from scenefold.core.text import parse_object
from scenefold.core.triplets import ROLES
from scenefold.evaluate.detection.matching import Overlaps, Spans, find_overlaps
from scenefold.formats.notation import format_phrase
from scenefold.logic.lexicon import Lexicon

PredicateObject = tuple[str, str | None]


class ClassMembers(NamedTuple):
    """Parallel arrays of (row, class) memberships.

    A row belongs to the class of its own terms and to each class of broader terms.
    """

    row_index: IntArray
    class_index: IntArray


class ActionClasses:
    """The classes that occur in a table of labels. `class_terms` has the terms of each class."""

    def __init__(self, labels: pa.Table, lexicon: Lexicon) -> None:
        self._lexicon = lexicon
        self.class_terms: list[PredicateObject] = []
        self._class_index_by_key: dict[tuple[str, str], int] = {}
        self._class_indices_cache: dict[PredicateObject, list[int]] = {}
        for predicate, object_name in _encode_predicate_objects(labels)[0]:
            key = next(self._iter_class_keys(predicate, object_name))
            if key not in self._class_index_by_key:
                self._class_index_by_key[key] = len(self.class_terms)
                self.class_terms.append((predicate, object_name))

    def find_member_overlaps(
        self, predictions: pa.Table, labels: pa.Table, key_columns: Sequence[str]
    ) -> tuple[ClassMembers, ClassMembers, Overlaps]:
        """Return the class members of `predictions` and `labels`, and the overlaps between them.

        Two members can overlap only if they have the same class and equal `key_columns`.
        """
        prediction_members, label_members = (
            self.assign_classes(predictions),
            self.assign_classes(labels),
        )
        key_table = pa.concat_tables([predictions.select(key_columns), labels.select(key_columns)])
        prediction_keys, label_keys = np.split(
            compute_sort_keys(key_table, key_columns), [len(predictions)]
        )

        def build_spans(rows: pa.Table, keys: IntArray, members: ClassMembers) -> Spans:
            start, end = (
                rows[name].to_numpy()[members.row_index] for name in ("start_time", "end_time")
            )
            group_ids = keys[members.row_index] * len(self.class_terms) + members.class_index
            return Spans(group_ids, start, end)

        return (
            prediction_members,
            label_members,
            find_overlaps(
                build_spans(predictions, prediction_keys, prediction_members),
                build_spans(labels, label_keys, label_members),
            ),
        )

    def assign_classes(self, rows: pa.Table) -> ClassMembers:
        """Return the class memberships of `rows`, in row order."""
        distinct_terms, term_indices = _encode_predicate_objects(rows)
        classes_per_term = pa.array(
            [self._get_class_indices(*terms) for terms in distinct_terms], pa.list_(pa.int64())
        )
        classes_per_row = classes_per_term.take(term_indices)
        return ClassMembers(
            to_int_array(pc.list_parent_indices(classes_per_row)),
            to_int_array(classes_per_row.flatten()),
        )

    def split_class_names(self, rows: pa.Table) -> pa.Table:
        """Split the class names in `rows`, such as "pick up cup", into predicate and object."""
        distinct_terms, term_indices = _encode_predicate_objects(rows)
        # Most detectors use the exported class names. On a collision, the longest predicate wins.
        sorted_terms = sorted(self.class_terms, key=lambda terms: len(terms[0]))
        terms_by_export_name: dict[PredicateObject, PredicateObject]
        terms_by_export_name = {(format_phrase(*terms), None): terms for terms in sorted_terms}
        split_terms = [
            terms_by_export_name.get(terms) or self._split_class_name(*terms)
            for terms in distinct_terms
        ]
        if split_terms == distinct_terms:
            return rows
        predicates, objects = (
            pa.array(column, pa.string()).dictionary_encode().take(term_indices)
            for column in zip(*split_terms, strict=True)
        )
        return set_columns(rows, predicate=predicates, object=objects)

    def _split_class_name(self, predicate: str, object_name: str | None) -> PredicateObject:
        """Split `predicate` into the known class with the longest predicate, if there is one.

        The input is returned unchanged if it has an object or already matches a class.
        """
        if object_name is None and not self._get_class_indices(predicate, None):
            words = predicate.split()
            for split_index in reversed(range(1, len(words))):
                verb, noun = (
                    " ".join(words[:split_index]).rstrip(":"),
                    parse_object(" ".join(words[split_index:])),
                )
                if self._get_class_indices(verb, noun):
                    return verb, noun
        return predicate, object_name

    def _get_class_indices(self, predicate: str, object_name: str | None) -> list[int]:
        """Return the indices of the classes that subsume (`predicate`, `object_name`)."""
        if (predicate, object_name) not in self._class_indices_cache:
            keys = filter(
                self._class_index_by_key.__contains__, self._iter_class_keys(predicate, object_name)
            )
            self._class_indices_cache[predicate, object_name] = [
                self._class_index_by_key[key] for key in keys
            ]
        return self._class_indices_cache[predicate, object_name]

    def _iter_class_keys(
        self, predicate: str, object_name: str | None
    ) -> Iterator[tuple[str, str]]:
        """Iterate over the class key of (`predicate`, `object_name`), then all broader keys."""
        get_implied_keys = self._lexicon.get_implied_keys
        return product(
            get_implied_keys("predicate", predicate), get_implied_keys("object", object_name or "")
        )


def _encode_predicate_objects(rows: pa.Table) -> tuple[list[PredicateObject], IntArray]:
    """Return the distinct (predicate, object) pairs of `rows`, and each row's index into them."""
    predicates, objects = (encode_column(rows[name]) for name in ROLES)
    pairs = encode_column(pa.array(predicates.codes * len(objects.values) + objects.codes))
    predicate_codes, object_codes = np.divmod(
        to_int_array(pairs.values), max(len(objects.values), 1)
    )
    columns = (
        predicates.decode(predicate_codes).to_pylist(),
        objects.decode(object_codes).to_pylist(),
    )
    return list(zip(*columns, strict=True)), pairs.codes
