"""Compute each term's extension in each video, with its tuples formatted as text.

Facts are by far the largest part of a model, so they are formatted with vectorized operations.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from scenefold.core.arrays import compute_sort_keys, encode_column, group_rows, mark_group_starts
from scenefold.logic.lexicon import Lexicon
from scenefold.release.reader import Release
from scenefold.release.slices import find_slice_boundaries, read_slices


class TupleFormat(NamedTuple):
    """The tuple syntax of an export format. The `{}` fields are scene, subject and object."""

    pair: str
    triple: str
    separator: str


class Extension(NamedTuple):
    """The tuples of which a term is true in one video, as formatted `pairs` and `triples`."""

    pairs: str = ""
    triples: str = ""
    named_entities: Sequence[str] = ()
    """The entities of which the term is true in every scene."""


class VideoModel(NamedTuple):
    """The scene model of one video."""

    id: str
    scene_count: int
    entity_names: dict[str, str | None]
    """The name of each entity id, or None for a person."""
    extensions: dict[str, Extension]
    """The non-empty extensions, sorted by term."""


_TextByVideoAndTerm = dict[str, dict[str, str]]


def iter_video_models(
    release: Release, lexicon: Lexicon, tuple_format: TupleFormat
) -> Iterator[VideoModel]:
    """Yield the model of each video of `release`, with tuples formatted by `tuple_format`."""
    split_points = find_slice_boundaries(release.path("facts"))
    streams = (
        read_slices(release.path(table_name), split_points)
        for table_name in ("videos", "scenes", "entities", "facts")
    )
    for videos, scenes, entities, facts in zip(*streams, strict=True):
        scene_counts = Counter(scenes["video_id"].to_pylist())
        entity_names: dict[str, dict[str, str | None]] = defaultdict(dict)
        columns = entities.select(["video_id", "entity", "name"]).to_pydict().values()
        for video_id, entity, name in zip(*columns, strict=True):
            entity_names[video_id][entity] = name
        facts = _expand_facts_by_term(facts, lexicon)
        pairs = _format_tuples(
            facts.drop_columns("object"), tuple_format.pair, tuple_format.separator
        )
        triples = _format_tuples(facts.drop_null(), tuple_format.triple, tuple_format.separator)
        for video_id in videos["video_id"].to_pylist():
            extensions = _build_extensions(
                pairs[video_id], triples[video_id], entity_names[video_id], lexicon
            )
            yield VideoModel(video_id, scene_counts[video_id], entity_names[video_id], extensions)


def _expand_facts_by_term(facts: pa.Table, lexicon: Lexicon) -> pa.Table:
    """Repeat each row of `facts` once per term that subsumes its predicate.

    The result has the columns video_id, term, scene, subject and object.
    """
    predicates = encode_column(facts["predicate"])
    subsuming_terms = [
        lexicon.get_subsuming_terms("predicate", predicate)
        for predicate in predicates.values.to_pylist()
    ]
    terms = pa.array(subsuming_terms, pa.list_(pa.dictionary(pa.int32(), pa.string())))
    terms = terms.take(predicates.codes)
    fact_indices = pc.list_parent_indices(terms)

    def repeat_column(name: str) -> pa.Array:
        return facts[name].combine_chunks().dictionary_encode().take(fact_indices)

    arguments = {name: repeat_column(name) for name in ("scene", "subject", "object")}
    return pa.table({"video_id": repeat_column("video_id"), "term": terms.flatten(), **arguments})


def _format_tuples(rows: pa.Table, template: str, separator: str) -> _TextByVideoAndTerm:
    """Format the distinct tuples in `rows` with `template`, and join them per video and term.

    The columns of `rows` are video_id, term, and then the tuple's elements.
    """
    rows = rows.take(group_rows(rows, rows.column_names)[0])
    *prefixes, suffix = template.split("{}")
    arguments = (_to_string_array(column) for column in rows.columns[2:])
    texts = pc.binary_join_element_wise(*chain(*zip(prefixes, arguments, strict=True)), suffix, "")
    group_starts = np.flatnonzero(mark_group_starts(compute_sort_keys(rows, ["video_id", "term"])))
    grouped_texts = pa.ListArray.from_arrays(np.append(group_starts, len(rows)), texts)
    result: _TextByVideoAndTerm = defaultdict(dict)
    joined_texts = pc.binary_join(grouped_texts, separator).to_pylist()
    video_ids, terms = (
        _to_string_array(rows[name].take(group_starts)).to_pylist() for name in ("video_id", "term")
    )
    for video_id, term, text in zip(video_ids, terms, joined_texts, strict=True):
        result[video_id][term] = text
    return result


def _to_string_array(column: pa.ChunkedArray) -> pa.Array:
    return column.combine_chunks().cast(pa.string())


def _build_extensions(
    pairs: dict[str, str],
    triples: dict[str, str],
    entity_names: dict[str, str | None],
    lexicon: Lexicon,
) -> dict[str, Extension]:
    """Combine one video's formatted `pairs` and `triples` with its `entity_names`, by term."""
    entities_by_term = defaultdict(list)
    for entity, name in entity_names.items():
        for term in lexicon.get_subsuming_terms("object", name) if name else lexicon.person_terms:
            entities_by_term[term].append(entity)
    return {
        term: Extension(pairs.get(term, ""), triples.get(term, ""), entities_by_term[term])
        for term in sorted(pairs.keys() | entities_by_term.keys())
    }
