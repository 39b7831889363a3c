"""Size limits for input files. Each is far above the size of a normal submission."""

from scenefold.core.errors import DataError

MAX_FILE_BYTES = 256 << 20
MAX_UNCOMPRESSED_BYTES = 512 << 20
MAX_ROWS = 5_000_000
MAX_TEXT_CELLS = 50_000_000
MAX_WORKBOOK_CELLS = 12_000_000
"""Counted from A1 to each sheet's last non-empty row and column: empty cells use memory too."""
MAX_DIRECTORY_DEPTH = 32
MAX_XML_DEPTH = 100

FILE_TOO_LARGE_MESSAGE = f"it is over {MAX_FILE_BYTES >> 20} MiB. Split it into smaller files."


def check_row_count(row_count: int) -> None:
    """Raise `DataError` if `row_count` exceeds `MAX_ROWS`."""
    if row_count > MAX_ROWS:
        raise DataError(f"it has over {MAX_ROWS:,} rows. Split it into smaller files.")
