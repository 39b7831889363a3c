"""Generate seeded synthetic campaigns: `python -m benchmarks.campaign DIR ROWS`.

As in the paper's data, a sheet describes a 30 s video in about 28 rows from a long-tailed
vocabulary. A video's two annotators label mostly the same events with different boundaries, and a
few rows are invalid.
"""

import io
import json
import sys
import zipfile
from pathlib import Path
from xml.sax.saxutils import escape

import numpy as np
import pandas as pd
from loky import ProcessPoolExecutor
from xlsxwriter import Workbook

from benchmarks.measurement import get_data_directory
from scenefold.formats.sheet import FIELDS
from scenefold.workspace import Workspace

PAPER_ROW_COUNT = 5_554
ROWS_PER_SHEET = 27.78
LABEL_PROBABILITY = 0.8
"""The probability that a given annotator labels a given event."""

_SYLLABLES = [consonant + vowel for consonant in "bdfghklmnprstw" for vowel in "aeiou"]
_SHEET_PART, _STRINGS_PART = "xl/worksheets/sheet1.xml", "xl/sharedStrings.xml"
_NAMESPACE = 'xmlns="http://schemas.openxmlformats.org/spreadsheetml/2006/main"'


def generate_campaign(
    row_count: int,
    seed: int = 0,
    video_count: int | None = None,
    annotators_per_video: int = 2,
    mean_duration_s: int = 30,
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return a catalog and about `row_count` rows of annotator, video_id, times and triplet."""
    rng = np.random.default_rng(seed)
    video_count = video_count or max(round(row_count / annotators_per_video / ROWS_PER_SHEET), 1)
    video_ids = pd.Series(
        [np.base_repr(n, 36) for n in 36**4 + rng.choice(35 * 36**4, video_count, False)]
    )
    durations = (mean_duration_s * rng.uniform(0.7, 1.3, video_count)).round(2)
    descriptions = ["A person tidies up and another person walks in.", "A person eats. They leave."]
    catalog = pd.DataFrame(
        {
            "id": video_ids,
            "descriptions": rng.choice(descriptions, video_count),
            "length": durations,
        }
    )

    event_count = round(row_count / annotators_per_video / LABEL_PROBABILITY)
    video_indices = np.sort(np.arange(event_count) % video_count)
    event_starts = np.floor(durations[video_indices] * rng.random(event_count) ** 1.3)
    event_durations = np.where(
        rng.random(event_count) < 0.15, 0, np.ceil(rng.exponential(8, event_count))
    )
    subject_indices = rng.choice(3, event_count, p=[0.53, 0.46, 0.01])
    predicate_indices, object_indices = (
        _sample_zipf(rng, event_count, 3_000),
        _sample_zipf(rng, event_count, 5_000),
    )
    object_indices[rng.random(event_count) < 0.25] = -1

    event_indices, annotator_offsets = np.nonzero(
        rng.random((event_count, annotators_per_video)) < LABEL_PROBABILITY
    )
    jitter = rng.choice([-1, 0, 1], (2, len(event_indices)), p=[0.2, 0.6, 0.2])
    max_times = np.ceil(durations[video_indices[event_indices]] - 0.8)
    starts = np.clip(event_starts[event_indices] + jitter[0], 0, max_times)
    ends = np.clip(
        starts + event_durations[event_indices] + jitter[1] * (event_durations[event_indices] > 0),
        starts,
        max_times,
    )
    ends[rng.random(len(event_indices)) < 0.002] = 0
    annotator_count = max(annotators_per_video, 12)
    annotator_names = pd.Series([f"annotator-{n:02}" for n in range(annotator_count)])
    rows = pd.DataFrame(
        {
            "annotator": annotator_names.array[
                (video_indices[event_indices] + annotator_offsets) % annotator_count
            ],
            "video_id": video_ids.array[video_indices[event_indices]],
            "start_time": starts,
            "end_time": ends,
            "subject": pd.array(["d1", "d2", "d3"], "str")[subject_indices[event_indices]],
            "predicate": _generate_words(3_000, "")[predicate_indices[event_indices]],
            "object": _generate_words(5_000, "n")[object_indices[event_indices]],
        }
    )
    order = np.lexsort((starts, annotator_offsets, video_indices[event_indices]))
    return catalog, rows.take(order).reset_index(drop=True)


def tile_paper_data(row_count: int) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return a catalog and about `row_count` rows: the paper's sheets repeated under new video ids.

    Times are timedeltas as a spreadsheet stores them, so a typed 0:10 is ten minutes.
    """
    data_directory = get_data_directory()
    sheets = json.loads((data_directory / "human-actions/annotation_data.json").read_bytes())
    rows = pd.DataFrame(
        {"video_id": Path(name).stem, **row} for name, sheet in sheets.items() for row in sheet
    ).rename(columns={"action": "predicate"})
    for edge in ("start_time", "end_time"):
        rows[edge] = pd.to_timedelta((rows[edge] / 60).round(), "min")
    catalog = pd.read_csv(data_directory / "charades/Charades_v1_test.csv", dtype={"id": str})
    catalog = catalog.loc[catalog["id"].isin(rows["video_id"]), ["id", "descriptions", "length"]]
    tiles = range(max(round(row_count / len(rows)), 1))
    return pd.concat(catalog.assign(id=catalog["id"] + f"T{n}") for n in tiles), pd.concat(
        rows.assign(video_id=rows["video_id"] + f"T{n}", annotator=f"annotator-{n % 12:02}")
        for n in tiles
    ).reset_index(drop=True).fillna("")


def write_campaign(
    directory: Path, catalog: pd.DataFrame, rows: pd.DataFrame, as_workbooks: bool = True
) -> None:
    """Create a workspace in `directory` with `catalog`, and submit `rows`.

    Writes one workbook per annotator and video if `as_workbooks`, else one CSV per annotator.
    """
    directory.mkdir(parents=True)
    catalog.to_csv(directory / "catalog.csv", index=False)
    workspace = Workspace.create(directory, directory / "catalog.csv")
    write_submissions = _write_workbooks if as_workbooks else _write_csv
    with ProcessPoolExecutor() as executor:
        futures = [
            executor.submit(
                write_submissions,
                workspace.submissions / str(name),
                annotator_rows.drop(columns="annotator"),
            )
            for name, annotator_rows in rows.groupby("annotator")
        ]
    for future in futures:
        future.result()


def _fill_workbook_template(template: bytes, rows: list[tuple[object, ...]]) -> bytes:
    """Return the xlsx `template` filled with `rows`, which is much faster than XlsxWriter."""
    string_indices: dict[object, int] = {}

    def format_cell(reference: str, value: object) -> str:
        if isinstance(value, str):
            string_index = string_indices.setdefault(value, len(string_indices))
            return f'<c r="{reference}" t="s"><v>{string_index}</v></c>'
        if isinstance(value, pd.Timedelta):
            return f'<c r="{reference}" s="1"><v>{value / pd.Timedelta(days=1)!r}</v></c>'
        return f'<c r="{reference}"><v>{value:g}</v></c>'

    rows_xml = "".join(
        f'<row r="{row_number}">'
        + "".join(
            format_cell(f"{column}{row_number}", cell_value)
            for column, cell_value in zip("ABCDE", row, strict=True)
            if cell_value != ""
        )
        + "</row>"
        for row_number, row in enumerate([FIELDS, *rows], 1)
    )
    dimension_xml = f'<dimension ref="A1:E{len(rows) + 1}"/>'
    strings_xml = "".join(
        f"<si><t xml:space='preserve'>{escape(str(text))}</t></si>" for text in string_indices
    )
    file = io.BytesIO(template)
    with zipfile.ZipFile(file, "a", zipfile.ZIP_DEFLATED) as archive:
        sheet = (
            f"<worksheet {_NAMESPACE}>{dimension_xml}<sheetData>{rows_xml}</sheetData></worksheet>"
        )
        archive.writestr(_SHEET_PART, sheet)
        archive.writestr(_STRINGS_PART, f"<sst {_NAMESPACE}>{strings_xml}</sst>")
    return file.getvalue()


def _build_workbook_template() -> bytes:
    """Return an XlsxWriter workbook without its worksheet and shared-strings parts."""
    full_workbook, template = io.BytesIO(), io.BytesIO()
    with Workbook(full_workbook, {"in_memory": True}) as book:
        sheet = book.add_worksheet()
        sheet.write_row(0, 0, FIELDS)
        sheet.write(1, 0, 0, book.add_format({"num_format": "h:mm"}))  # It becomes style 1.
    with zipfile.ZipFile(full_workbook) as source, zipfile.ZipFile(template, "w") as target:
        for part in source.infolist():
            if part.filename not in (_SHEET_PART, _STRINGS_PART):
                target.writestr(part, source.read(part))
    return template.getvalue()


def _write_workbooks(directory: Path, rows: pd.DataFrame) -> None:
    directory.mkdir()
    cells = list(zip(*(rows[field].tolist() for field in FIELDS), strict=True))
    template = _build_workbook_template()
    for video_id, row_indices in rows.groupby("video_id").indices.items():
        (directory / f"{video_id}.xlsx").write_bytes(
            _fill_workbook_template(template, [cells[n] for n in row_indices])
        )


def _write_csv(directory: Path, rows: pd.DataFrame) -> None:
    directory.mkdir()
    rows.to_csv(directory / "labels.csv", index=False, float_format="%g")


def _sample_zipf(rng: np.random.Generator, sample_count: int, word_count: int) -> np.ndarray:
    """Draw `sample_count` Zipf-distributed indices below `word_count`."""
    weights = 1 / np.arange(2, word_count + 2) ** 1.3
    return rng.choice(word_count, sample_count, p=weights / weights.sum())


def _generate_words(word_count: int, suffix: str) -> pd.api.extensions.ExtensionArray:
    """Return `word_count` distinct pseudo-words ending in `suffix`, followed by an empty string."""
    word_numbers = np.random.default_rng(word_count).choice(
        len(_SYLLABLES) ** 3, word_count, replace=False
    )
    syllable_indices = np.unravel_index(word_numbers, (len(_SYLLABLES),) * 3)
    words = [
        "".join(_SYLLABLES[n] for n in word) + suffix
        for word in zip(*syllable_indices, strict=True)
    ]
    return pd.array([*words, ""], "str")


if __name__ == "__main__":
    write_campaign(Path(sys.argv[1]), *generate_campaign(int(sys.argv[2])))
