"""Tests that files over a size limit are rejected, in a process with a memory limit."""

import json
import struct
import subprocess
import sys
import zipfile

import openpyxl
import pytest

from campaigns import HEADER
from exports import build_eaf, build_result, build_task
from scenefold.formats import limits
from scenefold.formats.elan.reader import MAX_BYTES, MAX_ELEMENTS
from scenefold.formats.json_documents import MAX_CONTAINERS, MAX_VALUES
from spreadsheet_files import run_read_command, write_ods, write_xlsx

HEADER_LINE = ",".join(HEADER).encode() + b"\n"
GRID = [HEADER, (0, 4, "d1", "run", "")]
MEMORY_LIMITED_MAIN = """
import resource
from scenefold.cli import main
resource.setrlimit(resource.RLIMIT_DATA, (1 << 30, 1 << 30))
main()
"""


def write_oversized_file(directory):
    with (directory / "V1.csv").open("wb") as file:
        file.truncate(limits.MAX_FILE_BYTES + 1)


def write_too_many_rows(directory):
    (directory / "V1.csv").write_bytes(HEADER_LINE + b"0,4,d1,a,\n" * (limits.MAX_ROWS + 1))


def write_too_many_cells(directory):
    (directory / "V1.csv").write_bytes(HEADER_LINE + b"," * limits.MAX_TEXT_CELLS)


def write_oversized_cell(directory):
    (directory / "V1.csv").write_bytes(HEADER_LINE + b"0,4,d1," + b"a" * 200_000)


def write_last_possible_cell(directory):
    write_xlsx(directory / "V1.xlsx", {"V1": GRID}, lambda sheet: sheet.write("XFD1048576", "x"))


def write_distant_cell(directory):
    """Write a sheet that is within Calamine's limit, but would need 3 GB."""
    write_xlsx(directory / "V1.xlsx", {"V1": GRID}, lambda sheet: sheet.write("CA1048576", "x"))


def write_repeated_rows(directory):
    write_ods(directory / "V1.ods", {"V1": [["x"] * 90]}, numberrowsrepeated=1_000_000)


def write_repeated_text(directory):
    write_ods(directory / "V1.ods", {"V1": [["x" * 30_000]]}, numberrowsrepeated=100_000)


def write_repeated_shared_string(directory):
    write_xlsx(directory / "V1.xlsx", {"V1": [["x" * 30_000]] * 20_000})


def write_deeply_nested_xml(directory):
    with zipfile.ZipFile(directory / "V1.ods", "w") as archive:
        archive.writestr("content.xml", "<a>" * 100_000)


def write_zip_bomb(directory):
    with (
        zipfile.ZipFile(
            directory / "V1.xlsx", "w", zipfile.ZIP_DEFLATED, compresslevel=1
        ) as archive,
        archive.open("xl/sharedStrings.xml", "w") as member,
    ):
        for _ in range((limits.MAX_UNCOMPRESSED_BYTES >> 20) + 1):
            member.write(b" " * (1 << 20))


def write_zip_bomb_with_false_size(directory):
    write_zip_bomb(directory)
    true_size = struct.pack("<I", limits.MAX_UNCOMPRESSED_BYTES + (1 << 20))
    path = directory / "V1.xlsx"
    path.write_bytes(path.read_bytes().replace(true_size, struct.pack("<I", 100)))


def write_too_many_json_values(directory):
    (directory / "V1.json").write_bytes(b"[" + b"0," * MAX_VALUES + b"0]")


def write_too_many_json_objects(directory):
    (directory / "V1.json").write_bytes(b"[" + b'{"a":1},' * MAX_CONTAINERS + b"0]")


def write_max_json_objects(directory):
    """Write the largest document that is parsed before its format is detected."""
    entries = (b'{"a":"%d","b":0.5,"c":0.5},' % n for n in range(MAX_CONTAINERS - 1))
    (directory / "V1.json").write_bytes(b"[" + b"".join(entries) + b"0]")


def write_range_label_product(directory):
    region = build_result("a", "d1", ranges=[{"start": 1, "end": 2}] * 1000, labels=["a"] * 1000)
    (directory / "V1.json").write_text(json.dumps([build_task({}, region)]))


def write_subdivision_object_product(directory):
    def build_subdivisions(id_prefix):
        successors = [(f"{id_prefix}{n + 1}", "a", "x", f"{id_prefix}{n}") for n in range(20_000)]
        return [(f"{id_prefix}0", "a", "x"), *successors]

    tiers = {
        "d1": [("a", 0, 1, "")],
        "object": build_subdivisions("o"),
        "predicate": build_subdivisions("p"),
    }
    (directory / "V1.eaf").write_bytes(build_eaf([0, 9000], tiers))


def write_oversized_eaf(directory):
    (directory / "V1.eaf").write_bytes(b"<a>" + b" " * MAX_BYTES + b"</a>")


def write_too_many_xml_elements(directory):
    (directory / "V1.eaf").write_bytes(b"<a>" + b'<a b="cd"/>' * MAX_ELEMENTS + b"</a>")


@pytest.mark.parametrize(
    ("write_file", "expected_error"),
    [
        (write_oversized_file, "over 256 MiB"),
        (write_too_many_rows, "over 5,000,000 rows"),
        (write_too_many_cells, "over 50,000,000 cells"),
        (write_oversized_cell, "a cell of over 131,072 characters"),
        (write_last_possible_cell, "row 1,048,576 and column 16,384"),
        (write_distant_cell, "over 12,000,000 cells"),
        (write_repeated_rows, "over 12,000,000 cells"),
        (write_deeply_nested_xml, "nested over 100 deep"),
        (write_repeated_text, "expands to over 512 MiB"),
        (write_repeated_shared_string, "expands to over 512 MiB"),
        (write_zip_bomb, "expands to over 512 MiB"),
        (write_zip_bomb_with_false_size, "fails its checksum"),
        (write_too_many_json_values, "over 7,000,000 values"),
        (write_too_many_json_objects, "over 1,500,000 objects and lists"),
        (write_max_json_objects, "not a Label Studio export"),
        (write_range_label_product, "over 500,000 rows"),
        (write_subdivision_object_product, "over 500,000 rows"),
        (write_too_many_xml_elements, "over 1,000,000 elements"),
        (write_oversized_eaf, "over 64 MiB"),
    ],
)
def test_file_over_limit_is_rejected(tmp_path, write_file, expected_error):
    write_file(tmp_path)
    [path] = tmp_path.iterdir()
    command = [sys.executable, "-c", MEMORY_LIMITED_MAIN, "read", path]
    process = subprocess.run(command, capture_output=True, text=True, timeout=120)
    path.unlink()
    assert process.returncode == 1
    assert process.stderr.startswith(f"Error: {path} was not read")
    assert expected_error in process.stderr


def test_distant_format_only_cell_is_ignored(tmp_path):
    workbook = openpyxl.load_workbook(write_xlsx(tmp_path / "V1.xlsx", {"V1": GRID}))
    workbook.active["XFD1048576"].number_format = "@"
    workbook.save(tmp_path / "V1.xlsx")
    assert run_read_command(tmp_path / "V1.xlsx").rows == ["V1,0,4,d1,run,"]


def test_excessive_directory_depth_is_reported(campaign):
    campaign.submit("ann/V1.csv", GRID[1])
    campaign.submit("a/" * (limits.MAX_DIRECTORY_DEPTH + 1) + "V2.csv", GRID[1])
    assert "over 32 directories deep" in campaign.build()
