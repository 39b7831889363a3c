"""Format scores and test set summaries for a terminal or a notebook."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from scenefold.core.preview import Preview
from scenefold.core.text import format_count
from scenefold.core.text_table import align_columns
from scenefold.evaluate.answers import AnswerScores
from scenefold.evaluate.detection.scoring import IOU_KEYS, DetectionScores

if TYPE_CHECKING:
    from scenefold.evaluate.entailment.pairs import EntailmentSet

_VALUE_COLUMNS = slice(1, None)


def format_table(preview: Preview) -> Iterator[str]:
    """Yield the lines of the table of `preview`, with all columns but the first right-aligned."""
    return align_columns([preview.header, *preview.rows], range(1, len(preview.header)))


def format_answer_scores(scores: AnswerScores) -> Iterator[str]:
    """Yield a table of the accuracy per phenomenon, then the counts of pairs without answers."""
    preview = build_accuracy_preview(scores)
    yield from format_table(preview)
    yield from (f"\n{note}" for note in preview.notes)


def build_accuracy_preview(scores: AnswerScores) -> Preview:
    """Tabulate the accuracy of `scores` per phenomenon."""
    rows = [
        (
            name,
            f"{result.pairs:,}",
            f"{result.accuracy:.1%}",
            "{:.1%}–{:.1%}".format(*result.interval),
        )
        for name, result in (scores.phenomena | {"all": scores}).items()
    ]
    pair_counts = {
        "Unanswered pairs, counted as incorrect": scores.missing,
        "Pairs that the harness did not run, excluded": scores.unlogged,
    }
    return Preview(
        f"accuracy {scores.accuracy:.1%} on {format_count(scores.pairs, 'pair')}",
        header=("phenomenon", "pairs", "accuracy", "95% interval"),
        rows=rows,
        numeric_columns=_VALUE_COLUMNS,
        notes=[f"{description}: {count:,}." for description, count in pair_counts.items() if count],
    )


def format_detection_scores(scores: DetectionScores) -> Iterator[str]:
    """Yield a table of the mAP and the best and worst classes, then the ignored predictions."""
    preview = build_detection_preview(scores)
    yield from format_table(preview)
    yield from preview.notes


def build_detection_preview(scores: DetectionScores) -> Preview:
    """Tabulate the mAP of `scores`, and its best and worst classes."""
    record = scores.record()
    map_cells = [f"{scores.map[iou]:.1%}" for iou in IOU_KEYS]
    rows = [
        [f"mAP of {format_count(len(scores.classes), 'class')}", f"{scores.labels:,}", *map_cells]
    ]
    for title in ("best", "worst"):
        rows.append([title, "", *[""] * len(IOU_KEYS)])
        for class_row in record[title]:
            name = " ".join(f"{class_row['predicate']} {class_row['object'] or ''}".split())
            rows.append(
                [
                    f"  {name}",
                    f"{class_row['labels']:,}",
                    *(f"{class_row[iou]:.1%}" for iou in IOU_KEYS),
                ]
            )
    ignored_counts = {
        "on videos that are not in the release or split": scores.on_other_videos,
        "with a predicate and object that no label has": scores.of_other_classes,
    }
    return Preview(
        f"mAP {', '.join(map_cells)} at IoU {', '.join(IOU_KEYS)}",
        header=["", "labels", *(f"IoU {iou}" for iou in IOU_KEYS)],
        rows=rows,
        numeric_columns=_VALUE_COLUMNS,
        notes=[
            f"Ignored: {count:,} of {scores.predictions:,} predictions, {reason}."
            for reason, count in ignored_counts.items()
            if count
        ],
    )


def build_test_set_preview(test_set: "EntailmentSet") -> Preview:
    """Tabulate the pair counts and baselines of `test_set` per phenomenon."""
    # Imported lazily, so that `scenefold score` does not load the generator.
    from scenefold.evaluate.entailment.dataset_card import build_baseline_table

    header, rows = build_baseline_table(test_set)
    accuracy = test_set.expected_accuracy
    video_count = len(test_set.pairs["video_id"].unique())
    return Preview(
        f"{format_count(len(test_set.pairs), 'pair')} on {format_count(video_count, 'video')}",
        header=header,
        rows=rows,
        numeric_columns=_VALUE_COLUMNS,
        notes=[
            "Each percentage is the best accuracy of a baseline that sees only that input.",
            f"Excluded {len(test_set.left_out):,} of {test_set.words:,} terms, "
            "which cannot be phrased reliably.",
            f"Excluded {format_count(len(test_set.unreliable_predicates), 'predicate')} "
            "that annotators may leave unlabelled.",
            "Expected accuracy of the labels: "
            + ("unmeasured." if accuracy is None else f"{accuracy:.0%}."),
        ],
    )
