"""Read a text file, recording what makes its rows doubtful: its encoding and its last line."""

from dataclasses import replace

from scenefold.core.encoding import MIN_CONFIDENCE, decode_content, format_encoding_choices
from scenefold.core.errors import DataError
from scenefold.core.settings.reading import ReadingSettings
from scenefold.formats.registry import read_sheets
from scenefold.formats.sheet import Sheet
from scenefold.formats.spreadsheets.delimited import WORKBOOK_MAGIC_BYTES
from scenefold.formats.unterminated_rows import mark_unterminated_row

_TEXT_SUFFIXES = (".csv", ".tsv", ".txt", ".vtt")


def is_text_file(file_name: str, content: bytes) -> bool:
    """Return whether the file is in a text format that does not define its encoding."""
    has_text_suffix = file_name.lower().endswith(_TEXT_SUFFIXES)
    return has_text_suffix and not content.startswith(WORKBOOK_MAGIC_BYTES)


def read_text_sheets(file_name: str, content: bytes, settings: ReadingSettings) -> list[Sheet]:
    """Decode `content` once, and parse it into sheets that have the encoding's confidence."""
    text, encoding, confidence = decode_content(content, settings.encoding)
    is_utf_8 = encoding == "utf-8" and "\ufffd" not in text
    utf_8_content = content if is_utf_8 else text.encode()
    choices = None
    if confidence < MIN_CONFIDENCE and not text.isascii():
        choices = format_encoding_choices(content, encoding)
    del text  # A large file's text would otherwise stay in memory while it is parsed.
    try:
        sheets = read_sheets(file_name, utf_8_content, settings)
    except DataError as error:
        if not choices:
            raise
        raise DataError(
            f"its encoding is uncertain: it has the text {choices}. Add the line of the right "
            f"text to [reading] in scenefold.toml, or save the file as UTF-8. As decoded, {error}"
        ) from error
    if confidence < 1:
        sheets = [
            replace(sheet, encoding_confidence=confidence, encoding_choices=choices)
            for sheet in sheets
        ]
    if not settings.check_truncation:
        return sheets
    return mark_unterminated_row(sheets, utf_8_content, len(content))
