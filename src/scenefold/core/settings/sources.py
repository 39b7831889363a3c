"""Settings for the sources that `scenefold pull` copies submissions from."""

import os
import re
from pathlib import Path
from typing import Annotated, Self
from urllib.parse import urlsplit

from pydantic import AfterValidator, model_validator

from scenefold.core.settings.section import NonEmptyText, Section


def _validate_location(text: str) -> str:
    """Return the S3 URL or directory path `text` in canonical form, or raise `ValueError`."""
    if re.fullmatch(r"s3://[\w.-]+(/[^/?]+)*/?", text):
        return text.rstrip("/")
    if text.startswith("file:///"):
        from urllib.request import url2pathname

        text = url2pathname(text.removeprefix("file://"))
    if "://" in text or "\0" in text:
        raise ValueError(
            "expected the path of a directory, or a URL like s3://bucket/prefix without credentials"
        )
    return Path(text).as_posix()


def _validate_server_url(text: str) -> str:
    """Return the HTTP URL `text` without a trailing slash, or raise `ValueError`."""
    if not re.fullmatch(r"https?://[^\s@?#/]+(/[^\s@?#]*)?", text) or urlsplit(text).port == 0:
        raise ValueError(
            "expected a URL like http://127.0.0.1:8080, without credentials or a query. "
            "Set the token in LABEL_STUDIO_API_KEY"
        )
    return text.rstrip("/")


class SourceSettings(Section):
    """One `[[sources]]` table. It has exactly one of its keys."""

    url: Annotated[NonEmptyText, AfterValidator(_validate_location)] | None = None
    """An `s3://bucket/prefix` URL, or the path of a directory, absolute or relative to the
    workspace. Its subdirectories are annotators."""
    label_studio: Annotated[NonEmptyText, AfterValidator(_validate_server_url)] | None = None
    """The URL of a Label Studio server. Its token is never a setting."""

    @model_validator(mode="after")
    def _require_one_key(self) -> Self:
        if (self.url is None) == (self.label_studio is None):
            raise ValueError("expected either `url` or `label_studio` in each [[sources]] table")
        return self

    @property
    def location(self) -> str:
        """The configured URL or path. It identifies the source even if the workspace is moved."""
        return str(self.url or self.label_studio)

    def get_directory(self, workspace_root: Path) -> Path | None:
        """Return the absolute path of a local source, or None for a remote one."""
        if "://" in self.location:
            return None
        return Path(os.path.abspath(workspace_root / os.path.expanduser(self.location)))

    def get_uri(self, workspace_root: Path) -> str:
        """Return the source's `s3:`, `file:` or `http(s):` URI, which has no credentials."""
        directory = self.get_directory(workspace_root)
        return directory.as_uri() if directory else self.location


def _validate_sources(sources: tuple[SourceSettings, ...]) -> tuple[SourceSettings, ...]:
    """Return `sources` without repetitions. Raise `ValueError` if two are Label Studio servers."""
    sources = tuple(dict.fromkeys(sources))
    if sum(source.label_studio is not None for source in sources) > 1:
        raise ValueError("expected at most one `label_studio` source")
    return sources


Sources = Annotated[tuple[SourceSettings, ...], AfterValidator(_validate_sources)]
