"""Settings for a release's metadata, storage location and mirror."""

import re
from typing import Annotated, Literal

from pydantic import AfterValidator, AliasChoices, Field

from scenefold.core.settings.section import NonEmptyText, Section

SingleLineText = Annotated[NonEmptyText, AfterValidator(lambda text: " ".join(text.split()))]


def _require_pattern(pattern: str, example: str) -> AfterValidator:
    """Return a validator that rejects text not matching `pattern`, and shows `example`."""

    def check_text(text: str) -> str:
        if not re.fullmatch(pattern, text):
            raise ValueError(f"expected a value like {example}")
        return text

    return AfterValidator(check_text)


def _strip_prefix(prefix_pattern: str) -> AfterValidator:
    """Return a validator that removes a leading match of `prefix_pattern`."""
    return AfterValidator(lambda text: re.sub(f"^{prefix_pattern}", "", text))


def _validate_license(text: str) -> str:
    """Return `text` if it is a URL, otherwise its canonical SPDX id, or raise `ValueError`."""
    from packaging.licenses import canonicalize_license_expression

    if re.fullmatch(_URL_PATTERN, text):
        return text
    if re.fullmatch(r"(?i)(?!LicenseRef)[\w. -]+", text):
        try:
            return canonicalize_license_expression(text.replace(" ", "-"))
        except ValueError:
            pass
    raise ValueError("expected an SPDX id such as CC-BY-4.0, or the URL of the licence text")


_URL_PATTERN = r"https?://[^\s<>]+"

Url = Annotated[NonEmptyText, _require_pattern(_URL_PATTERN, "https://example.org/dataset")]
Doi = Annotated[
    NonEmptyText,
    _strip_prefix(r"(https?://(dx\.)?doi\.org/|doi:)"),
    _require_pattern(r"(?a)10\.\d{4,9}/[\w:/.;()\[\]-]+", "10.5281/zenodo.1234567"),
]
Orcid = Annotated[
    NonEmptyText,
    _strip_prefix(r"https?://orcid\.org/"),
    _require_pattern(r"(?a)(\d{4}-){3}\d{3}[\dX]", "0000-0002-1825-0097"),
]
Language = Annotated[NonEmptyText, _require_pattern(r"[a-z]{2,3}", "ja or en")]
Licence = Annotated[NonEmptyText, AfterValidator(_validate_license)]
BucketUrl = Annotated[
    NonEmptyText, _require_pattern(r"s3://[\w.-]+(/[^/]+)*/?", "s3://bucket/releases")
]
_HUB_NAME_PATTERN = r"(?![^/]*(--|\.\.))\w([\w.-]{0,94}\w)?"
MirrorUrl = Annotated[
    NonEmptyText,
    AfterValidator(lambda text: text.rstrip("/")),
    _require_pattern(
        rf"(?a)hf://datasets/{_HUB_NAME_PATTERN}/{_HUB_NAME_PATTERN}(?<!\.git)",
        "hf://datasets/lab/actions",
    ),
]


class Author(Section):
    """A person in `release.authors`, with family and given names as separate fields."""

    family: SingleLineText
    given: SingleLineText | None = None
    affiliation: SingleLineText | None = None
    orcid: Orcid | None = None

    def __str__(self) -> str:
        return " ".join(filter(None, [self.given, self.family]))


class DatasetMetadata(Section):
    """A release's descriptive metadata. Changing any field increments the patch version."""

    title: SingleLineText | None = None
    """The dataset's name, as it should be cited."""
    authors: tuple[SingleLineText | Author, ...] = ()
    """The authors to cite. Each is a name, or a table of `family`, `given`, `affiliation` and
    `orcid`."""
    license: Licence | None = Field(None, validation_alias=AliasChoices("license", "licence"))
    """An SPDX id such as `CC-BY-4.0`, or the URL of the licence text."""
    description: NonEmptyText | None = None
    """A description of the dataset and the source of its videos, in Markdown."""
    collection: NonEmptyText | None = None
    """Who annotated the videos, with which instructions and on what terms, in Markdown."""
    limits: NonEmptyText | None = None
    """Known gaps and biases of this campaign, in addition to those of the method, in Markdown."""
    languages: tuple[Language, ...] = ()
    """The labels' languages, as ISO 639 codes."""
    url: Url | None = None
    """The dataset's home page. Croissant requires one."""
    doi: Doi | None = None
    """The DOI to cite. Every later release includes it, so use the DOI that covers all versions."""

    @property
    def missing_citation_keys(self) -> list[str]:
        """The unset keys that `CITATION.cff` or Croissant requires."""
        return [key for key in ("title", "authors", "license", "url") if not getattr(self, key)]


class ReleaseSettings(DatasetMetadata):
    """The `[release]` section: the metadata, the storage location and the mirror."""

    store: BucketUrl | None = None
    """An `s3://` URL to publish to instead of the workspace's `releases/`."""
    mirror: MirrorUrl | None = None
    """The Hugging Face dataset repository that `scenefold push` uploads releases to, such as
    `hf://datasets/lab/actions`."""
    mirror_visibility: Literal["private", "public"] = "private"
    """`private` creates a private repository and refuses to upload to a public one. `public`
    creates a public repository. An existing repository's visibility is never changed."""

    @property
    def about(self) -> DatasetMetadata:
        """The metadata alone, as recorded in the manifest's `about` key."""
        return DatasetMetadata(**self.model_dump(include=set(DatasetMetadata.model_fields)))
