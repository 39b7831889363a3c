"""Benchmark the accuracy and speed of vocabulary proposals: `python -m benchmarks words`."""

import json
import os
import resource
import tomllib
from collections.abc import Mapping
from concurrent.futures import ProcessPoolExecutor
from itertools import product
from multiprocessing import get_context
from pathlib import Path
from time import process_time

import numpy as np
import pandas as pd
import pyarrow as pa
from scipy.cluster.hierarchy import DisjointSet

from benchmarks.campaign import generate_campaign
from benchmarks.measurement import print_result
from scenefold.core.text import parse_object, parse_predicate, parse_subject
from scenefold.core.triplets import ROLES
from scenefold.stages.vocabulary.cooccurrence import count_cooccurrences
from scenefold.stages.vocabulary.proposals import (
    NEAR_CERTAIN_PROBABILITY,
    propose_relations,
    sort_near_certain_first,
)
from scenefold.stages.vocabulary.scoring import HIGH_PROBABILITY
from scenefold.stages.vocabulary.similarity_features import EmbeddingFunction
from scenefold.stages.vocabulary.vocabulary import Term, Vocabulary
from scenefold.workspace.embedding_model import load_embedding_model

MODEL = "Xenova/all-MiniLM-L6-v2"
TOP_PROPOSAL_COUNT = 200

SynonymClasses = Mapping[Term, object]


def load_epic_kitchens(data_directory: Path) -> tuple[pd.DataFrame, SynonymClasses]:
    """Return the EPIC-KITCHENS-100 narrations as rows, and its authors' class for each term.

    The classes are the reference for scoring, and are never an input to proposals.
    """
    table = pd.read_csv(data_directory / "kitchens" / "EPIC_100_validation.csv")
    nouns = table["noun"].str.split(":")
    rows = pd.DataFrame(
        {
            "annotator": table["participant_id"],
            "video_id": table["video_id"],
            "start_ms": pd.to_timedelta(table["start_timestamp"]) // pd.Timedelta("1ms"),
            "end_ms": pd.to_timedelta(table["stop_timestamp"]) // pd.Timedelta("1ms"),
            "subject": "d1",
            "predicate": table["verb"].str.replace("-", " "),
            "object": nouns.map(lambda parts: " ".join([*parts[1:], parts[0]])),
        }
    )
    classes = {
        (role, word): class_id
        for role, column in zip(ROLES, ("verb_class", "noun_class"), strict=True)
        for word, class_id in zip(rows[role], table[column], strict=True)
    }
    return rows, classes


def load_paper_data(data_directory: Path) -> tuple[pd.DataFrame, SynonymClasses]:
    """Return the paper's rows under one annotator, and each term's model-labelled synonym group."""
    sheets = json.loads(
        (data_directory / "human-actions" / "annotation_data.json").read_text("utf-8")
    )
    table = pd.DataFrame(row | {"video_id": name} for name, rows in sheets.items() for row in rows)
    # The file's times are 60 times too large, and some are offset by a day.
    start, end = (
        (table[edge] % 86_400 / 60).round().astype(int) * 1000
        for edge in ("start_time", "end_time")
    )
    rows = table[["video_id"]].assign(
        annotator="paper",
        start_ms=start,
        end_ms=end,
        subject=table["subject"].map(parse_subject),
        predicate=table["action"].map(parse_predicate),
        object=table["object"].fillna("").map(parse_object),
    )
    synonym_groups = tomllib.loads(
        (Path(__file__).parent / "paper_synonyms.toml").read_text("utf-8")
    )
    classes = {
        (role, word): group
        for role in ROLES
        for group in synonym_groups[role]
        for word in group.split()
    }
    return rows[start <= end], classes


def compute_proposals(rows: pd.DataFrame, embed: EmbeddingFunction | None = None) -> pa.Table:
    """Return the vocabulary proposals for `rows`, starting from an empty vocabulary."""
    return propose_relations(count_cooccurrences(pa.Table.from_pandas(rows)), Vocabulary(), embed)


def compute_linked_row_fraction(
    rows: pd.DataFrame, classes: SynonymClasses, proposals: pa.Table
) -> float:
    """Return the proportion of variant rows that `proposals` link to their canonical term.

    The canonical term is the most frequent of its class; variant rows use any other. Of the first
    `TOP_PROPOSAL_COUNT` proposals, only those whose two terms share a class are accepted.
    """
    row_counts = {
        (role, term): count for role in ROLES for term, count in rows[role].value_counts().items()
    }
    terms = sorted(row_counts.keys() & classes.keys(), key=lambda term: (row_counts[term], term))
    most_frequent = {(term[0], classes[term]): term for term in terms}
    linked = DisjointSet(terms)
    for row in proposals[:TOP_PROPOSAL_COUNT].to_pylist():
        term, target = (row["role"], row["word"]), (row["role"], row["target"])
        if term in classes and classes[term] == classes.get(target):
            linked.merge(term, target)
    canonical_terms = {term: most_frequent[term[0], classes[term]] for term in terms}
    variant_terms = [term for term in terms if canonical_terms[term] != term]
    linked_row_count = sum(
        row_counts[term] for term in variant_terms if linked.connected(term, canonical_terms[term])
    )
    return float(linked_row_count / sum(row_counts[term] for term in variant_terms))


def compute_calibration(classes: SynonymClasses, proposals: pa.Table) -> pd.DataFrame:
    """Return, by likelihood bin, the count, mean likelihood and accuracy of the `same` proposals.

    The references do not say which term is a kind of another, so `kind` cannot be scored.
    """
    table = proposals.to_pandas().query("relation == 'same'")
    table["is_correct"] = [
        (role, term) in classes and classes[role, term] == classes.get((role, target))
        for role, term, target in zip(table["role"], table["word"], table["target"], strict=True)
    ]
    edges = [0, 0.15, HIGH_PROBABILITY, NEAR_CERTAIN_PROBABILITY, 1]
    return table.groupby(pd.cut(table["likelihood"], edges), observed=True).agg(
        proposal_count=("is_correct", "size"),
        likelihood=("likelihood", "mean"),
        accuracy=("is_correct", "mean"),
    )


def generate_synthetic_rows(term_count: int) -> pd.DataFrame:
    """Return rows with `term_count` distinct stems, inflections and phrases, half per role."""
    rng, row_count = np.random.default_rng(0), 10 * term_count
    rows = generate_campaign(row_count)[1]
    syllables = [consonant + vowel for consonant in "bdfghklmnprstw" for vowel in "aeiou"]
    stems = ["".join(parts) for parts in product(syllables, repeat=3)]
    stems = rng.choice(stems, term_count // 8, replace=False)
    terms_by_role = {
        "predicate": [f"{stem}{end}" for stem in stems for end in ("", "s", " up", " with")],
        "object": [
            f"{prefix}{stem}" for stem in stems for prefix in ("", "red ", "old ", "a wet ")
        ],
    }
    start, end = (rows[f"{edge}_time"] * 1000 for edge in ("start", "end"))
    rows = rows.assign(start_ms=start.astype(int), end_ms=np.maximum(start, end).astype(int))
    for role, terms in terms_by_role.items():
        # Use every term once, and fill the remaining rows from a Zipf distribution.
        weights = 1 / np.arange(1, len(terms) + 1)
        repeated_terms = rng.choice(terms, len(rows) - len(terms), p=weights / weights.sum())
        rows[role] = rng.permutation([*terms, *repeated_terms])
    return rows


def _measure_proposals(term_count: int) -> tuple[float, float]:
    """Return the CPU seconds to compute proposals, and the peak GB including the input rows."""
    rows = generate_synthetic_rows(term_count)
    compute_proposals(rows[:20])  # Warm up, so that loading the lemmatiser is not timed.
    start_time = process_time()
    compute_proposals(rows)
    return process_time() - start_time, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6


def _format_target_status(is_met: bool, target: str) -> str:
    return f"target {target}: {'met' if is_met else 'MISSED'}"


def _print_joined_shares(data_directory: Path) -> None:
    rows, classes = load_epic_kitchens(data_directory)
    held_out_rows = rows[rows["annotator"].str[1:].astype(int) % 2 == 0]
    for model_name, embed, target in (
        ("no model", None, 0.6),
        ("MiniLM", load_embedding_model(MODEL), 0.75),
    ):
        share = compute_linked_row_fraction(rows, classes, compute_proposals(rows, embed))
        print_result(
            f"kitchens, {model_name}",
            f"{share:.3f}",
            _format_target_status(share >= target, f"{target:.2f}"),
        )
        share = compute_linked_row_fraction(
            held_out_rows, classes, compute_proposals(held_out_rows, embed)
        )
        print_result("  only the held-out speakers", f"{share:.3f}")
    rows, classes = load_paper_data(data_directory)
    share = compute_linked_row_fraction(rows, classes, compute_proposals(rows))
    print_result(
        "the paper's data, by a model-labelled list",
        f"{share:.3f}",
        _format_target_status(share >= 0.75, "0.75"),
    )


def _print_words_screen_results(name: str, rows: pd.DataFrame, classes: SynonymClasses) -> None:
    proposals = sort_near_certain_first(compute_proposals(rows))
    share = compute_linked_row_fraction(rows, classes, proposals)
    print_result(f"{name}, in the Words screen's order", f"{share:.3f}")
    for interval, count, likelihood, accuracy in compute_calibration(
        classes, proposals
    ).itertuples():
        print_result(
            f"  {count} synonyms with a likelihood in {interval}",
            f"{accuracy:.2f} correct",
            f"{likelihood:.2f} predicted",
        )


def main(row_count: int) -> None:
    """Print accuracy (if `SCENEFOLD_DATA` is set) and speed. `row_count` is ignored."""
    if "SCENEFOLD_DATA" in os.environ:
        data_directory = Path(os.environ["SCENEFOLD_DATA"])
        _print_joined_shares(data_directory)
        _print_words_screen_results("kitchens", *load_epic_kitchens(data_directory))
        _print_words_screen_results("the paper's data", *load_paper_data(data_directory))
    for term_count, max_seconds in ((1_000, 2), (100_000, 60)):
        with ProcessPoolExecutor(1, get_context("spawn")) as executor:
            seconds, gigabytes = executor.submit(_measure_proposals, term_count).result()
        status = _format_target_status(
            seconds < max_seconds and gigabytes < 2, f"{max_seconds} s, 2 GB"
        )
        print_result(
            f"proposals for {term_count:,} terms", f"{seconds:.2f} s, {gigabytes:.2f} GB", status
        )
