"""Tests for the ActivityNet reader."""

import json

import pytest

from exports import parse_file_warnings, parse_rows
from scenefold import DataError
from scenefold.core.settings.reading import ReadingSettings
from scenefold.formats.registry import read_predictions

ANNOTATION = {"segment": [1, "3.5"], "label": "hold: cup"}
VIDEOS = {"V1": {"duration": 30, "annotations": [ANNOTATION]}, "V2": {"annotations": []}}
RESULTS = {"version": "1.3", "results": {"V1": [ANNOTATION | {"score": 0.25}]}, "external_data": {}}


@pytest.mark.parametrize("document", [VIDEOS, {"version": "1.3", "database": VIDEOS}])
def test_label_is_predicate_and_empty_video_is_not_submitted(document):
    assert parse_rows("x.json", document) == [("V1", 1, 3.5, "", "hold: cup", "")]
    assert parse_rows("x.json", document, tools={"notation": True})[0][4:] == ("hold", "cup")
    assert "not submitted: V2." in parse_file_warnings("x.json", document)


def test_detections_are_read_as_predictions():
    [sheet] = read_predictions("x.json", json.dumps(RESULTS).encode(), ReadingSettings())
    assert (sheet.cells["video_id"], sheet.cells["score"]) == (["V1"], [0.25])


INVALID_DOCUMENTS = {
    "scenefold score": RESULTS,
    r"annotations of V1 .*0\.segment\.1": {"V1": {"annotations": [{"segment": [1]}]}},
    "“V1” twice": b'{"V1": {"annotations": []}, "V1": {"annotations": []}}',
}


@pytest.mark.parametrize("error_pattern", INVALID_DOCUMENTS)
def test_invalid_ground_truth_raises_data_error(error_pattern):
    with pytest.raises(DataError, match=error_pattern):
        parse_rows("x.json", INVALID_DOCUMENTS[error_pattern])
