"""Describe the annotation and processing method, for the dataset card and the Croissant file."""

from scenefold.core.text import format_count
from scenefold.release.manifest import Manifest

DEFAULT_TITLE = "Untitled dataset"

CONTENT = (
    "Timed ⟨subject, predicate, object⟩ action labels for videos. From them, a model of each video "
    "is derived for logical inference: its scenes, its entities and the facts true in each scene."
)
ANNOTATION = (
    "A label is a triplet ⟨subject, predicate, object⟩ with a start and an end. People are d1, d2, "
    "… in order of appearance. The predicate is free text. The object is a free-text name, a "
    "person, or absent. The scheme is that of Suzuki, Yanaka, Mineshima and Bekki (2021), Building "
    "a Video-and-Language Dataset with Human Actions for Multimodal Logical Inference "
    "(https://arxiv.org/abs/2106.14137)."
)
CLEANING = (
    "Text is NFKC-normalised and trimmed, and terms that differ only in case or whitespace are "
    "treated as equal. Any other change is a reviewer's decision. Times slightly past a video's "
    "end are clipped to its duration. Invalid rows are quarantined and not published."
)
VOCABULARY = (
    "Reviewers maintain a vocabulary. Labels and models replace each synonym with its canonical "
    "term. If a term is a kind of another (a hyponym), its labels are unchanged, and its facts "
    "also hold for the broader term. The provenance table keeps each annotator's original terms."
)
MERGING = (
    "Different annotators' instants with the same video and triplet that are less than a second "
    "apart are matched one to one, nearest first, and merged at their median. Then "
    "overlapping rows with the same video and triplet are merged into one label that spans their "
    "union. If three or more annotators contribute, the chain of overlapping rows is first split "
    "where most of them have a gap, so that one long span does not merge separate events. A label "
    "from three or more annotators uses the median of their earliest starts and of their latest "
    "ends. Scenes are the maximal intervals in which the same triplets hold. A video in which "
    "every annotator reported that nothing happens has no labels and one empty scene."
)
CONSENSUS = (
    "A label has consensus if a reviewer resolved it, if its video has one annotator, or if at "
    "least half of the video's annotators, and at least two, submitted it. An annotator who "
    "covered only part of a video does not count for the rest of it. Labels without "
    "consensus are also published."
)
USES = "Evaluating logical inference over videos, and temporal action detection."
_CLOSED_WORLD = (
    "Anything not labelled is false (closed-world assumption), although annotators miss actions."
)
_OTHER_LIMITATIONS = (
    "Objects are identified only by name: two cups in one video are one entity.",
    "One action or object may have several terms, unless the vocabulary lists them as synonyms.",
    "Start and end times are subjective. A label whose start equals its end is an instant.",
    "The videos are not included. They are subject to their owners' licence terms.",
)
PRIVACY = (
    "Annotators and reviewers appear only as pseudonyms, and people in the videos only as d1, d2, "
    "… No video frame, catalog description or file path is included. Predicates and objects are "
    "free text."
)
VERSIONING = (
    "Releases are immutable. Editing or removing a label, its consensus, a video or a vocabulary "
    "relation increments the major version, adding one of them or a new format the minor version, "
    "and any other change the patch version. An unchanged label keeps its label_id."
)


def get_title(manifest: Manifest) -> str:
    """Return the dataset's title from `manifest`, or `DEFAULT_TITLE` if it has none."""
    return manifest.about.title or DEFAULT_TITLE


def list_limitations(manifest: Manifest) -> list[str]:
    """Return the dataset's limitations, the first with the completeness in `manifest`."""
    counts = manifest.counts
    if counts.completeness is None:
        completeness = (
            "Completeness is unmeasured, because too few videos have more than one annotator."
        )
    else:
        completeness = (
            f"Estimated completeness is {counts.completeness:.2f}: that share of one more "
            "annotator's rows would overlap a label with the same triplet. One more annotator for "
            f"every video would add about {counts.expected_gain:,.0f} labels, and raise it to "
            f"{counts.completeness_with_one_more:.2f}."
        )
    return [f"{_CLOSED_WORLD} {completeness}", *_OTHER_LIMITATIONS]


def describe_row_counts(manifest: Manifest) -> str:
    """Describe how many submitted rows `manifest` counts as published, quarantined and rejected."""
    counts = manifest.counts
    added_clause = f" ({counts.added:,} of them added by reviewers)" if counts.added else ""
    return (
        f"Of {counts.submitted:,} submitted rows{added_clause}, {counts.published:,} are published "
        f"({counts.repaired:,} of them repaired), {counts.quarantined:,} quarantined and "
        f"{counts.rejected:,} rejected. The published rows form {counts.labels:,} labels."
    )


def describe_shifts(manifest: Manifest) -> str:
    """Describe the time offsets that `manifest` lists as corrected, or return "" if it has none."""
    shifts = "; ".join(
        f"{shift.seconds:+g} s in {format_count(shift.rows, 'row')} of {shift.annotator}"
        for shift in manifest.shifts
    )
    return shifts and (
        f"A reviewer corrected constant time offsets: {shifts}. The labels have the corrected "
        "times, and `provenance` has the submitted ones."
    )


def format_reliability_metrics(manifest: Manifest) -> dict[str, str]:
    """Return the formatted agreement, consensus and review metrics of `manifest`, by name."""
    counts = manifest.counts
    metrics = {
        "Videos with two or more annotators": _format_fraction(
            counts.doubly_annotated, counts.videos
        ),
        "Terms mapped to a canonical term": f"{counts.words_joined:,}",
    }
    for term_form, f1 in (
        ("original", counts.agreement_as_written),
        ("canonical", counts.agreement),
    ):
        if f1 is not None:
            metrics[f"Agreement (matched-label F1 at IoU 0.5), {term_form} terms"] = f"{f1:.2f}"
    if counts.agreement_without_shifts is not None:
        name = "Agreement before constant time offsets were corrected"
        metrics[name] = f"{counts.agreement_without_shifts:.2f}"
    return metrics | {
        "Completeness (estimated)": (
            "unmeasured" if counts.completeness is None else f"{counts.completeness:.2f}"
        ),
        "Labels with consensus": _format_fraction(counts.consensus, counts.labels),
        "Labels that a reviewer resolved": _format_fraction(counts.reviewed_labels, counts.labels),
    }


def _format_fraction(count: int, total: int) -> str:
    return f"{count:,} of {total:,} ({count / max(total, 1):.1%})"
