"""Provide a brute-force reference evaluator: a truth table with one axis per variable."""

from collections import defaultdict
from functools import cache, reduce

import numpy as np

from reference_merge import build_scenes
from scenefold.core.text import parse_person_id
from scenefold.logic.parser import parse_formula
from scenefold.logic.syntax import (
    And,
    Atom,
    Boundary,
    Constant,
    CountingQuantifier,
    Iff,
    Not,
    Or,
    Relation,
)

parse_cached = cache(parse_formula)


class ReferenceModel:
    """The scene model of one video, from labels of (start, end, subject, predicate, object).

    `get_implied_terms(role, term)` returns the terms that hold wherever the label's `term` does.
    """

    def __init__(self, labels, duration, get_implied_terms=lambda role, word: [word]):
        # Only the order of times matters, so each time is replaced by its rank.
        times = sorted({0, *(time for label in labels for time in label[:2])})
        has_trailing_scene = duration - times[-1] >= 1
        ranked_labels = [
            (times.index(start), times.index(end), *triplet) for start, end, *triplet in labels
        ]
        scene_triplets = (
            [
                reference_scene[2]
                for reference_scene in build_scenes(
                    ranked_labels, len(times) - 1 + has_trailing_scene, 1
                )
            ]
            if labels
            else [[]]
        )
        self.entities = sorted({name for label in labels for name in label[2::2] if name})
        self.domain_sizes = {"scene": len(scene_triplets), "entity": len(self.entities)}
        self.pairs = defaultdict(lambda: np.zeros((len(scene_triplets), len(self.entities)), bool))
        self.triples = defaultdict(
            lambda: np.zeros((len(scene_triplets), *[len(self.entities)] * 2), bool)
        )
        for scene, triplets in enumerate(scene_triplets):
            for subject, predicate, object_name in triplets:
                subject_index = self.entities.index(subject)
                for term in get_implied_terms("predicate", predicate):
                    self.pairs[term][scene, subject_index] = True
                    if object_name:
                        self.triples[term][
                            scene, subject_index, self.entities.index(object_name)
                        ] = True
        for entity_index, name in enumerate(self.entities):
            for term in ["person"] if parse_person_id(name) else get_implied_terms("object", name):
                self.pairs[term][:, entity_index] = True

    def evaluate_formula(self, text):
        """Return whether the closed formula `text` is true in this model."""
        return bool(self._compute_truth_table(parse_cached(text).formula, []))

    def _compute_truth_table(self, formula, scope):
        """Evaluate `formula` for every assignment of `scope`, whose last variable is axis 0."""
        match formula:
            case Atom(_, terms):
                return self._get_extension(formula)[self._build_index_arrays(terms, scope)]
            case Boundary(side, atom):
                extension = self._get_extension(atom)
                padding = np.zeros_like(extension[:1])
                shifted = (
                    [padding, extension[:-1]] if side == "begins" else [extension[1:], padding]
                )
                return (extension & ~np.concatenate(shifted))[
                    self._build_index_arrays(atom.terms, scope)
                ]
            case Relation(operator, left, right):
                return (np.less if operator == "<" else np.equal)(
                    *self._build_index_arrays((left, right), scope)
                )
            case Not(body):
                return ~self._compute_truth_table(body, scope)
            case And(operands) | Or(operands):
                combine = np.logical_and if isinstance(formula, And) else np.logical_or
                return reduce(
                    combine, (self._compute_truth_table(operand, scope) for operand in operands)
                )
            case Iff(left, right):
                return self._compute_truth_table(left, scope) == self._compute_truth_table(
                    right, scope
                )
            case CountingQuantifier(variable, body, min_count, max_count):
                inner_scope = [*scope, variable]
                all_true = self._build_index_arrays([variable], inner_scope)[0] >= 0
                count = (self._compute_truth_table(body, inner_scope) & all_true).sum(axis=0)
                return (min_count <= count) & (
                    count <= (np.inf if max_count is None else max_count)
                )

    def _get_extension(self, atom):
        return (self.pairs if len(atom.terms) == 2 else self.triples)[atom.word]

    def _build_index_arrays(self, terms, scope):
        """Return one broadcastable index per term. Constants in `terms` must exist in the video."""

        def build_indices(term):
            if not isinstance(term, Constant):
                return np.arange(self.domain_sizes[term.sort]).reshape(-1, *[1] * scope.index(term))
            is_scene = term.sort == "scene"
            return term.number - 1 if is_scene else self.entities.index(f"d{term.number}")

        return tuple(map(build_indices, terms))


def group_labels_by_video(release, label_filter=lambda label: True):
    """Map each video id to (labels, duration), the arguments of `ReferenceModel`.

    Only the labels for which `label_filter` is true are included.
    """
    videos = {row["video_id"]: ([], row["duration"]) for row in release.arrow("videos").to_pylist()}
    for label in filter(label_filter, release.arrow("labels").to_pylist()):
        columns = ("start_time", "end_time", "subject", "predicate", "object")
        videos[label["video_id"]][0].append(tuple(map(label.get, columns)))
    return videos
