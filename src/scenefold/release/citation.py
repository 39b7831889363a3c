"""Render a release's citation, as `CITATION.cff` and as one line of text."""

import re
from collections.abc import Mapping, Sequence

import yaml

from scenefold.core.markdown import escape_markdown
from scenefold.core.settings.release import Author
from scenefold.release import method
from scenefold.release.licences import get_cff_fields
from scenefold.release.manifest import Manifest


def render_citation_file(manifest: Manifest) -> str:
    """Return the content of `CITATION.cff` (Citation File Format 1.2.0) for `manifest`."""
    about = manifest.about
    fields = {
        "cff-version": "1.2.0",
        "message": "If you use this dataset, please cite it with its version."
        if about.title and about.authors
        else "The title or the authors of this dataset are not specified.",
        "type": "dataset",
        "title": method.get_title(manifest),
        # CFF requires an author; "anonymous" is its placeholder for an unknown one.
        "authors": _build_author_entries(about.authors or ["anonymous"]),
        "abstract": about.description,
        "version": manifest.version,
        "date-released": manifest.date.isoformat(),
        **get_cff_fields(about.license),
        "url": about.url,
        "doi": about.doi,
    }
    return to_yaml(drop_empty_fields(fields))


def format_citation(manifest: Manifest, *, as_markdown: bool = False) -> str | None:
    """Return a one-line citation, or None if `manifest` has no title or no authors."""
    about = manifest.about
    if not (about.title and about.authors):
        return None
    url = f"https://doi.org/{about.doi}" if about.doi else about.url
    authors, title = ", ".join(map(str, about.authors)), about.title
    if as_markdown:
        authors, title, url = escape_markdown(authors), escape_markdown(title), url and f"<{url}>"
    citation = f"{authors} ({manifest.date.year}). {title}, version {manifest.version}."
    return f"{citation} {url}" if url else citation


def drop_empty_fields(fields: Mapping[str, object]) -> dict[str, object]:
    """Return `fields` without the entries whose value is None or empty, such as unset settings."""
    return {name: value for name, value in fields.items() if value}


def to_yaml(fields: Mapping[str, object]) -> str:
    """Serialize `fields` as YAML, preserving key order and non-ASCII characters.

    The result has no "<", because a renderer may treat a card's front matter as Markdown.
    """
    text = yaml.dump(fields, Dumper=_QuotingDumper, allow_unicode=True, sort_keys=False, width=100)
    return text.replace("<", r"\x3C")


class _QuotingDumper(yaml.SafeDumper):
    """Double-quotes the strings that contain "<", or that YAML 1.2 may read as a number (1e3)."""

    def represent_scalar(self, tag: str, value: str, style: str | None = None) -> yaml.ScalarNode:
        needs_quotes = tag.endswith(":str") and re.search(r"^[-+.\d]|<", value)
        return super().represent_scalar(tag, value, '"' if needs_quotes else style)


def _build_author_entries(authors: Sequence[str | Author]) -> list[dict[str, object]]:
    """Convert `authors` to CFF entries. CFF forbids duplicates, so repeats get an `alias`."""
    entries = []
    for index, author in enumerate(authors):
        duplicate_count = authors[:index].count(author)
        alias = {"alias": f"{author} ({duplicate_count + 1})"} if duplicate_count else {}
        entries.append(_build_author_entry(author) | alias)
    return entries


def _build_author_entry(author: str | Author) -> dict[str, object]:
    if isinstance(author, str):
        return {"name": author}
    return drop_empty_fields(
        {
            "family-names": author.family,
            "given-names": author.given,
            "affiliation": author.affiliation,
            "orcid": author.orcid and f"https://orcid.org/{author.orcid}",
        }
    )
