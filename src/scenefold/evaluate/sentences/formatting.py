"""Format judgements for a terminal."""

from collections.abc import Iterator
from functools import partial

from scenefold.core.preview import format_display_text
from scenefold.evaluate.sentences.judgement import Judgements
from scenefold.logic.formatting import pad_column
from scenefold.logic.limits import MAX_CHARACTERS

_escape_text = partial(format_display_text, max_length=MAX_CHARACTERS)


def format_one_sentence(judgements: Judgements) -> Iterator[str]:
    """Yield a line per video, then the formula and assumptions that `judgements` share."""
    if not judgements or judgements[0].formula is None:
        yield from (f"unknown  {_escape_text(item.reason)}" for item in judgements[:1])
        return
    video_ids = pad_column([judgement.video_id for judgement in judgements])
    for video_id, item in zip(video_ids, judgements, strict=True):
        yield f"{video_id}  {item.verdict:<7}  {_escape_text(item.explanation)}"
    yield f"\nFormula: {_escape_text(judgements[0].formula)}"
    yield from (f"Assumption: {_escape_text(text)}" for text in judgements[0].assumptions)
    if len(judgements) > 1:
        yield f"Videos: {judgements.format_summary()}."


def format_pairs(judgements: Judgements) -> Iterator[str]:
    """Yield each of `judgements` with its formula and reason, then a summary."""
    video_ids = pad_column([judgement.video_id for judgement in judgements])
    for video_id, item in zip(video_ids, judgements, strict=True):
        yield f"{video_id}  {item.verdict:<7}  {_escape_text(item.sentence)}"
        yield from (f"    {_escape_text(text)}" for text in (item.formula, item.reason) if text)
    yield f"\nSentences: {judgements.format_summary()}."
