"""Match labels with a catalog's actions, through the class table and the vocabulary."""

from collections import defaultdict
from functools import cache
from itertools import product

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from scenefold.core.arrays import set_columns, to_int_array
from scenefold.core.intervals import pad_instants
from scenefold.core.joins import aggregate_groups
from scenefold.core.triplets import ROLES
from scenefold.stages.vocabulary.vocabulary import Vocabulary, normalize_key

_MATCH_KEY = ["video_id", "class"]


def classify_labels(labels: pa.Table, classes: pa.Table, vocabulary: Vocabulary) -> pa.Table:
    """Return one row per label and `class` that it belongs to, with its index as `label_index`.

    A label belongs to a class if its predicate and its object are each the class's term, a synonym
    or a hyponym of it. A class without an object accepts any object. Subjects are ignored.
    """

    def get_key(role: str, term: str | None) -> str | None:
        return term and normalize_key(vocabulary.name(role, term))

    @cache
    def list_matching_keys(role: str, term: str | None) -> set[str | None]:
        terms = [term, *vocabulary.kinds(role, term)] if term else []
        return {None, *(get_key(role, term) for term in terms)}

    classes_by_key = defaultdict(set)
    for row in classes.to_pylist():
        classes_by_key[tuple(get_key(role, row[role]) for role in ROLES)].add(row["class"])
    # Arrow's join does not match null keys.
    terms = {role: labels[role].cast(pa.string()).fill_null("") for role in ROLES}
    labels = set_columns(labels, **terms, label_index=np.arange(len(labels)))
    records = [
        term_pair | {"class": class_id}
        for term_pair in aggregate_groups(labels, ROLES).to_pylist()
        for class_id in {
            class_id
            for key in product(*(list_matching_keys(role, term_pair[role]) for role in ROLES))
            for class_id in classes_by_key.get(key, ())
        }
    ]
    memberships = pa.Table.from_pylist(records, classes.schema)
    return labels.join(memberships, list(ROLES), join_type="inner", use_threads=False)


def find_matches(labels: pa.Table, actions: pa.Table) -> pa.Table:
    """Pair the classified `labels` with the overlapping `actions` of the same video and class.

    The result has the columns of both tables, except for the times.
    """
    pairs = _pad_spans(labels.drop_columns(list(ROLES))).join(
        _pad_spans(actions.select([*_MATCH_KEY, "action_index", "start_ms", "end_ms"])),
        _MATCH_KEY,
        join_type="inner",
        right_suffix="_action",
        use_threads=False,
    )
    return pairs.filter(
        (pc.field("start_ms") < pc.field("end_ms_action"))
        & (pc.field("start_ms_action") < pc.field("end_ms"))
    ).drop_columns(["start_ms", "end_ms", "start_ms_action", "end_ms_action"])


def _pad_spans(table: pa.Table) -> pa.Table:
    start_ms, end_ms = pad_instants(to_int_array(table["start_ms"]), to_int_array(table["end_ms"]))
    return set_columns(table, start_ms=start_ms, end_ms=end_ms)
