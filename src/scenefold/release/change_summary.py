"""Describe the changes between two releases in one phrase."""

from scenefold.core.text import format_count
from scenefold.release.versions import LABEL_CHANGE_KINDS, ChangeCounts


def format_change_summary(changes: ChangeCounts) -> str:
    """Format `changes` as in "2 labels added, 1 video added"."""
    phrases = []
    for kind, count in changes.to_display_counts().items():
        is_label_change = kind.replace(" ", "_") in LABEL_CHANGE_KINDS
        noun, verb = ("labels", kind) if is_label_change else kind.split()
        phrases.append(f"{format_count(count, noun.removesuffix('s'))} {verb}")
    return ", ".join(phrases) or "the same labels and videos"
