"""Tell each annotator what to change, with examples from their own videos.

Only an annotator's own name and estimates are used. An example's other label may be a partner's or
a reference's, and is worded alike for both.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import chain

from scenefold.core.database import Database, Record
from scenefold.core.text import format_count, format_list
from scenefold.core.triplets import TRIPLET
from scenefold.report.models import AnnotatorMetrics, UnusableFile

ADVICE_TABLES = (
    "annotator_quality",
    "annotator_examples",
    "partial_annotations",
    "selection",
    "shifts",
)
MAX_LISTED_FILES = 5

_TIMING_REMEDY = (
    "pause the video on the frames where an action starts and ends, and enter their times."
)
_REMEDIES = {
    "misses_actions": "Watch each video again, once per person, and add every action that you see.",
    "unsupported_labels": "Remove labels of what is not visible, and use your kit's terms.",
    "time_offset": f"In your next videos, {_TIMING_REMEDY}",
    "unattributed_offset": f"Check a few of your labels: {_TIMING_REMEDY}",
    "imprecise_boundaries": f"Instead of estimating, {_TIMING_REMEDY}",
}
_PARTIAL_REMEDY = "Label each of them from beginning to end, and submit it again."
_FILE_ADVICE = {
    "copied": (
        "Its rows for {videos} are the same, or nearly the same, as another annotator's, so only "
        "one of the two files counts. It is not known which is the original.",
        "If the labels are your own work, tell us. Otherwise label from the video, and submit the "
        "file again.",
    ),
    "exported_twice": (
        "Its rows for {videos} are also in another export, which is used instead.",
        "Tell us whether these labels are yours.",
    ),
    "no_rows": ("It has no labels.", "Check that you saved it and sent the right file."),
    "unreadable_elsewhere": (
        "It may have your labels, but cannot be read: {problem}",
        "If it is yours, send it again.",
    ),
}
"""The message and remedy of each reason that has no finding in the annotator's list."""


def fetch_advice(
    database: Database, annotators: Sequence[AnnotatorMetrics]
) -> dict[str, list[Record]]:
    """Return the first rows of the workbooks of `annotators`. `database` has `ADVICE_TABLES`.

    Each row of severity `advice` is followed by its rows of severity `example`.
    """
    advice: dict[str, list[Record]] = defaultdict(list)
    for annotator, row in chain(
        _generate_unusable_files(annotators),
        _generate_diagnoses(database),
        _generate_partial_videos(database),
        _generate_missing_videos(annotators),
    ):
        advice[annotator].append(row)
    return dict(advice)


def format_advice_lines(advice: Sequence[Record], max_examples: int) -> list[str]:
    """Return one annotator's `advice` as lines of a message, with up to `max_examples` examples."""
    lines, example_count = [], 0
    for row in advice:
        if row["severity"] == "advice":
            prefix = f"{row['file']}: " if "file" in row else ""
            lines += ["", f"{prefix}{row['message']} {row['remedy']}"]
        elif (example_count := example_count + 1) <= max_examples:
            lines.append(f"  Video {row['video_id']}: {row['message']}")
        elif example_count == max_examples + 1:
            lines.append("  The attached workbook lists the others.")
    return lines


def _generate_unusable_files(
    annotators: Sequence[AnnotatorMetrics],
) -> Iterator[tuple[str, Record]]:
    for entry in annotators:
        for file in entry.unusable_files:
            if file.reason in _FILE_ADVICE:
                yield entry.annotator, _build_file_advice(file)
        if omitted_count := entry.unusable_file_count - len(entry.unusable_files):
            message = f"{format_count(omitted_count, 'more file')} of yours cannot be used."
            yield entry.annotator, _build_advice(message, "Ask us about any not listed here.")


def _generate_diagnoses(database: Database) -> Iterator[tuple[str, Record]]:
    examples = defaultdict(list)
    for example in database.fetch_records("FROM annotator_examples"):
        examples[example["annotator"], example["diagnosis"]].append(example)
    for quality in database.fetch_records(
        """SELECT *, coalesce(median_shift, 0) AS shift FROM annotator_quality
        LEFT JOIN (SELECT annotator, median(seconds) AS median_shift FROM shifts GROUP BY ALL)
        USING (annotator) WHERE len(diagnoses) > 0 OR shift <> 0"""
    ):
        annotator = quality["annotator"]
        # A shift corrects the submitted labels, but the annotator's next videos need the advice.
        diagnoses = {*quality["diagnoses"], *(["time_offset"] if quality["shift"] else [])}
        for diagnosis in filter(diagnoses.__contains__, _REMEDIES):
            message = _describe_diagnosis(diagnosis, quality)
            yield annotator, _build_advice(message, _REMEDIES[diagnosis])
            for example in examples[annotator, diagnosis]:
                # An example has the shifted times, which the annotator would not recognize.
                if not (quality["shift"] and example["start_time"] is not None):
                    yield annotator, _build_example(example["video_id"], _describe_example(example))


def _generate_partial_videos(database: Database) -> Iterator[tuple[str, Record]]:
    for part in database.fetch_records(
        """SELECT *, count(*) OVER own AS video_count, video_id = min(video_id) OVER own AS is_first
        FROM partial_annotations LEFT JOIN selection USING (video_id)
        WINDOW own AS (PARTITION BY annotator) ORDER BY video_id"""
    ):
        if part["is_first"]:
            message = f"You covered {format_count(part['video_count'], 'video')} only in part."
            yield part["annotator"], _build_advice(message, _PARTIAL_REMEDY)
        message = f"You have no label that starts {_describe_uncovered_part(part)}."
        yield part["annotator"], _build_example(part["video_id"], message)


def _generate_missing_videos(
    annotators: Sequence[AnnotatorMetrics],
) -> Iterator[tuple[str, Record]]:
    for entry in annotators:
        if not (video_ids := entry.missing_videos):
            continue
        videos = format_list(video_ids, len(video_ids), entry.missing_video_count)
        message, remedy = f"Not yet submitted: {videos}.", "Your kit has their files."
        if names := entry.unidentified_files:
            message = f"We have no usable labels for {videos}."
            remedy = (
                f"If they are in {format_list(names, MAX_LISTED_FILES)}, fix that first. "
                "Otherwise your kit has their files."
            )
        yield entry.annotator, _build_advice(message, remedy)


def _describe_diagnosis(diagnosis: str, quality: Record) -> str:
    match diagnosis:
        case "misses_actions" if quality["unsupported"] is None:
            return f"You have about {quality['recall']:.0%} of others' labels for your videos."
        case "misses_actions":
            return f"You label about {quality['recall']:.0%} of the actions in a video."
        case "unsupported_labels":
            return f"About {quality['unsupported']:.0%} of your labels match no action."
        case "imprecise_boundaries":
            return f"Your start and end times vary by about {quality['boundary_spread']:.1f} s."
        case "unattributed_offset":
            direction = "later" if quality["time_offset"] > 0 else "earlier"
            return (
                f"Your times are consistently {direction} than others', and either could be right."
            )
    offset = (quality["time_offset"] or 0) - quality["shift"]
    return f"Your times are about {abs(offset):.1f} s {'late' if offset > 0 else 'early'}."


def _describe_example(example: Record) -> str:
    triplet = f"⟨{', '.join(example[name] or 'φ' for name in TRIPLET)}⟩"
    own_span = _format_span(example["start_time"], example["end_time"])
    other_span = _format_span(example["other_start_time"], example["other_end_time"])
    if not own_span:
        return f"You have no label for {triplet} {other_span}."
    if not other_span:
        return f"Only you have {triplet} {own_span}."
    return f"You have {triplet} {own_span}; another label has it {other_span}."


def _describe_uncovered_part(part: Record) -> str:
    bounds = [f"before {part['start_time']:g} s"] if part["start_time"] else []
    if part["end_time"] != part["duration"]:
        bounds.append(f"after {part['end_time']:g} s")
    return " or ".join(bounds)


def _format_span(start: float | None, end: float | None) -> str:
    if start is None:
        return ""
    return f"at {start:g} s" if start == end else f"from {start:g} to {end:g} s"


def _build_advice(message: str, remedy: str) -> Record:
    return {"severity": "advice", "message": message, "remedy": remedy}


def _build_file_advice(file: UnusableFile) -> Record:
    message, remedy = _FILE_ADVICE[file.reason]
    videos = format_list(file.video_ids, len(file.video_ids), file.video_count)
    message = message.format(videos=videos, problem=file.problem)
    return _build_advice(message, remedy) | {"file": file.name}


def _build_example(video_id: str, message: str) -> Record:
    return {"severity": "example", "video_id": video_id, "message": message}
