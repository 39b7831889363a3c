"""Detect small xlsx files that do not need a full inspection.

A campaign may have tens of thousands of them, and `zipfile` takes as long per file as Calamine
does. So this parses the ZIP central directory directly, and returns False for anything unusual.
"""

import struct
import zlib

from scenefold.formats.spreadsheets.xlsx_formatting import (
    has_distant_cell,
    is_cached_without_flags,
    may_have_flags,
)

_MAX_FILE_BYTES = 1 << 16
_MAX_UNCOMPRESSED_BYTES = 100_000
_END_OF_CENTRAL_DIRECTORY = struct.Struct("<4s6xH4xI2x")
"""The signature, the member count and the offset of the central directory."""
_CENTRAL_DIRECTORY_ENTRY = struct.Struct("<16xIIIHHH8xI")
"""CRC-32, compressed and uncompressed size, name, extra and comment lengths, header offset."""
_LOCAL_FILE_HEADER = struct.Struct("<26xHH")
"""The lengths of the name and the extra field, which precede the member's data."""


def is_simple_xlsx(content: bytes) -> bool:
    """Return whether `content` is an xlsx file far within the limits, with no merges or flags."""
    try:
        return (
            content.startswith(b"PK")
            and len(content) <= _MAX_FILE_BYTES
            and _is_simple_archive(content)
        )
    except (struct.error, zlib.error):
        return False


def _is_simple_archive(content: bytes) -> bool:
    signature, member_count, offset = _END_OF_CENTRAL_DIRECTORY.unpack(
        content[-_END_OF_CENTRAL_DIRECTORY.size :]
    )
    if signature != b"PK\x05\x06":
        return False
    total_size, has_worksheet = 0, False
    for _ in range(member_count):
        (
            checksum,
            compressed_size,
            size,
            name_length,
            extra_length,
            comment_length,
            member_offset,
        ) = _CENTRAL_DIRECTORY_ENTRY.unpack_from(content, offset)
        offset += _CENTRAL_DIRECTORY_ENTRY.size
        name = content[offset : offset + name_length]
        offset += name_length + extra_length + comment_length
        if (total_size := total_size + size) > _MAX_UNCOMPRESSED_BYTES:
            return False
        if name.endswith(b"styles.xml"):
            if not is_cached_without_flags(checksum, size):
                return False
        elif (is_worksheet := b"worksheets/" in name) or name.endswith(b"sharedStrings.xml"):
            member_offset += _LOCAL_FILE_HEADER.size + sum(
                _LOCAL_FILE_HEADER.unpack_from(content, member_offset)
            )
            xml = zlib.decompress(
                content[member_offset : member_offset + compressed_size], -zlib.MAX_WBITS
            )
            if (len(xml), zlib.crc32(xml)) != (size, checksum) or may_have_flags(xml):
                return False
            if is_worksheet and (b"mergeCell" in xml or has_distant_cell(xml)):
                return False
            has_worksheet |= is_worksheet
    return has_worksheet
