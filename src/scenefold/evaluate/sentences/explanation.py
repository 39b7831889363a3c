"""Explain a verdict with the labels of its video."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import lru_cache

import pyarrow as pa
import pyarrow.compute as pc

from scenefold.core.text import format_list
from scenefold.evaluate.sentences.formulas import Bound, build_formula_template
from scenefold.evaluate.sentences.interpreter import Interpretation
from scenefold.evaluate.sentences.judgement import Evidence, Verdict
from scenefold.evaluate.sentences.meaning import (
    Ambiguous,
    Event,
    Meaning,
    Repeated,
    Sequence,
    get_children,
)
from scenefold.logic.batch import LabelTerms, Witnesses
from scenefold.logic.parser import parse_formula
from scenefold.logic.syntax import Variable

_MAX_LISTED_LABELS = 4

VideoLabels = dict[LabelTerms, list[Evidence]]
"""The labels of one video, by their terms."""


def group_labels(
    labels: pa.Table, interpretations: Iterable[Interpretation]
) -> dict[str, VideoLabels]:
    """Group the `labels` that may describe any of `interpretations` by video and terms."""
    matches = {item.labels for sentence in interpretations for item in sentence.resolutions}
    predicates = {terms.predicate for match in matches for terms in match.possible}
    labels = labels.filter(pc.field("predicate").isin(pa.array(predicates, pa.string())))
    columns = labels.to_pydict()
    groups: dict[str, VideoLabels] = defaultdict(lambda: defaultdict(list))
    for video_id, terms, evidence in zip(
        columns["video_id"],
        map(LabelTerms, *(columns[name] for name in LabelTerms._fields)),
        map(Evidence, *(columns[name] for name in Evidence._fields)),
        strict=True,
    ):
        groups[video_id][terms].append(evidence)
    return groups


def has_alternative_labels(interpretation: Interpretation, labels: VideoLabels) -> bool:
    """Return whether an action has several `labels`, of which only some may be its evidence."""
    return any(
        len(_select_labels(labels, resolution.labels.certain)) > 1
        for resolution in interpretation.resolutions
    )


def find_evidence(
    interpretation: Interpretation, labels: VideoLabels, witnesses: Witnesses | None
) -> tuple[Evidence, ...]:
    """Return the `labels` of the sentence's actions, limited to any `witnesses` of its truth."""
    evidence = []
    for action, resolution in enumerate(interpretation.resolutions):
        action_labels = _select_labels(labels, resolution.labels.certain)
        if witnesses:
            arguments = _find_arguments(interpretation.meaning)[
                Bound.LOWER.format_placeholder(action)
            ]
            action_labels = [
                label
                for label in action_labels
                for scene, person in arguments
                if _is_witness(label, witnesses[scene], witnesses[person])
            ]
        evidence += action_labels
    return _sort_labels(evidence)


def explain_verdict(
    verdict: Verdict,
    interpretation: Interpretation,
    labels: VideoLabels,
    evidence: tuple[Evidence, ...],
) -> str:
    """Return the sentences that list `evidence` and say what leaves an unknown `verdict` open."""
    parts = [f"Labels: {_format_labels(evidence)}."] if evidence else []
    if verdict == "unknown":
        uncertain_labels = _sort_labels(
            label
            for certain, possible in (item.labels for item in interpretation.resolutions)
            for label in _select_labels(labels, possible - certain)
        )
        if uncertain_labels:
            parts.append(f"Labels that leave it open: {_format_labels(uncertain_labels)}.")
        else:
            parts += dict.fromkeys(_describe_uncertainties(interpretation.meaning))
    return " ".join(parts) or "No label describes its actions."


def _select_labels(labels: VideoLabels, terms: frozenset[LabelTerms]) -> list[Evidence]:
    return [label for item in terms.intersection(labels) for label in labels[item]]


@lru_cache(maxsize=1 << 12)
def _find_arguments(meaning: Meaning) -> dict[str, list[list[str]]]:
    """Map each placeholder of the lower bound of `meaning` to its [scene, person] variables."""
    arguments = defaultdict(list)
    for atom in parse_formula(build_formula_template(meaning, Bound.LOWER)).atoms:
        arguments[atom.word].append(
            [term.name for term in atom.terms if isinstance(term, Variable)]
        )
    return arguments


def _is_witness(label: Evidence, spans: list[list[float]], people: list[str]) -> bool:
    """Return whether `label` has one of `people`, if any, and occurs in one of `spans`, if any."""
    return (not people or label.subject in people) and (
        not spans or any(_occurs_in_scene(label, *span) for span in spans)
    )


def _occurs_in_scene(label: Evidence, start_time: float, end_time: float) -> bool:
    """Return whether `label` covers or overlaps a scene, which may join several equal labels."""
    covers_scene = label.start_time <= start_time and end_time <= label.end_time
    return covers_scene or (label.start_time < end_time and start_time < label.end_time)


def _describe_uncertainties(meaning: Meaning) -> Iterator[str]:
    """Yield a sentence for each part of `meaning` whose bounds can differ on the same labels."""
    match meaning:
        case Ambiguous():
            yield "The sentence is ambiguous, and the formula is only one of its readings."
        case Sequence():
            yield "Actions that overlap have no certain order."
        case Repeated():
            yield "Labels that overlap may be one occurrence or several."
        case Event(side=str()):
            yield "An action at the edge of the video may not start or stop there."
    for child in get_children(meaning):
        yield from _describe_uncertainties(child)


def _sort_labels(labels: Iterable[Evidence]) -> tuple[Evidence, ...]:
    return tuple(sorted(set(labels), key=lambda label: label._replace(object=label.object or "")))


def _format_labels(labels: tuple[Evidence, ...]) -> str:
    return format_list(list(map(str, labels[:_MAX_LISTED_LABELS])), _MAX_LISTED_LABELS, len(labels))
