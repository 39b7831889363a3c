"""Assign findings to annotators or the lab lead, and write each annotator's workbook of fixes."""

import io
from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime
from pathlib import Path

import pyarrow as pa
from xlsxwriter import Workbook

from scenefold.core.database import Database, Record, open_database
from scenefold.core.errors import UsageError
from scenefold.core.files import build_unique_file_stems
from scenefold.core.rules import Rule, get_builtin_rules_by_id
from scenefold.formats.sheet import FIELDS
from scenefold.report.advice import ADVICE_TABLES, fetch_advice
from scenefold.report.campaign_status import load_last_build
from scenefold.report.fix_directory import save_workbooks
from scenefold.report.models import AnnotatorMetrics
from scenefold.workspace import Workspace
from scenefold.workspace.expectations import load_custom_rules

FIX_COLUMN_WIDTHS = {
    "file": 24,
    "sheet": 12,
    "row": 6,
    "video_id": 12,
    "severity": 9,
    "message": 56,
    "remedy": 48,
    **dict.fromkeys(FIELDS, 14),
}
"""The columns of an annotator's workbook, with their widths in characters."""

_MAX_IN_MEMORY_ROWS = 10_000
"""XlsxWriter is faster in memory, so only longer lists are streamed through temporary files."""

_ROW_JOIN_CONDITION = """f.file = r.file AND f.row = r.row AND f.sheet IS NOT DISTINCT FROM r.sheet
    AND f.annotator = r.annotator AND f.video_id IS NOT DISTINCT FROM r.video_id"""


def define_assigned_findings(database: Database, rules: Mapping[str, Rule]) -> None:
    """Create the view `assigned_findings`: `findings` plus the columns `request` and `assignee`.

    `request` comes from `rules`. `assignee` is "annotator" or "lead", or null for severity `info`,
    which covers repairs and the warnings that a reviewer has resolved.
    """
    requests = [rule.request for rule in rules.values()]
    database.register_table("requests", pa.table({"rule": list(rules), "request": requests}))
    database.create_view("assigned_findings", build_assignee_sql("findings"))


def build_assignee_sql(findings_table: str) -> str:
    """Return a query that adds the columns `request` and `assignee` to `findings_table`."""
    return f"""SELECT *, CASE
            WHEN severity = 'info' THEN NULL
            WHEN annotator IS NULL OR request IS NULL OR file LIKE 'decisions/%' THEN 'lead'
            ELSE 'annotator' END AS assignee
        FROM {findings_table} LEFT JOIN requests USING (rule)"""


def build_raw_row_join_sql(findings_table: str) -> str:
    """Return a subquery that joins each finding in `findings_table` to the raw cells of its row."""
    return f"""(SELECT f.*, {", ".join(f"r.{field}" for field in FIELDS)} FROM {findings_table} f
        LEFT JOIN (
            SELECT DISTINCT ON (annotator, file, sheet, row, video_id) * FROM rows r
            SEMI JOIN {findings_table} f USING (file, row)
        ) r ON {_ROW_JOIN_CONDITION})"""


def write_fix_workbooks(workspace: Workspace) -> list[Path]:
    """Write a workbook to `build/fixes/` per annotator with fixes or advice; return the paths.

    Raises `UsageError` unless the last build attempt finished.
    """
    # The lock keeps a build from replacing the tables while they are read.
    with workspace.lock("finish"), open_database() as database:
        build = load_last_build(workspace)
        if build.outdated_reason:
            failure_reasons = [] if build.unfinished_build else build.reasons
            remedy = "Fix that and run" if failure_reasons else "Wait for it, or run"
            raise UsageError(
                "\n  ".join([build.outdated_reason, *failure_reasons])
                + "\nNo list was written, because the findings are those of an earlier build. "
                f"{remedy} `scenefold build`, then run `scenefold fixes` again."
            )
        custom_rules = load_custom_rules(workspace.expectations)
        for name in ("findings", "rows", *ADVICE_TABLES):
            if not (path := workspace.build / f"{name}.parquet").is_file():
                raise UsageError(f"{path} does not exist. Run `scenefold build` first.")
            database.register_table(name, path)
        define_assigned_findings(
            database, get_builtin_rules_by_id() | {rule.rule: rule for rule in custom_rules}
        )
        annotator_findings = database.fetch_table(
            "FROM assigned_findings WHERE assignee = 'annotator'"
        )
        database.register_table("annotator_findings", annotator_findings)
        database.register_table(
            "fixes", database.fetch_table(f"FROM {build_raw_row_join_sql('annotator_findings')}")
        )
        return save_workbooks(workspace.build, _generate_workbooks(database, build.annotators))


def _generate_workbooks(
    database: Database, annotators: Sequence[AnnotatorMetrics]
) -> Iterator[tuple[str, bytes]]:
    """Yield the file name and content of a workbook per annotator with `fixes` rows or advice."""
    advice = fetch_advice(database, annotators)
    names = sorted({*database.fetch_values("SELECT DISTINCT annotator FROM fixes"), *advice})
    for name, stem in build_unique_file_stems(names).items():
        fixes = fetch_fixes(database, "fixes", [name])[name]
        yield f"fixes-{stem}.xlsx", build_fix_workbook(advice.get(name, []) + fixes)


def fetch_fixes(
    database: Database, findings_table: str, annotators: Sequence[str]
) -> dict[str, list[Record]]:
    """Return the fixes of each of `annotators` in file order, with the keys `FIX_COLUMN_WIDTHS`.

    `findings_table` must have the columns that `build_assignee_sql` and `build_raw_row_join_sql`
    add. `file` becomes relative to the annotator's directory, and `remedy` is the rule's `request`.
    """
    fixes_by_annotator: dict[str, list[Record]] = {annotator: [] for annotator in annotators}
    for fix in database.fetch_records(
        f"""SELECT annotator, request, {", ".join(FIX_COLUMN_WIDTHS)} FROM {findings_table}
        WHERE assignee = 'annotator' AND list_contains(?::VARCHAR[], annotator)
        ORDER BY file, sheet NULLS FIRST, row, video_id, message""",
        annotators,
    ):
        annotator = fix.pop("annotator")
        fix["remedy"] = fix.pop("request")
        fix["file"] = fix["file"] and fix["file"].removeprefix(f"submissions/{annotator}/")
        fixes_by_annotator[annotator].append(fix)
    return fixes_by_annotator


def build_fix_workbook(fixes: Sequence[Record]) -> bytes:
    """Return an XLSX file of `fixes`, from `fetch_advice` and `fetch_fixes`. Text stays text."""
    content = io.BytesIO()
    storage_mode = "in_memory" if len(fixes) <= _MAX_IN_MEMORY_ROWS else "constant_memory"
    with Workbook(content, {storage_mode: True}) as workbook:
        # The default is the current time, which would make the dashboard's data irreproducible.
        workbook.set_properties({"created": datetime(2000, 1, 1)})
        sheet = workbook.add_worksheet("fixes")
        sheet.freeze_panes(1, 0)
        for column_index, width in enumerate(FIX_COLUMN_WIDTHS.values()):
            sheet.set_column(column_index, column_index, width)
        sheet.write_row(0, 0, FIX_COLUMN_WIDTHS, workbook.add_format({"bold": True}))
        wrap_format = workbook.add_format({"text_wrap": True, "valign": "top"})
        # XlsxWriter would otherwise convert some strings to formulas or hyperlinks.
        sheet.add_write_handler(str, lambda sheet, *cell: sheet.write_string(*cell))
        for row_index, fix in enumerate(fixes, 1):
            sheet.write_row(row_index, 0, map(fix.get, FIX_COLUMN_WIDTHS), wrap_format)
    return content.getvalue()
