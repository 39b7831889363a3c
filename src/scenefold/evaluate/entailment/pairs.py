"""Generate the (video, sentence) pairs of a test set from a release."""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from random import Random
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from scenefold.core.arrays import IntArray, set_columns
from scenefold.core.intervals import convert_to_milliseconds
from scenefold.core.joins import left_join
from scenefold.core.preview import Preview, Previewable
from scenefold.core.triplets import TRIPLET
from scenefold.evaluate.entailment.action_matcher import ActionMatcher
from scenefold.evaluate.entailment.adversarial_filter import filter_label_leakage
from scenefold.evaluate.entailment.candidates import open_candidate_index
from scenefold.evaluate.entailment.patterns import PATTERNS, PHENOMENA
from scenefold.evaluate.entailment.phrases import ActionPhrase, build_phrase_inventory
from scenefold.evaluate.entailment.reliability import (
    add_annotator_counts,
    compare_annotators,
    estimate_accuracy,
    find_reliable_actions,
    list_unreliable_predicates,
)
from scenefold.evaluate.entailment.sampler import (
    MAX_MEAN_PAIRS_PER_VIDEO,
    ContrastPair,
    sample_contrast_pairs,
)
from scenefold.evaluate.sentences.atoms import AtomFormatter
from scenefold.evaluate.sentences.formulas import build_formula_template
from scenefold.evaluate.sentences.judge import SentenceJudge
from scenefold.logic.database import ModelDatabase
from scenefold.release.migration import read_current_table
from scenefold.release.reader import Release
from scenefold.release.split_filter import load_videos_with_split
from scenefold.stages.vocabulary.cooccurrence import count_cooccurrences
from scenefold.stages.vocabulary.proposals import propose_relations

_EVIDENCE_TYPE = pa.struct(
    {"start_time": pa.float64(), "end_time": pa.float64()} | dict.fromkeys(TRIPLET, pa.string())
)
PAIRS_SCHEMA = pa.schema(
    {
        "pair_id": pa.string(),
        "video_id": pa.string(),
        "sentence": pa.string(),
        "formula": pa.string(),
        "label": pa.bool_(),
        "phenomenon": pa.string(),
        "split": pa.string(),
        "language": pa.string(),
        "evidence": pa.list_(_EVIDENCE_TYPE),
    }
)
_MIN_PAIRS_PER_VIDEO = 10
_MIN_VIDEO_SAMPLE_SIZE = 1_000

_Record = dict[str, Any]


@dataclass(frozen=True, repr=False)
class EntailmentSet(Previewable):
    """A generated test set, with its baselines and vocabulary coverage."""

    pairs: pa.Table
    """The contents of pairs.parquet."""
    baselines: dict[str, dict[str, float]]
    """For `all` and each phenomenon, the best accuracy without the video.

    The key `sentence` is for a system that sees only the sentence, and `actions` for one that also
    knows which of its actions occur.
    """
    words: int
    """The number of distinct predicates and object names in the labels."""
    left_out: list[str]
    """The predicates and object names that could not be phrased reliably."""
    expected_accuracy: float | None
    """The estimated share of the pairs' labels that other annotators would confirm.

    None if too few videos have several annotators to measure completeness.
    """
    unreliable_predicates: list[str]
    """The predicates that are labelled too incompletely for any sentence, most frequent first."""

    def _build_preview(self) -> Preview:
        from scenefold.evaluate.formatting import build_test_set_preview  # It imports this module.

        return build_test_set_preview(self)


def generate_entailment_set(release: Release, seed: int, max_pairs: int) -> EntailmentSet:
    """Generate a test set of at most `max_pairs` pairs from `release`, determined by `seed`."""
    rng = Random(seed)
    videos, all_labels = load_videos_with_split(release), read_current_table(release, "labels")
    provenance = _load_provenance_rows(release, all_labels)
    proposals = propose_relations(count_cooccurrences(provenance), release.vocabulary)
    comparison = compare_annotators(convert_to_milliseconds(videos), all_labels, provenance)
    videos = add_annotator_counts(videos, comparison, provenance)
    videos, labels = _sample_videos(videos, all_labels, max_pairs, rng)
    video_rows = videos.to_pylist()
    database = ModelDatabase(release, videos["video_id"].to_pylist())
    matcher = ActionMatcher(database.lexicon, proposals)

    inventory = build_phrase_inventory(labels, release.vocabulary)
    actions = [phrase.action for phrase in inventory.phrases]
    reliable_actions = find_reliable_actions(actions, videos, comparison, database.lexicon)
    with open_candidate_index(
        videos, convert_to_milliseconds(labels), inventory.phrases, matcher, reliable_actions, seed
    ) as candidate_index:
        candidates = {pattern: candidate_index.find_candidates(pattern) for pattern in PATTERNS}
        evidence_labels = candidate_index.get_evidence_labels()

    max_pairs = min(max_pairs, MAX_MEAN_PAIRS_PER_VIDEO * len(videos))
    contrast_pairs = sample_contrast_pairs(candidates, actions, len(videos), max_pairs, rng)
    sentences_by_pair = {
        pair: _render_sentence(pair, inventory.phrases, matcher) for pair in contrast_pairs
    }
    judge = SentenceJudge(database, all_labels, release.vocabulary)
    contrast_pairs = _select_confirmed_pairs(judge, sentences_by_pair)
    contrast_pairs = filter_label_leakage(contrast_pairs, actions, max_pairs // 2)
    records = [
        _build_pair_record(sentences_by_pair[pair], video_rows[video_index])
        | _find_evidence(pair.action_indices, video_index, evidence_labels, len(labels))
        | {"label": video_index == pair.true_video}
        for pair in contrast_pairs
        for video_index in (pair.true_video, pair.false_video)
    ]
    records.sort(key=lambda record: (record["video_id"], record["pair_id"]))
    pair_actions = [
        (pair.action_indices, video_rows[video_index]["annotators"])
        for pair in contrast_pairs
        for video_index in (pair.true_video, pair.false_video)
    ]
    return EntailmentSet(
        _build_pairs_table(records, labels, videos),
        _compute_baselines(records),
        inventory.term_count,
        inventory.skipped_terms,
        estimate_accuracy(reliable_actions, pair_actions),
        list_unreliable_predicates(actions, reliable_actions),
    )


def _load_provenance_rows(release: Release, labels: pa.Table) -> pa.Table:
    """Return the annotators' rows, with the video id and subject of their label.

    The terms are the annotators' original ones, and times are in milliseconds.
    """
    provenance = read_current_table(release, "provenance")
    label_columns = labels.select(["label_id", "video_id", "subject"])
    return convert_to_milliseconds(left_join(provenance, label_columns, ["label_id"]))


def _sample_videos(
    videos: pa.Table, labels: pa.Table, max_pairs: int, rng: Random
) -> tuple[pa.Table, pa.Table]:
    """Sample as many `videos` as `max_pairs` needs, and return them with their `labels`.

    Both tables gain the column `video_index`, and the labels also gain `label_index`.
    """
    max_videos = max(max_pairs // _MIN_PAIRS_PER_VIDEO, _MIN_VIDEO_SAMPLE_SIZE)
    if len(videos) > max_videos:
        videos = videos.take(sorted(rng.sample(range(len(videos)), max_videos)))
        labels = labels.filter(pc.is_in(labels["video_id"], videos["video_id"]))
    video_indices = pc.index_in(labels["video_id"], videos["video_id"])
    return (
        set_columns(videos, video_index=np.arange(len(videos))),
        set_columns(labels, label_index=np.arange(len(labels)), video_index=video_indices),
    )


def _render_sentence(
    contrast_pair: ContrastPair, phrases: Sequence[ActionPhrase], matcher: ActionMatcher
) -> _Record:
    """Return the sentence, formula, phenomenon and language of `contrast_pair`."""
    pattern = contrast_pair.pattern
    pair_phrases = [phrases[action_index] for action_index in contrast_pair.action_indices]
    language = pair_phrases[0].language
    forms_by_field = {name: phrase.forms for name, phrase in zip("ab", pair_phrases, strict=False)}
    atoms = (AtomFormatter([phrase.action], matcher) for phrase in pair_phrases)
    template = pattern.japanese if language == "ja" else pattern.english
    return {
        "sentence": template.format_map(forms_by_field),
        "formula": build_formula_template(pattern.meaning).format(*atoms),
        "phenomenon": pattern.phenomenon,
        "language": language,
    }


def _select_confirmed_pairs(
    judge: SentenceJudge, sentences_by_pair: dict[ContrastPair, _Record]
) -> list[ContrastPair]:
    """Return the contrast pairs to whose two videos the judge gives the intended verdicts.

    A sentence can say more than its formula: "sits" is also true of a label "sit on".
    """
    verdicts = judge.compute_verdicts(
        [
            (video_index, fields["sentence"])
            for pair, fields in sentences_by_pair.items()
            for video_index in (pair.true_video, pair.false_video)
        ]
    )
    return [
        pair
        for pair, *pair_verdicts in zip(
            sentences_by_pair, verdicts[::2], verdicts[1::2], strict=True
        )
        if pair_verdicts == ["true", "false"]
    ]


def _build_pair_record(sentence_fields: _Record, video: _Record) -> _Record:
    """Return the row for `sentence_fields` and `video`, without its label and evidence."""
    # Hash only the video and formula, so that the id identifies the pair without leaking its label.
    digest = hashlib.sha256(
        f"{video['video_id']}\n{sentence_fields['formula']}".encode()
    ).hexdigest()
    return sentence_fields | {
        "pair_id": f"p{digest[:15]}",  # The letter stops spreadsheets from parsing a number.
        "video_id": video["video_id"],
        "split": video["split"],
    }


def _find_evidence(
    action_indices: Sequence[int],
    video_index: int,
    evidence_labels: Mapping[tuple[int, int], IntArray],
    label_count: int,
) -> _Record:
    """Return whether each action is `occurring` in the video, and the pair's `evidence_indices`.

    The indices refer to the rows of `_build_pairs_table`: the labels, followed by the videos.
    """
    keys = [(action, video_index) for action in action_indices]
    label_indices = [evidence_labels[key] for key in keys if key in evidence_labels]
    # The evidence for the absence of an action is the entire video.
    indices = np.unique(np.concatenate(label_indices or [np.array([label_count + video_index])]))
    return {"occurring": tuple(key in evidence_labels for key in keys), "evidence_indices": indices}


def _build_pairs_table(records: list[_Record], labels: pa.Table, videos: pa.Table) -> pa.Table:
    """Return the table of `records`, with the rows of their `evidence_indices` as `evidence`."""
    video_spans = pa.table({"start_time": np.zeros(len(videos)), "end_time": videos["duration"]})
    rows = pa.concat_tables(
        [labels.select(_EVIDENCE_TYPE.names), video_spans], promote_options="default"
    )
    indices = pa.array([record["evidence_indices"] for record in records], pa.list_(pa.int64()))
    evidence = rows.take(indices.values).to_struct_array().cast(_EVIDENCE_TYPE).combine_chunks()
    return set_columns(
        pa.Table.from_pylist(records, PAIRS_SCHEMA),
        evidence=pa.ListArray.from_arrays(indices.offsets, evidence),
    )


def _compute_baselines(records: list[_Record]) -> dict[str, dict[str, float]]:
    """Compute the value of `EntailmentSet.baselines` for `records`."""
    columns_by_baseline = {"sentence": ["sentence"], "actions": ["sentence", "occurring"]}
    records_by_phenomenon = {
        name: [record for record in records if record["phenomenon"] == name] for name in PHENOMENA
    }
    return {
        name: {
            baseline: _compute_majority_accuracy(subset, columns)
            for baseline, columns in columns_by_baseline.items()
        }
        for name, subset in (records_by_phenomenon | {"all": records}).items()
        if subset
    }


def _compute_majority_accuracy(records: list[_Record], feature_columns: list[str]) -> float:
    """Return the accuracy of predicting the majority label for each value of `feature_columns`."""
    label_counts: dict[tuple[Any, ...], Counter[bool]] = defaultdict(Counter)
    for record in records:
        label_counts[tuple(record[column] for column in feature_columns)][record["label"]] += 1
    return sum(max(counts.values()) for counts in label_counts.values()) / len(records)
