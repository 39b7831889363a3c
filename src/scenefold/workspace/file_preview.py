"""Read and validate one submission file on its own, as a build would."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from scenefold.core.errors import DataError
from scenefold.core.joins import left_join
from scenefold.core.rules import Rule
from scenefold.core.settings.reading import ReadingSettings
from scenefold.formats.limits import FILE_TOO_LARGE_MESSAGE, MAX_FILE_BYTES
from scenefold.stages.ingest.annotator_columns import rename_annotators, resolve_annotators
from scenefold.stages.ingest.files import ParsedFile
from scenefold.stages.ingest.parse_rows import parse_rows
from scenefold.stages.validate.files import check_files
from scenefold.stages.validate.findings import concat_findings
from scenefold.stages.validate.rows import ValidationResult, check_rows
from scenefold.stages.validate.validator import Validator
from scenefold.workspace.submission_loader import build_batch, read_file
from scenefold.workspace.submissions import escape_undecodable_bytes


@dataclass(frozen=True)
class FilePreview:
    """A parsed file that has not been validated."""

    files: pa.Table
    rows: pa.Table
    durations: pa.Table
    """The video_id and duration_ms of the videos that count as selected."""
    settings: ReadingSettings

    def count_final_rows(self) -> int:
        """Return the number of leading `rows` whose values `validate` cannot change.

        Validation only replaces a time with the video's duration, if it is later or is `end`.
        """
        rows = left_join(self.rows, self.durations, ["video_id"])
        is_late = pc.greater(
            pc.max_element_wise(rows["start_ms"], rows["end_ms"]), rows["duration_ms"]
        )
        first_index: int = pc.index(pc.or_kleene(is_late, rows["ends_with_video"]), True).as_py()
        return len(rows) if first_index < 0 else first_index

    def validate(self, custom_rules: Sequence[Rule] = ()) -> ValidationResult:
        """Return the validated rows and the file's findings. This imports Great Expectations."""
        validator = Validator()
        rows, findings = check_rows(self.rows, self.durations, custom_rules, validator)
        file_findings = check_files(self.files, self.settings, validator)
        return ValidationResult(rows, concat_findings([file_findings, findings]))


def preview_file(path: Path, catalog: pa.Table | None, settings: ReadingSettings) -> FilePreview:
    """Parse the file at `path`, or raise `DataError`.

    Every video of `catalog` counts as selected. Without a catalog, no duration is known.
    """
    name = escape_undecodable_bytes(str(path))
    try:
        if path.stat().st_size > MAX_FILE_BYTES:
            raise DataError(FILE_TOO_LARGE_MESSAGE)
        sheets = read_file(name, path.read_bytes(), settings)
    except DataError as error:
        raise DataError(f"{name} was not read: {error}") from error
    files, raw_rows = build_batch([ParsedFile(name, None, "", sheets)], settings)
    rows = parse_rows(raw_rows, catalog, settings)
    annotators = rows["annotator"].unique().to_pylist()
    rows = rename_annotators(rows, resolve_annotators(annotators, settings.tools.annotators, ()))
    if catalog is None:
        video_ids = pc.unique(rows["video_id"]).drop_null()
        catalog = pa.table(
            {"video_id": video_ids, "duration_ms": pa.nulls(len(video_ids), pa.int64())}
        )
    return FilePreview(files, rows, catalog.select(["video_id", "duration_ms"]), settings)
