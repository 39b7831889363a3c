"""Align the columns of a table for a terminal, in which a CJK character is two cells wide."""

from collections.abc import Collection, Iterator, Sequence

from rich.cells import cell_len


def align_columns(
    rows: Sequence[Sequence[str]], right_aligned_indices: Collection[int] = ()
) -> Iterator[str]:
    """Yield a line for each of `rows`. Columns not in `right_aligned_indices` are left-aligned."""
    widths = [max(map(cell_len, column)) for column in zip(*rows, strict=True)]

    def pad_cell(index: int, text: str) -> str:
        padding = " " * (widths[index] - cell_len(text))
        return padding + text if index in right_aligned_indices else text + padding

    for row in rows:
        yield "  ".join(pad_cell(index, text) for index, text in enumerate(row)).rstrip()
