"""Write decision log lines in the format of docs/decisions.md, and read the build's results."""

import json
from datetime import UTC, datetime
from uuid import uuid4

import pyarrow.parquet as pq

from scenefold import open_release


def parse_row_key(text, **extra_fields):
    """Parse `text` such as "ann:0,4,d1,run," into a row key, adding `extra_fields`."""
    annotator, _, cells = text.partition(":")
    start, end, *triplet_cells = cells.split(",")
    times = {"start": float(start), "end": float(end) if end[0].isdigit() else end}
    return {
        "annotator": annotator,
        **times,
        **parse_triplet(",".join(triplet_cells)),
        **extra_fields,
    }


def parse_triplet(text):
    """Parse `text` such as "d1,hold,cup" into a triplet. An empty object becomes None."""
    subject, predicate, object_name = text.split(",")
    return {"subject": subject, "predicate": predicate, "object": object_name or None}


def append_decision(campaign, kind, video_id=None, *rows, by="Mika", **fields):
    """Append a decision of `kind` to the log of the reviewer `by`, and return its id.

    Each of `rows` is a row key, or text for `parse_row_key`.
    """
    decision = {"kind": kind, "by": by, "video_id": video_id, "format": 2, "id": uuid4().hex[:16]}
    decision |= {"at": datetime.now(UTC).isoformat(), **fields}
    decision["rows"] = [parse_row_key(row) if isinstance(row, str) else row for row in rows]
    (campaign.root / "decisions").mkdir(exist_ok=True)
    with (campaign.root / f"decisions/{by.lower()}.jsonl").open("a", encoding="utf-8") as log_file:
        log_file.write(json.dumps(decision) + "\n")
    return decision["id"]


def read_build_counts(campaign):
    """Return the `counts` of `campaign`'s `build/summary.json`."""
    return json.loads((campaign.root / "build/summary.json").read_bytes())["counts"]


def read_release_text(campaign):
    """Return the content of all tables and other files of the latest release, in lowercase."""
    release_directory = campaign.root / "releases" / open_release(campaign.root).version
    return " ".join(
        str(pq.read_table(path).to_pydict())
        if path.suffix == ".parquet"
        else path.read_text("utf-8")
        for path in release_directory.iterdir()
    ).lower()
