"""Translate labels, scenes and videos into formulas in the paper's notation."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import pyarrow.compute as pc
import pyarrow.parquet as pq

from scenefold.core.errors import UsageError
from scenefold.core.triplets import TRIPLET
from scenefold.logic.parser import quote_word
from scenefold.release.reader import Release
from scenefold.stages.vocabulary.vocabulary import Vocabulary

_Row = dict[str, Any]


def translate_to_formulas(
    release: Release, video_or_label_id: str, scene: int | None = None
) -> str:
    """Return one formula per fact of a video or label, with a comment line before each scene.

    If `scene` is given, only that scene is translated. The result is a valid file of formulas.
    """
    label = next(_iter_matching_rows(release, "labels", "label_id", video_or_label_id), None)
    video_id = label["video_id"] if label else video_or_label_id
    scenes, entities, facts = (
        list(_iter_matching_rows(release, table_name, "video_id", video_id))
        for table_name in ("scenes", "entities", "facts")
    )
    if not scenes:
        raise UsageError(f"Release {release.version} has no video or label {video_or_label_id}.")
    entity_names = {row["entity"]: row["name"] for row in entities}
    if label:
        facts = [fact for fact in facts if _has_same_triplet(label, fact, entity_names)]
        scenes = _select_label_scenes(label, scenes, {fact["scene"] for fact in facts})
    if scene is not None:
        scene_numbers = [row["scene"] for row in scenes]
        if scene not in scene_numbers:
            raise UsageError(
                f"{video_or_label_id} has no scene {scene}. "
                f"It has scenes {scene_numbers[0]} to {scene_numbers[-1]}."
            )
        scenes = [scenes[scene_numbers.index(scene)]]

    formulas_by_scene = defaultdict(list)
    for fact in facts:
        formulas_by_scene[fact["scene"]].append(
            _format_fact(fact, entity_names.get(fact["object"]), release.vocabulary)
        )
    lines = []
    for row in scenes:
        lines.append(f"# s{row['scene']}: {format_time_span(*_get_span(row))}")
        lines += formulas_by_scene[row["scene"]]
    return "\n".join(lines)


def format_time_span(start: float, end: float) -> str:
    """Format the span from `start` to `end`, in seconds, as in `2–3.5 s`."""
    return f"{start:.12g}–{end:.12g} s"


def _iter_matching_rows(
    release: Release, table_name: str, column: str, value: str
) -> Iterator[_Row]:
    """Yield the rows of the release table `table_name` in which `column` equals `value`."""
    for batch in pq.ParquetFile(release.path(table_name)).iter_batches():
        yield from batch.filter(pc.equal(batch[column], value)).to_pylist()


def _format_fact(fact: _Row, object_name: str | None, vocabulary: Vocabulary) -> str:
    """Return `fact` as a formula, with an existential quantifier if it has an `object_name`."""

    def format_atoms(role: str, term: str, *entities: str | None) -> str:
        """Return the conjunction of the atoms of `term` and of each of its broader terms."""
        arguments = ",".join(filter(None, [f"s{fact['scene']}", *entities]))
        terms = [term, *sorted(vocabulary.kinds(role, term))]
        return " ∧ ".join(f"{quote_word(implied_term)}({arguments})" for implied_term in terms)

    if object_name:
        predicate_atoms = format_atoms("predicate", fact["predicate"], fact["subject"], "x")
        return f"∃x({format_atoms('object', object_name, 'x')} ∧ {predicate_atoms})"
    return format_atoms("predicate", fact["predicate"], fact["subject"], fact["object"])


def _has_same_triplet(label: _Row, fact: _Row, entity_names: dict[str, str | None]) -> bool:
    """Return whether `label` and `fact` have the same triplet.

    A label has an object's name and a fact has its id, so the id is looked up in `entity_names`.
    """
    named_fact = fact | {"object": entity_names.get(fact["object"]) or fact["object"]}
    return all(named_fact[field] == label[field] for field in TRIPLET)


def _select_label_scenes(
    label: _Row, scenes: list[_Row], true_scene_numbers: set[int]
) -> list[_Row]:
    """Return the `scenes` in `true_scene_numbers` that the span of `label` overlaps."""
    start, end = _get_span(label)

    def overlaps_label(scene: _Row) -> bool:
        scene_start, scene_end = _get_span(scene)
        if start == end:
            return scene_start <= start <= scene_end
        if scene_start == scene_end:
            # A label that ends with the model also holds in a final instant scene.
            return start <= scene_start < end or (scene is scenes[-1] and scene_start == end)
        return scene_start < end and start < scene_end

    overlapping_scenes = [
        scene for scene in scenes if scene["scene"] in true_scene_numbers and overlaps_label(scene)
    ]
    instants = [scene for scene in overlapping_scenes if scene["start_time"] == scene["end_time"]]
    return instants if start == end and instants else overlapping_scenes


def _get_span(row: _Row) -> tuple[float, float]:
    return row["start_time"], row["end_time"]
