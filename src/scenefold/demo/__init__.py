"""Write the sample campaign. Its videos are synthetic and its rows are model-labelled."""

import csv
import shutil
from collections import defaultdict
from pathlib import Path

import ffmpeg
from xlsxwriter import Workbook

from scenefold.core.errors import UsageError
from scenefold.core.intervals import MS_PER_SECOND
from scenefold.workspace import REFERENCES_DIRECTORY, SETTINGS_FILE, Workspace
from scenefold.workspace.assignments import Assignments, save_assignments
from scenefold.workspace.catalog import read_catalog
from scenefold.workspace.videos.ffmpeg_runner import has_ffmpeg, run_ffmpeg
from scenefold.workspace.vocabulary import import_word_list

_SAMPLE_DIRECTORY = Path(__file__).parent / "sample"
_NOTICE_FILE = "SAMPLE.md"
_WORKBOOK_ANNOTATOR = "annotator-b"
_PENDING_ASSIGNMENT = ("annotator-c", "POR13")

_BACKGROUND_FILTER = (
    "color=0xe9edf3:size=384x216:rate=10:duration={seconds},drawbox=y=168:c=0xd3d9e3:t=fill"
)
_SILHOUETTE_ALPHA = "255*clip(max(15-hypot(X-24,Y-16),23-hypot(X-24,max(58-Y,0))),0,1)"
_SILHOUETTE_FILTER = (
    "color={colour}:size=48x112:rate=1:duration=1,format=yuva420p,"
    f"geq=lum='p(X,Y)':cb='p(X,Y)':a='{_SILHOUETTE_ALPHA}'"
)


def write_demo(directory: Path) -> None:
    """Write the sample workspace to `directory`, unless it already contains the sample.

    Raises `UsageError` if `directory` contains anything else. Videos are rendered only if ffmpeg is
    installed.
    """
    if (directory / _NOTICE_FILE).exists() and (directory / SETTINGS_FILE).exists():
        return
    if directory.exists() and any(directory.iterdir()):
        raise UsageError(f"{directory} is not empty. Choose a new directory for the demo.")
    directory.mkdir(parents=True, exist_ok=True)
    for name in (_NOTICE_FILE, "catalog.csv"):
        shutil.copyfile(_SAMPLE_DIRECTORY / name, directory / name)
    video_directory = directory / "videos" if has_ffmpeg() else None
    workspace = Workspace.create(directory, directory / "catalog.csv", video_directory)
    if video_directory:
        _render_clips(directory / "catalog.csv", video_directory)

    with (_SAMPLE_DIRECTORY / "rows.csv").open(encoding="utf-8", newline="") as file:
        (_, _, *header), *rows = csv.reader(file)
    sheets: dict[tuple[str, str], list[list[str]]] = defaultdict(lambda: [header])
    for annotator, video_id, *cells in rows:
        sheets[annotator, video_id].append(cells)
    for (annotator, video_id), sheet_rows in sheets.items():
        (workspace.submissions / annotator).mkdir(exist_ok=True)
        write_sheet = _write_workbook if annotator == _WORKBOOK_ANNOTATOR else _write_csv
        write_sheet(workspace.submissions / annotator / video_id, sheet_rows)

    (reference_directory := directory / REFERENCES_DIRECTORY / "expert").mkdir(parents=True)
    shutil.copyfile(_SAMPLE_DIRECTORY / "reference.csv", reference_directory / "labels.csv")

    video_ids_by_annotator = defaultdict(list)
    for annotator, video_id in sorted([*sheets, _PENDING_ASSIGNMENT]):
        video_ids_by_annotator[annotator].append(video_id)
    save_assignments(workspace.assignments, Assignments(videos=video_ids_by_annotator))
    import_word_list(workspace, _SAMPLE_DIRECTORY / "words.csv", by="sample")


def _render_clips(catalog_path: Path, output_directory: Path) -> None:
    """Render a placeholder clip of two moving silhouettes for each video in the catalog."""
    output_directory.mkdir()
    clips = []
    for index, video in enumerate(read_catalog(catalog_path).to_pylist()):
        filter_graph = [
            f"{_BACKGROUND_FILTER.format(seconds=video['duration_ms'] / MS_PER_SECOND)}[room]",
            f"{_SILHOUETTE_FILTER.format(colour='0x7f9fe0')}[d1]",
            f"{_SILHOUETTE_FILTER.format(colour='0xe3a672')}[d2]",
            f"[room][d1]overlay=x=90+60*sin(t/4+{index}):y=72[alone]",
            f"[alone][d2]overlay=x=250+60*cos(t/3+{index}):y=80",
        ]
        clip = ffmpeg.input(";".join(filter_graph), format="lavfi")
        clips.append(
            clip.output(f"file:{output_directory / video['video_id']}.mp4", pix_fmt="yuv420p")
        )
    if error_message := run_ffmpeg(ffmpeg.merge_outputs(*clips), timeout=300).error_message:
        raise UsageError(f"ffmpeg could not render the sample's clips: {error_message}")


def _write_csv(path_stem: Path, sheet_rows: list[list[str]]) -> None:
    with path_stem.with_suffix(".csv").open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows(sheet_rows)


def _write_workbook(path_stem: Path, sheet_rows: list[list[str]]) -> None:
    with Workbook(path_stem.with_suffix(".xlsx")) as workbook:
        sheet = workbook.add_worksheet()
        for row_index, row in enumerate(sheet_rows):
            sheet.write_row(row_index, 0, row)
