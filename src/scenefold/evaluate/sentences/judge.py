"""Judge whether sentences are true of a release's videos."""

import os
from collections.abc import Iterable, Mapping, Sequence
from functools import cache, partial
from itertools import chain
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from scenefold.core.arrays import set_columns
from scenefold.core.errors import UsageError
from scenefold.core.joins import aggregate_groups
from scenefold.core.text import normalize_text
from scenefold.evaluate.sentences.atoms import AtomFormatter
from scenefold.evaluate.sentences.errors import ReadingError
from scenefold.evaluate.sentences.explanation import (
    explain_verdict,
    find_evidence,
    group_labels,
    has_alternative_labels,
)
from scenefold.evaluate.sentences.formulas import Bound, build_formula_template
from scenefold.evaluate.sentences.interpreter import Interpretation, interpret_sentence
from scenefold.evaluate.sentences.judgement import Evidence, Judgement, Judgements, Verdict
from scenefold.evaluate.sentences.resolver import PhraseResolver
from scenefold.evaluate.sentences.translations import Translation, read_translations
from scenefold.logic.batch import Case, LabelTerms, Witnesses, evaluate_cases
from scenefold.logic.database import ModelDatabase
from scenefold.logic.lexicon import Lexicon
from scenefold.release.migration import read_current_table
from scenefold.release.reader import Release, open_release
from scenefold.stages.vocabulary.vocabulary import Vocabulary


class _Sentence(NamedTuple):
    """What the judgements of one sentence have in common."""

    formula: str
    interpretation: Interpretation
    definitions: dict[str, frozenset[LabelTerms]]
    """The labels that each placeholder of the bounds stands for."""
    lower_bound: str
    upper_bound: str


def judge(
    release: Release | str | os.PathLike[str],
    sentences: str | Iterable[tuple[str, str]],
    videos: Sequence[str] | None = None,
    *,
    translations: str | os.PathLike[str] | None = None,
    consensus: bool = False,
) -> Judgements:
    """Judge one sentence on each of `videos` (by default all), or each (video id, sentence) pair.

    `translations` is the path of a translation table, or "en-ja" for the built-in one. With
    `consensus`, only consensus labels are used.
    """
    release = open_release(release)
    if isinstance(sentences, str):
        database = ModelDatabase(release, videos, is_consensus_only=consensus)
        pairs = [(video_id, sentences) for video_id in database.video_ids.to_pylist()]
    else:
        pairs = _validate_pairs(sentences, videos)
        known_ids = set(release.arrow("videos", ["video_id"])["video_id"].to_pylist())
        video_ids = list(known_ids.intersection(normalize_text(video_id) for video_id, _ in pairs))
        database = ModelDatabase(release, video_ids, is_consensus_only=consensus)
    labels = read_current_table(release, "labels", [*Evidence._fields, "video_id", "consensus"])
    sentence_judge = SentenceJudge(
        database,
        labels,
        release.vocabulary,
        read_translations(translations) if translations else [],
    )
    return sentence_judge.judge_pairs(pairs)


class SentenceJudge:
    """A judge of sentences on the videos of `database`. `labels` are all those of its release."""

    def __init__(
        self,
        database: ModelDatabase,
        labels: pa.Table,
        vocabulary: Vocabulary,
        translations: Sequence[Translation] = (),
    ) -> None:
        is_reflexive = pc.equal(labels["subject"], labels["object"]).fill_null(False)
        self._database, self._labels = database, set_columns(labels, is_reflexive=is_reflexive)
        distinct_terms = aggregate_groups(self._labels, LabelTerms._fields)
        label_terms = list(map(LabelTerms, *distinct_terms.to_pydict().values()))
        resolver = PhraseResolver(label_terms, database.lexicon, vocabulary, translations)
        self._parse_sentence = cache(
            partial(_parse_sentence, resolver=resolver, lexicon=database.lexicon)
        )

    def compute_verdicts(self, pairs: Sequence[tuple[int, str]]) -> list[Verdict]:
        """Return the verdict on each (index into `database.video_ids`, sentence) of `pairs`."""
        cases = {
            index: _build_cases(sentence, video_index, needs_witnesses=False)
            for index, (video_index, text) in enumerate(pairs)
            if isinstance(sentence := self._parse_sentence(text), _Sentence)
        }
        results = self._evaluate_bounds(cases)
        return [results[index][0] if index in results else "unknown" for index in range(len(pairs))]

    def judge_pairs(self, pairs: Sequence[tuple[str, str]]) -> Judgements:
        """Return the explained verdict on each (video id, sentence) of `pairs`."""
        video_ids = self._database.video_ids
        video_indices = {video_id: index for index, video_id in enumerate(video_ids.to_pylist())}
        labels = self._labels.filter(pc.field("video_id").isin(video_ids))
        sentences = map(self._parse_sentence, {text for _, text in pairs})
        labels_by_video = group_labels(
            labels.filter(labels["consensus"]) if self._database.is_consensus_only else labels,
            [sentence.interpretation for sentence in sentences if isinstance(sentence, _Sentence)],
        )
        judgements, pending, cases = Judgements(), {}, {}
        for index, (video_id, text) in enumerate(pairs):
            sentence, normalized_id = self._parse_sentence(text), normalize_text(video_id)
            reason = ""
            if normalized_id not in video_indices:
                reason = f'The release has no video "{video_id}".'
            elif isinstance(sentence, str):
                reason = sentence
            else:
                video_labels = labels_by_video[normalized_id]
                needs_witnesses = has_alternative_labels(sentence.interpretation, video_labels)
                pending[index] = sentence, video_labels
                cases[index] = _build_cases(sentence, video_indices[normalized_id], needs_witnesses)
            judgements.append(Judgement(video_id, text, None, "unknown", reason))
        for index, (verdict, witnesses) in self._evaluate_bounds(cases).items():
            sentence, video_labels = pending[index]
            evidence = find_evidence(sentence.interpretation, video_labels, witnesses)
            judgements[index] = Judgement(
                *pairs[index],
                sentence.formula,
                verdict,
                explain_verdict(verdict, sentence.interpretation, video_labels, evidence),
                tuple(sentence.interpretation.assumptions),
                evidence,
            )
        return judgements

    def _evaluate_bounds(
        self, cases: Mapping[int, tuple[Case, Case]]
    ) -> dict[int, tuple[Verdict, Witnesses | None]]:
        """Map each key of `cases` to its verdict and the witnesses of its lower bound."""
        results = evaluate_cases(self._database, list(chain(*cases.values())))
        return {
            key: ("true" if lower is not None else "false" if upper is None else "unknown", lower)
            for key, lower, upper in zip(cases, results[::2], results[1::2], strict=True)
        }


def _validate_pairs(
    sentences: Iterable[tuple[str, str]], videos: Sequence[str] | None
) -> list[tuple[str, str]]:
    if videos is not None:
        raise UsageError("`videos` applies to one sentence. Pairs name their own videos.")
    pairs = list(sentences)
    for pair in pairs:
        if isinstance(pair, str) or [isinstance(item, str) for item in pair] != [True, True]:
            raise UsageError(f"Expected a (video id, sentence) pair of strings, but got {pair!r}.")
    return pairs


def _parse_sentence(text: str, resolver: PhraseResolver, lexicon: Lexicon) -> _Sentence | str:
    """Return the analysis of `text`, or the reason why it has none."""
    try:
        interpretation = interpret_sentence(text, resolver)
    except ReadingError as error:
        return str(error)
    atoms, definitions = [], {}
    for index, resolution in enumerate(interpretation.resolutions):
        atoms.append(AtomFormatter(resolution.actions, lexicon))
        definitions[Bound.LOWER.format_placeholder(index)] = resolution.labels.certain
        definitions[Bound.UPPER.format_placeholder(index)] = resolution.labels.possible
    formula = build_formula_template(interpretation.meaning).format(*atoms)
    bounds = (
        build_formula_template(interpretation.meaning, bound)
        for bound in (Bound.LOWER, Bound.UPPER)
    )
    return _Sentence(formula, interpretation, definitions, *bounds)


def _build_cases(sentence: _Sentence, video_index: int, needs_witnesses: bool) -> tuple[Case, Case]:
    """Return the cases of the lower and the upper bound of `sentence` on one video."""
    return (
        Case(sentence.lower_bound, sentence.definitions, video_index, needs_witnesses),
        Case(sentence.upper_bound, sentence.definitions, video_index),
    )
