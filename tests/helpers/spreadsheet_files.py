"""Write grids of cells as spreadsheet files. A timedelta is written as a clock cell."""

import csv
import io
from datetime import timedelta

import xlwt
from odf.opendocument import OpenDocumentSpreadsheet
from odf.table import Table, TableCell, TableRow
from odf.text import P
from xlsxwriter import Workbook

from campaigns import run_cli

DAY = timedelta(days=1)


def run_read_command(path, *options):
    """Run `scenefold read` on `path`. The result's `rows` has the output lines below the header."""
    result = run_cli("read", path, *options)
    result.rows = result.stdout.splitlines()[1:]
    return result


def write_text(path, grid, encoding="utf-8", separator=","):
    """Write `grid` to `path` as delimited text, and return `path`."""
    text = io.StringIO()
    csv.writer(text, delimiter=separator).writerows(grid)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(text.getvalue().encode(encoding))
    return path


def write_xlsx(path, sheets, customize_sheet=None):
    """Write `sheets` (grids by name) to `path`, call `customize_sheet` on each; return `path`."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with Workbook(path, {"in_memory": True}) as workbook:
        clock_format = workbook.add_format({"num_format": "h:mm"})
        for name, grid in sheets.items():
            sheet = workbook.add_worksheet(name)
            for row, column, cell in _iter_cells(grid):
                write_arguments = (
                    (cell / DAY, clock_format) if isinstance(cell, timedelta) else (cell,)
                )
                sheet.write(row, column, *write_arguments)
            if customize_sheet:
                customize_sheet(sheet)
    return path


def write_xls(path, sheets):
    """Write `sheets` (grids by name) to `path` as an xls file, and return `path`."""
    workbook, clock_format = xlwt.Workbook(), xlwt.easyxf(num_format_str="[h]:mm:ss")
    for name, grid in sheets.items():
        sheet = workbook.add_sheet(name)
        for row, column, cell in _iter_cells(grid):
            write_arguments = (cell / DAY, clock_format) if isinstance(cell, timedelta) else (cell,)
            sheet.write(row, column, *write_arguments)
    workbook.save(path)
    return path


def write_ods(path, sheets, **row_attributes):
    """Write `sheets` (grids by name) to `path` with `row_attributes` on each row; return `path`."""
    document = OpenDocumentSpreadsheet()
    for name, grid in sheets.items():
        table = Table(name=name)
        document.spreadsheet.addElement(table)
        for cells in grid:
            row = TableRow(**row_attributes)
            table.addElement(row)
            for cell in cells:
                row.addElement(_build_ods_cell(cell))
    document.save(path)
    return path


def _build_ods_cell(value):
    if isinstance(value, timedelta):
        minutes, seconds = divmod(int(value.total_seconds()), 60)
        iso_duration = f"PT{minutes // 60:02}H{minutes % 60:02}M{seconds:02}S"
        return TableCell(valuetype="time", timevalue=iso_duration)
    if not isinstance(value, str):
        return TableCell(valuetype="float", value=value)
    cell = TableCell(valuetype="string")
    cell.addElement(P(text=value))
    return cell


def _iter_cells(grid):
    return (
        (row_index, column_index, cell)
        for row_index, row in enumerate(grid)
        for column_index, cell in enumerate(row)
    )
