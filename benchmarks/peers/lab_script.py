"""The baseline script, from workbooks to Parquet: `python -m benchmarks.peers.lab_script DIR OUT`.

It produces no findings, provenance, audit, agreement, review queue, manifest or dashboard.
"""

import sys
from pathlib import Path

import great_expectations as gx
import pandas as pd
from great_expectations import expectations as gxe
from openpyxl import load_workbook

from benchmarks.peers.with_pyannote import merge_and_build_models

TRIPLET = ["subject", "predicate", "object"]


def main(campaign: Path, output_directory: Path) -> None:
    """Validate and merge the workbooks of `campaign`, and write the labels, scenes and facts."""
    catalog = pd.read_csv(campaign / "catalog.csv", dtype={"id": str}, keep_default_na=False)
    is_selected = catalog["descriptions"].str.contains(
        r"(?i)\b(?:another person|another people|they)\b"
    )
    lengths = catalog[is_selected].set_index("id")["length"]

    records = []
    for path in campaign.glob("submissions/*/*.xlsx"):
        header, *cells = load_workbook(path, read_only=True).active.iter_rows(values_only=True)
        source = {"annotator": path.parent.name, "video_id": path.stem}
        records += [dict(zip(header, row, strict=True), **source) for row in cells]
    rows = pd.DataFrame(records)
    for name in TRIPLET:
        rows[name] = rows[name].str.normalize("NFKC").str.strip()
    rows["object"] = rows["object"].replace("φ", None)
    for name in ("start_time", "end_time"):
        if rows[name].dtype == object:  # A typed 0:10 was stored as ten minutes.
            rows[name] = rows[name].map(lambda clock: 60 * clock.hour + clock.minute)
    rows["length"] = rows["video_id"].map(lengths)
    rows["past_end"] = rows["start_time"] - rows["length"]

    source = gx.get_context(mode="ephemeral").data_sources.add_pandas("rows")
    batches = source.add_dataframe_asset("rows").add_batch_definition_whole_dataframe("all")
    required_columns = ["start_time", "end_time", "subject", "predicate", "length"]
    expectations = [
        *(gxe.ExpectColumnValuesToNotBeNull(column=name) for name in required_columns),
        gxe.ExpectColumnValuesToMatchRegex(column="subject", regex=r"^d[1-9]\d*$"),
        gxe.ExpectColumnValuesToBeBetween(column="past_end", max_value=1),
        gxe.ExpectColumnPairValuesAToBeGreaterThanB(
            column_A="end_time", column_B="start_time", or_equal=True
        ),
    ]
    suite = gx.ExpectationSuite(name="rows", expectations=expectations)
    validation = batches.get_batch({"dataframe": rows}).validate(suite, result_format="COMPLETE")
    rows = rows.drop(
        {n for result in validation.results for n in result.result["unexpected_index_list"]}
    )

    for name in ("start_time", "end_time"):
        rows[name] = (rows[name].clip(upper=rows["length"]) * 1000).round().astype(int)
    row_columns = ["annotator", "video_id", "start_time", "end_time", *TRIPLET]
    valid_rows = rows.fillna({"object": ""})[row_columns]
    durations = (lengths * 1000).round().astype(int).to_dict()
    columns = {
        "labels": ["video_id", "start_ms", "end_ms", *TRIPLET],
        "scenes": ["video_id", "scene", "start_ms", "end_ms"],
        "facts": ["video_id", "scene", *TRIPLET],
    }
    tables = merge_and_build_models(valid_rows.itertuples(index=False, name=None), durations)
    for (name, column_names), table in zip(columns.items(), tables, strict=True):
        pd.DataFrame(table, columns=column_names).to_parquet(output_directory / f"{name}.parquet")


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))
