"""Decode users' text files, and describe an encoding that is uncertain."""

import re
from contextlib import suppress
from typing import NamedTuple

from scenefold.core.errors import DataError

MIN_CONFIDENCE = 0.125
"""chardet's wrong answers for short sheets have a confidence of up to 0.12."""

_KANA_WORD_PATTERN = re.compile("[ぁ-ヶ][ぁ-鿿]|[ぁ-鿿][ぁ-ヶ]")
_SUGGESTED_ENCODINGS = ("cp1252", "cp932", "mac_roman", "cp1250", "cp1251", "cp1254")
_MAX_EXAMPLE_CELLS = 200
_MAX_EXAMPLE_LENGTH = 30


class DecodedText(NamedTuple):
    """The text of a file. Bytes that are invalid in its `encoding` are U+FFFD."""

    text: str
    encoding: str
    confidence: float = 1
    """From 0 to 1. Under `MIN_CONFIDENCE`, the non-ASCII characters of `text` may be wrong."""


def decode_content(content: bytes, configured_encoding: str | None = None) -> DecodedText:
    """Decode `content` as Unicode, or else with `configured_encoding` or the detected encoding.

    The confidence is 0 if a confident detection contradicts `configured_encoding`.
    """
    # chardet can take valid UTF-8 for UTF-7 or HZ, and examines only its first 200 kB.
    with suppress(UnicodeDecodeError):
        if b"\0" not in content:  # UTF-16 can be valid UTF-8.
            return DecodedText(content.decode("utf-8-sig"), "utf-8")
    # chardet scores repetitive sheets poorly. Valid cp932 with kana in a word is no accident.
    with suppress(UnicodeDecodeError):
        if b"\0" not in content and _KANA_WORD_PATTERN.search(text := content.decode("cp932")):
            return DecodedText(text, "cp932")
    import chardet  # Lazy import: most campaigns have only UTF-8 files.

    detection = chardet.detect(content)
    # Windows writes cp932, a superset of Shift JIS that maps some symbols differently.
    encoding = re.sub("shift_jis.*", "cp932", (detection["encoding"] or "ascii").lower())
    text = content.decode(encoding, "replace")
    if encoding.startswith("utf"):
        return DecodedText(text, encoding)
    # English is ASCII in every code page, so a score for it is no evidence of the code page.
    confidence = 0 if detection["language"] in ("en", None) else detection["confidence"]
    if encoding == "cp932":  # Its two-byte structure is evidence even in a short sheet.
        confidence = max(confidence, MIN_CONFIDENCE)
    if not configured_encoding:
        return DecodedText(text, encoding, confidence)
    configured_text = content.decode(configured_encoding, "replace")
    is_contradicted = confidence >= MIN_CONFIDENCE and text != configured_text
    if is_contradicted and "\ufffd" not in text:
        return DecodedText(text, encoding, 0)
    return DecodedText(configured_text, configured_encoding)


def decode_text(content: bytes, configured_encoding: str | None = None) -> str:
    """Return the text of `content`, or raise `DataError` if its encoding is uncertain."""
    text, _, confidence = decode_content(content, configured_encoding)
    if confidence < MIN_CONFIDENCE and (words := [w for w in text.split() if not w.isascii()]):
        raise DataError(
            f"its encoding is uncertain, so text such as {words[0][-_MAX_EXAMPLE_LENGTH:]!r} may "
            "be misread. Save it as UTF-8 (in Excel, CSV UTF-8)."
        )
    return text


def format_encoding_choices(content: bytes, detected_encoding: str) -> str:
    """Return one cell of `content` in each plausible encoding, with the line that selects it.

    The cell is the one that distinguishes the most encodings.
    """
    encoding_by_text: dict[str, str] = {}
    for encoding in (*_SUGGESTED_ENCODINGS, detected_encoding):
        with suppress(UnicodeDecodeError):
            encoding_by_text.setdefault(content.decode(encoding), encoding)
    encodings = list(encoding_by_text.values())
    cells = dict.fromkeys(cell for cell in re.split(rb'[,;"\t\r\n]', content) if not cell.isascii())
    example = max(
        list(cells)[:_MAX_EXAMPLE_CELLS],
        key=lambda cell: len({cell.decode(encoding, "replace") for encoding in encodings}),
        default=b"",
    )
    if len(example) > _MAX_EXAMPLE_LENGTH:
        example = next(word for word in example.split() if not word.isascii())
    return ", or ".join(
        f'“{example.decode(encoding, "replace")[:_MAX_EXAMPLE_LENGTH]}” (encoding = "{encoding}")'
        for encoding in encodings
    )
