"""Compute and render the dataset statistics that Suzuki et al. (2021) report."""

from pathlib import Path

import pyarrow as pa
from pydantic import BaseModel

from scenefold.core.arrays import set_columns
from scenefold.core.database import Database, open_database
from scenefold.core.markdown import escape_markdown, format_markdown_table
from scenefold.core.settings.quality import AnalysisSettings
from scenefold.stages.vocabulary.predicate_classes import PREDICATE_CLASSES, classify_predicates

MAX_RANKED_ENTRIES = 10
MAX_CLASS_EXAMPLES = 5


class PairCount(BaseModel):
    predicate: str
    object: str | None
    labels: int


class TermCount(BaseModel):
    word: str
    labels: int


class PredicateClassStatistics(BaseModel):
    labels: int
    share: float
    """The fraction of all labels, from 0 to 1."""
    examples: list[str]
    """The most frequent predicates of the class."""


class Statistics(BaseModel):
    """The statistics of a set of labels. Field names are keys of `figures.json`."""

    videos: int
    mean_duration: float | None
    """The mean video duration in seconds, over the videos whose duration is known."""
    labels: int
    labels_per_video: float
    pairs: int
    """The number of distinct (predicate, object) pairs."""
    pairs_seen_once: int
    share_seen_once: float
    top_pairs: list[PairCount]
    top_predicates: list[TermCount]
    top_objects: list[TermCount]
    classes: dict[str, PredicateClassStatistics]


def render_card_statistics(directory: Path) -> str:
    """Return the statistics of the release tables in `directory` as Markdown."""
    with open_database() as database:
        for name in ("labels", "videos", "provenance"):
            database.register_table(name, directory / f"{name}.parquet")
        label_markdown = render_statistics(compute_label_statistics(database))
        return "\n\n".join(
            [
                label_markdown,
                _render_original_term_statistics(database),
                _render_split_statistics(database),
            ]
        )


def compute_label_statistics(database: Database) -> Statistics:
    """Compute statistics from the `labels` and `videos` tables of `database`."""
    pair_counts_sql = (
        "SELECT predicate, object, predicate_class, count(*) AS labels FROM labels GROUP BY ALL"
    )
    return _compute_statistics(database, database.fetch_table(pair_counts_sql), "videos")


def compute_row_statistics(database: Database, settings: AnalysisSettings) -> Statistics:
    """Compute statistics from the raw `rows` table of `database`, including invalid rows.

    Video durations come from the `selection` table, and predicate classes from `settings`.
    """
    pair_counts = database.fetch_table(
        # An empty cell and φ both mean that the row has no object.
        """SELECT predicate, if(read_object IS NULL, NULL, object) AS object, count(*) AS labels
        FROM rows GROUP BY ALL"""
    )
    pair_counts = set_columns(
        pair_counts, predicate_class=classify_predicates(pair_counts["predicate"], settings)
    )
    videos_sql = """(SELECT DISTINCT video_id FROM rows WHERE video_id IS NOT NULL)
        LEFT JOIN selection USING (video_id)"""
    return _compute_statistics(database, pair_counts, videos_sql)


def _compute_statistics(database: Database, pair_counts: pa.Table, videos_sql: str) -> Statistics:
    """Compute statistics from `pair_counts` and the videos in the SQL relation `videos_sql`."""
    database.register_table("pairs", pair_counts)
    # Sum integer milliseconds, so that the mean does not depend on thread scheduling.
    totals = database.fetch_record(
        f"""SELECT count(*) AS videos,
            round(avg(round(duration * 1000)::BIGINT)) / 1000 AS mean_duration FROM {videos_sql}"""
    ) | database.fetch_record(
        """SELECT coalesce(sum(labels), 0) AS labels, count(predicate) AS pairs,
            count(predicate) FILTER (labels = 1) AS pairs_seen_once FROM pairs"""
    )
    top_pairs = database.fetch_records(
        f"""SELECT predicate, object, labels FROM pairs WHERE predicate IS NOT NULL
        ORDER BY labels DESC, predicate, object LIMIT {MAX_RANKED_ENTRIES}"""
    )
    classes = {}
    for class_name in PREDICATE_CLASSES:
        predicate_counts = database.fetch_records(
            """SELECT predicate, sum(labels) AS total FROM pairs WHERE predicate_class = ?
            GROUP BY ALL ORDER BY total DESC, predicate""",
            class_name,
        )
        label_count = sum(record["total"] for record in predicate_counts)
        classes[class_name] = PredicateClassStatistics(
            labels=label_count,
            share=label_count / max(totals["labels"], 1),
            examples=[record["predicate"] for record in predicate_counts[:MAX_CLASS_EXAMPLES]],
        )
    return Statistics(
        **totals,
        labels_per_video=totals["labels"] / max(totals["videos"], 1),
        share_seen_once=totals["pairs_seen_once"] / max(totals["pairs"], 1),
        top_pairs=[PairCount(**pair) for pair in top_pairs],
        top_predicates=_get_top_terms(database, "predicate"),
        top_objects=_get_top_terms(database, "object"),
        classes=classes,
    )


def _get_top_terms(database: Database, role: str) -> list[TermCount]:
    records = database.fetch_records(
        f"""SELECT {role} AS word, sum(labels) AS total FROM pairs WHERE {role} IS NOT NULL
        GROUP BY ALL ORDER BY total DESC, word LIMIT {MAX_RANKED_ENTRIES}"""
    )
    return [TermCount(word=record["word"], labels=record["total"]) for record in records]


def format_key_metrics(statistics: Statistics) -> dict[str, str]:
    """Return the main metrics of `statistics` as formatted text, keyed by display name."""
    duration = statistics.mean_duration
    return {
        "Videos": f"{statistics.videos:,}",
        "Mean duration": "–" if duration is None else f"{duration:,.1f} s",
        "Labels": f"{statistics.labels:,}",
        "Labels per video": f"{statistics.labels_per_video:,.1f}",
        "Distinct predicate–object pairs": f"{statistics.pairs:,}",
        "Pairs seen once": f"{statistics.pairs_seen_once:,} ({statistics.share_seen_once:.0%})",
    }


def render_statistics(statistics: Statistics) -> str:
    """Render `statistics` as three Markdown tables: key metrics, top pairs, predicate classes."""
    pair_rows = [
        (escape_markdown(pair.predicate), escape_markdown(pair.object or "φ"), f"{pair.labels:,}")
        for pair in statistics.top_pairs
    ]
    class_rows = [
        (
            name,
            f"{entry.labels:,}",
            f"{entry.share:.2%}",
            ", ".join(map(escape_markdown, entry.examples)),
        )
        for name, entry in statistics.classes.items()
    ]
    return "\n\n".join(
        [
            format_markdown_table(["metric", "value"], format_key_metrics(statistics).items()),
            "Most frequent pairs:",
            format_markdown_table(["predicate", "object", "labels"], pair_rows),
            "Predicate classes:",
            format_markdown_table(["class", "labels", "share", "examples"], class_rows),
        ]
    )


def _render_original_term_statistics(database: Database) -> str:
    """Describe the pair counts before the vocabulary and merging, as the paper counts them."""
    totals = database.fetch_record(
        """SELECT coalesce(sum(n), 0) AS total, count(*) AS pairs,
            count(*) FILTER (n = 1) AS seen_once
        FROM (SELECT count(*) AS n FROM provenance GROUP BY predicate, object)"""
    )
    return (
        f"With the annotators' original terms (in `provenance.parquet`), the {totals['total']:,} "
        f"published rows have {totals['pairs']:,} distinct pairs, {totals['seen_once']:,} of them "
        "seen once."
    )


def _render_split_statistics(database: Database) -> str:
    splits = database.fetch_records(
        """SELECT split, count(*) AS videos, coalesce(sum(labels), 0) AS labels
        FROM (SELECT video_id, count(*) AS labels FROM labels GROUP BY ALL)
        RIGHT JOIN videos USING (video_id) GROUP BY split ORDER BY split"""
    )
    rows = [
        (escape_markdown(split["split"]), f"{split['videos']:,}", f"{split['labels']:,}")
        for split in splits
    ]
    return "Splits:\n\n" + format_markdown_table(["split", "videos", "labels"], rows)
