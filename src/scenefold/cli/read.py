"""The `read` command, which shows how one submission file is parsed."""

import csv
import io
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from scenefold.cli.terminal import EXISTING_FILE

if TYPE_CHECKING:
    import pyarrow as pa

# A build quarantines rows that violate these rules, but their values parse unambiguously.
_NON_PARSE_ERROR_RULES = {
    "end-before-start",
    "end-unset",
    "start-past-video",
    "subject-not-person",
    "subjects-are-names",
}
# All findings of one of these rules have the same cause, so they are printed once.
_SINGLE_CAUSE_RULES = {
    "time-unit-open",
    "time-rate-missing",
    "time-point-open",
    "time-in-minutes",
    "time-not-minutes",
    "time-frames-ambiguous",
    "time-integers-ambiguous",
    "times-misfit",
    "times-too-brief",
    "duration-unknown",
    "encoding-uncertain",
}
_CONTROL_CHARACTER_ESCAPES = {
    code: ascii(chr(code))[1:-1] for code in (*range(0x20), *range(0x7F, 0xA0))
}


@click.command()
@click.argument("file", type=EXISTING_FILE)
@click.option(
    "--workspace",
    "directory",
    metavar="DIR",
    type=click.Path(file_okay=False, path_type=Path),
    help="Use this workspace's catalog, settings and rules.",
)
@click.option(
    "--fps",
    type=click.FloatRange(min=0, min_open=True),
    metavar="N",
    help="The frame rate of frame numbers and timecodes. Overrides reading.fps.",
)
@click.option(
    "--clock-times",
    type=click.Choice(["m:ss", "h:mm:ss"]),
    help="Whether 0:10:00 is ten seconds (typed as 0:10) or ten minutes, if the video's duration "
    "leaves it ambiguous. Overrides reading.clock_times.",
)
@click.option(
    "--time-unit",
    type=click.Choice(["s", "ms", "frames", "m.ss"]),
    help="The unit of numeric times, if no header specifies it. Overrides reading.time_unit.",
)
@click.option(
    "--subject",
    metavar="ID",
    help="The default subject, if the file specifies none. Overrides reading.subject.",
)
@click.option(
    "--encoding",
    metavar="NAME",
    help="The encoding of non-Unicode text. Overrides reading.encoding.",
)
def read(file: Path, directory: Path | None, **options: float | str | None) -> None:
    """Parse one submission and print its rows as CSV.

    Times are in seconds. Findings and repairs are printed to stderr. The exit status is 1 if the
    file, or a value in it, could not be parsed.
    """
    from loky import cpu_count
    from pydantic import ValidationError

    from scenefold.core.settings.reading import ReadingSettings
    from scenefold.workspace import Workspace
    from scenefold.workspace.catalog import load_catalog
    from scenefold.workspace.expectations import load_custom_rules
    from scenefold.workspace.file_preview import preview_file

    workspace = Workspace.open(directory) if directory else None
    catalog = workspace and load_catalog(workspace, cpu_count())
    settings = workspace.settings.reading if workspace else ReadingSettings()
    overrides = {key: value for key, value in options.items() if value is not None}
    try:
        settings = ReadingSettings(**settings.model_dump() | overrides)
    except ValidationError as error:
        detail = error.errors()[0]
        cause = detail["msg"].removeprefix("Value error, ")
        raise click.BadParameter(cause, param_hint=f"--{detail['loc'][0]}") from error
    rules = load_custom_rules(workspace.expectations) if workspace else ()
    preview = preview_file(file, catalog, settings)
    # Print as much as possible before validation, which takes seconds to start.
    final_row_count = preview.count_final_rows()
    _print_rows(preview.rows[:final_row_count], with_header=True)
    rows, findings = preview.validate(rules)
    _print_rows(rows[final_row_count:], with_header=False)

    sorted_findings = findings.sort_by([("sheet", "ascending"), ("row", "ascending")]).to_pylist()
    _print_findings(sorted_findings)
    if len(annotators := rows["annotator"].drop_null().unique().to_pylist()) > 1:
        names = ", ".join(annotators).translate(_CONTROL_CHARACTER_ESCAPES)
        click.echo(f"The file has {len(annotators)} annotators: {names}.", err=True)
    if not len(rows):
        click.echo("The file contains no labels.", err=True)
    error_rule_ids = {
        finding["rule"] for finding in sorted_findings if finding["severity"] == "error"
    }
    if "time-unit-open" in error_rule_ids:
        hint = "" if workspace else ", or with --workspace to infer it from the video's duration"
        click.echo(f"Next: run it again with --clock-times m:ss or h:mm:ss{hint}.", err=True)
    if error_rule_ids - _NON_PARSE_ERROR_RULES:
        sys.exit(1)


def _print_rows(rows: "pa.Table", with_header: bool) -> None:
    """Print the parsed `rows` as CSV in UTF-8, regardless of the terminal's encoding."""
    from scenefold.core.intervals import convert_to_seconds
    from scenefold.formats.sheet import FIELDS

    table = convert_to_seconds(rows).select(["video_id", *FIELDS])
    buffer = io.StringIO()
    writer = csv.writer(buffer, lineterminator="\n")
    if with_header:
        writer.writerow(table.column_names)
    writer.writerows(
        zip(*(column.cast("utf8").to_pylist() for column in table.columns), strict=True)
    )
    click.echo(buffer.getvalue().encode(), nl=False)


def _print_findings(findings: list[dict[str, Any]]) -> None:
    """Print `findings` to stderr, once per cause, with the number of similar findings."""
    findings_by_cause: dict[object, list[dict[str, Any]]] = {}
    has_name_summary = any(finding["rule"] == "subjects-are-names" for finding in findings)
    for finding in findings:
        is_in_name_summary = has_name_summary and finding["rule"] == "subject-not-person"
        findings_by_cause.setdefault(
            "names" if is_in_name_summary else _get_cause_key(finding), []
        ).append(finding)
    for first, *similar_findings in findings_by_cause.values():
        row = first["row"] and f"row {first['row']}"
        location = ", ".join(filter(None, [first["file"], first["sheet"], row]))
        line = f"{location}: {first['severity']} {first['rule']}: {first['message']}"
        if similar_findings:
            line += f" Likewise in {len(similar_findings):,} more."
        if first["severity"] != "info":
            line += f" {first['remedy']}"
        # Only a file-level finding spans several lines. A line break in a cell is escaped.
        lines = [line] if row else line.split("\n")
        click.echo(
            "\n".join(text.translate(_CONTROL_CHARACTER_ESCAPES) for text in lines), err=True
        )


def _get_cause_key(finding: dict[str, Any]) -> object:
    """Return a key that is equal for findings with the same cause."""
    rule = finding["rule"]
    if finding["severity"] == "info" or rule in _SINGLE_CAUSE_RULES:
        return rule
    if rule in ("subject-not-person", "video-unknown", "video-names-differ"):
        return rule, finding["value"]
    return rule, finding["sheet"], finding["row"], finding["message"]
