"""Prepare the dashboard's lists of fixes: the rows of each message, and the workbooks."""

import base64
import json
from bisect import bisect
from collections.abc import Sequence
from itertools import accumulate

import pyarrow as pa

from scenefold.core.database import Database
from scenefold.report.advice import fetch_advice, format_advice_lines
from scenefold.report.fixes import build_fix_workbook, fetch_fixes
from scenefold.report.models import AnnotatorMetrics

MAX_FIXES_IN_MESSAGE = 200
"""The message for a longer list refers to the workbook."""
MAX_WORKBOOK_ROWS = 1_000
"""The limit for all embedded workbooks together. XlsxWriter takes about 0.1 ms per row."""


def serialize_fix_lists(
    database: Database, failing_rows: pa.Table, annotators: Sequence[AnnotatorMetrics]
) -> list[str]:
    """Return the lists of fixes of `annotators` as JSON objects, shortest list first.

    The keys are `annotator`, `advice` (lines of the message), `fixes` (null above
    `MAX_FIXES_IN_MESSAGE`) and `workbook` (base64, null beyond `MAX_WORKBOOK_ROWS`). The last two
    are also null if `failing_rows` lacks some of the annotator's fixes.
    """
    fix_counts = {entry.annotator: entry.to_fix for entry in annotators}
    advice = fetch_advice(database, annotators)
    row_counts = {name: count + len(advice.get(name, [])) for name, count in fix_counts.items()}
    names = sorted(filter(row_counts.get, row_counts), key=row_counts.__getitem__)
    with_message = {name for name in names if fix_counts[name] <= MAX_FIXES_IN_MESSAGE}
    cumulative_counts = list(accumulate(row_counts[name] for name in names))
    with_workbook = set(names[: bisect(cumulative_counts, MAX_WORKBOOK_ROWS)])
    database.register_table("failing_rows", failing_rows)
    fixes_by_annotator = fetch_fixes(database, "failing_rows", list(with_message | with_workbook))
    fix_lists = []
    for name in names:
        own_advice, fixes = advice.get(name, []), fixes_by_annotator.get(name, [])
        is_complete = len(fixes) == fix_counts[name]
        fix_list = {
            "annotator": name,
            "advice": format_advice_lines(own_advice, MAX_FIXES_IN_MESSAGE),
            "fixes": fixes if is_complete and name in with_message else None,
            "workbook": (
                base64.b64encode(build_fix_workbook(own_advice + fixes)).decode()
                if is_complete and name in with_workbook
                else None
            ),
        }
        fix_lists.append(json.dumps(fix_list))
    return fix_lists
