"""Define the result of evaluating a formula on a release."""

from dataclasses import dataclass
from typing import Any

import pyarrow as pa

from scenefold.core.preview import Preview, Previewable

EXAMPLES_SCHEMA = pa.schema(
    {
        "video_id": pa.string(),
        "variable": pa.string(),
        "value": pa.string(),
        "name": pa.string(),
        "start_time": pa.float64(),
        "end_time": pa.float64(),
    }
)


@dataclass(frozen=True, repr=False)
class Answer(Previewable):
    """The per-video verdicts of one formula, with its examples or variable bindings."""

    formula: str
    verdicts: pa.Table
    """Columns video_id and holds, one row per video.

    If the formula has free variables, `holds` is whether the video has at least one binding.
    """
    examples: pa.Table
    """Witnesses where the formula holds and counter-examples where it fails, one value per row."""
    bindings: pa.Table | None = None
    """The satisfying assignments of the free variables, or None if there are no free variables.

    Has the column video_id and, per variable, a struct of its value and its times or name.
    """

    @property
    def videos(self) -> list[str]:
        """Return the ids of the videos in which the formula holds."""
        return list(self.verdicts["video_id"].filter(self.verdicts["holds"]).to_pylist())

    def records(self) -> list[dict[str, Any]]:
        """Return one dictionary per video, in the format of `scenefold query --json`."""
        records = {row["video_id"]: row for row in self.verdicts.to_pylist()}
        if self.bindings is not None:
            for record in records.values():
                record["bindings"] = []
            for row in self.bindings.to_pylist():
                records[row.pop("video_id")]["bindings"].append(row)
            return list(records.values())
        for record in records.values():
            record |= {"witnesses": [], "counterexamples": []}
        for row in self.examples.to_pylist():
            record = records[row.pop("video_id")]
            example = {column: value for column, value in row.items() if value is not None}
            record["witnesses" if record["holds"] else "counterexamples"].append(example)
        return list(records.values())

    def _build_preview(self) -> Preview:
        from scenefold.logic.formatting import build_answer_preview  # It imports this module.

        return build_answer_preview(self)
