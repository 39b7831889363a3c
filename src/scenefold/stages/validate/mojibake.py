"""Detect mojibake: text that was corrupted before its file was saved in its present encoding."""

import re

_CORRUPTION_PATTERN = re.compile(
    r"""[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\ue000-\uf8ff\ufffd]  # control, private or replaced
    | _x00[01][0-9A-F]_            # a control character, as xlsx escapes it
    | \?\?                         # saved in an encoding that lacks its characters
    | [縺繧繝](?![ぁ-ん]|$)             # kana in UTF-8, read as cp932
    """,
    re.VERBOSE,
)
_HALF_WIDTH = re.compile(r"[ｦ-ﾟ]+")
_NON_LATIN_TEXT = re.compile(r"(?:[^A-Za-z]|d\d)+")
_CP932_LEAD_BYTE = re.compile(r"[‚ƒˆ‰Š‹ŒŽ‘’“”•–—˜]")


def is_mojibake(text: str) -> bool:
    """Return whether `text` has lost characters or was decoded with the wrong encoding."""
    if _CORRUPTION_PATTERN.search(text):
        return True
    if text.isascii() or _HALF_WIDTH.fullmatch(text):
        return False
    if _transcode_text(text, "cp1252", "utf-8") or _transcode_text(text, "cp932", "utf-8"):
        return True
    if _CP932_LEAD_BYTE.search(text) and (
        japanese_text := _transcode_text(text, "cp1252", "cp932")
    ):
        return bool("‚" in text or "ƒ" in text or _NON_LATIN_TEXT.fullmatch(japanese_text))
    return False


def _transcode_text(text: str, assumed_encoding: str, actual_encoding: str) -> str:
    """Undo decoding with `assumed_encoding` and decode with `actual_encoding`; "" on failure."""
    try:
        return text.encode(assumed_encoding).decode(actual_encoding)
    except UnicodeError:
        return ""
