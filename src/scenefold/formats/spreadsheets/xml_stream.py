"""Stream the elements of a workbook's XML without building a tree in memory."""

from collections.abc import Iterator
from xml.parsers import expat

from scenefold.core.errors import DataError
from scenefold.formats.limits import MAX_XML_DEPTH

XmlElement = tuple[tuple[str, ...], dict[str, str], str]
"""The path of tags without namespace prefixes, the attributes, and the text before the next tag."""

_CHUNK_BYTES = 1 << 16


def iter_elements(xml: bytes) -> Iterator[XmlElement]:
    """Yield the elements of `xml` in document order. Raise `DataError` beyond `MAX_XML_DEPTH`."""
    paths: list[tuple[str, ...]] = [()]
    pending: list[tuple[tuple[str, ...], dict[str, str], list[str]]] = []

    def start_element(tag: str, attributes: dict[str, str]) -> None:
        if len(paths) > MAX_XML_DEPTH:
            raise DataError(f"it is nested over {MAX_XML_DEPTH} deep. Save it again as xlsx.")
        paths.append((*paths[-1], tag.rpartition(":")[2]))
        pending.append((paths[-1], attributes, []))

    parser = expat.ParserCreate()
    parser.StartElementHandler = start_element
    parser.EndElementHandler = lambda tag: paths.pop()
    parser.CharacterDataHandler = lambda text: pending[-1][2].append(text)
    for offset in range(0, len(xml), _CHUNK_BYTES):
        is_last = offset + _CHUNK_BYTES >= len(xml)
        parser.Parse(xml[offset : offset + _CHUNK_BYTES], is_last)
        # The last element's text may continue in the next chunk.
        complete = pending[:] if is_last else pending[:-1]
        del pending[: len(complete)]
        for path, attributes, texts in complete:
            yield path, attributes, "".join(texts).strip()
