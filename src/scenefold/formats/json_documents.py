"""Detect the format of a JSON submission from its structure, and dispatch to its reader."""

from scenefold.core.errors import DataError
from scenefold.core.settings.reading import ReadingSettings
from scenefold.formats.activitynet import extract_detections, extract_ground_truth, read_activitynet
from scenefold.formats.human_actions import is_human_actions, read_human_actions
from scenefold.formats.json_parser import check_duplicate_keys, parse_json
from scenefold.formats.known_layouts import read_known_json
from scenefold.formats.label_studio.reader import read_label_studio
from scenefold.formats.label_studio.tasks import (
    is_label_studio,
    normalize_tasks,
    substitute_predictions,
)
from scenefold.formats.sheet import Sheet
from scenefold.formats.via import is_via_project, read_via_project

MAX_VALUES = 7_000_000
MAX_CONTAINERS = 1_500_000
"""The limit on JSON objects and lists, each of which uses far more memory than a scalar."""


def read_json(
    content: bytes, settings: ReadingSettings, accept_predictions: bool = False
) -> list[Sheet]:
    """Parse `content` as the JSON of an annotation tool or a dataset, and return its sheets.

    If `accept_predictions` is true and the file has a detector's predictions, those are read.
    """
    container_count = content.count(b"{") + content.count(b"[")
    if container_count > MAX_CONTAINERS:
        raise DataError(f"it has over {MAX_CONTAINERS:,} objects and lists. Export it in parts.")
    if container_count + content.count(b",") > MAX_VALUES:
        raise DataError(f"it has over {MAX_VALUES:,} values. Export it in parts.")
    document = parse_json(content)
    if is_label_studio(tasks := normalize_tasks(document)):
        return read_label_studio(
            substitute_predictions(tasks) if accept_predictions else tasks, settings
        )
    if is_via_project(document):
        return read_via_project(document, settings)
    if (annotations_by_video := extract_detections(document)) is not None:
        if not accept_predictions:
            raise DataError(
                "it contains a detector's results, which cannot be published in a release. "
                "Move it elsewhere, and pass it to `scenefold score`."
            )
        return read_activitynet(annotations_by_video, settings)
    if (annotations_by_video := extract_ground_truth(document)) is not None:
        check_duplicate_keys(content)
        return read_activitynet(annotations_by_video, settings)
    if is_human_actions(document):
        check_duplicate_keys(content)
        return read_human_actions(document)
    if sheets := read_known_json(document, settings):
        check_duplicate_keys(content)
        return sheets
    raise DataError(
        "it is JSON, but not a Label Studio export, a VIA 3 project, ActivityNet "
        "ground truth or a HumanActions file. Convert it, or move it elsewhere."
    )
