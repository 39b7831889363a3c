"""Define and parse `manifest.json`. It is written last, so it marks a release as complete."""

import datetime
import hashlib
from pathlib import Path
from typing import Annotated

from pydantic import BaseModel, Field, JsonValue, StringConstraints, ValidationError

from scenefold.core.errors import DataError
from scenefold.core.resources import RELEASE_FORMAT
from scenefold.core.settings.release import DatasetMetadata
from scenefold.core.summary import Counts
from scenefold.release.versions import VERSION_PATTERN, ChangeCounts

MANIFEST_FILE = "manifest.json"
CHECKSUMS_FILE = "SHA256SUMS"

Version = Annotated[str, StringConstraints(pattern=f"^{VERSION_PATTERN}$")]
# A manifest is untrusted input, so its file names must not allow path traversal.
SafeFileName = Annotated[str, StringConstraints(pattern=r"^\w[\w.-]*$")]


class TableEntry(BaseModel):
    """The row count and content hash of a released table."""

    rows: int
    content_sha256: str


class SplitEntry(BaseModel):
    """The name under which `datasets` loads a split, and the files that have its rows."""

    name: str
    files: dict[SafeFileName, SafeFileName]
    """By table. A table without rows in the split is omitted."""


class InputEntry(BaseModel):
    """The file count and combined hash of one group of input files."""

    files: int
    sha256: str | None
    """None if the files may contain text that was excluded from the release."""


class AnnotatorEntry(BaseModel):
    """One annotator's estimated errors, as in `annotator_quality`. None if unmeasured."""

    recall: float | None
    unsupported: float | None
    time_offset: float | None
    boundary_spread: float | None


class ShiftEntry(BaseModel):
    """The `seconds` that `shift` decisions add to the times of one annotator, a pseudonym."""

    annotator: str
    seconds: float
    videos: int
    rows: int


class Manifest(BaseModel):
    """The content of `manifest.json`. Field names are stored keys."""

    format: int = Field(RELEASE_FORMAT, ge=1, le=RELEASE_FORMAT)
    """The release format, which determines the tables and columns: see `get_release_schemas`."""
    version: Version
    previous: Version | None
    date: datetime.date
    about: DatasetMetadata
    counts: Counts
    annotators: dict[str, AnnotatorEntry] = {}
    """By pseudonym. Empty before format 3."""
    shifts: list[ShiftEntry] = []
    changes: ChangeCounts
    tables: dict[SafeFileName, TableEntry]
    splits: dict[str, SplitEntry] = {}
    """By the value of `videos.split`. Empty before format 3."""
    files: dict[SafeFileName, str]
    """The SHA-256 of every file except the manifest and `SHA256SUMS`."""
    inputs: dict[str, InputEntry]
    settings: dict[str, JsonValue]
    scenefold_version: str
    pyarrow_version: str

    def to_bytes(self) -> bytes:
        """Serialize the manifest exactly as it is stored in `manifest.json`."""
        return self.model_dump_json(indent=2).encode() + b"\n"

    def get_split_files(self, table_name: str) -> dict[str, str]:
        """Return the file name of each split in which the table `table_name` has rows."""
        return {
            split: entry.files[table_name]
            for split, entry in self.splits.items()
            if table_name in entry.files
        }

    @property
    def content_hash(self) -> str:
        """A hash of the version, tables and metadata, which staging the same data reproduces."""
        content = self.model_dump_json(include={"format", "version", "previous", "about", "tables"})
        return hashlib.sha256(content.encode()).hexdigest()

    @property
    def file_names(self) -> list[str]:
        """The names of all files of the release, in write order."""
        return [*self.files, CHECKSUMS_FILE, MANIFEST_FILE]


def parse_manifest(content: bytes, release_location: object) -> Manifest:
    """Parse `content` as a manifest. Raises a DataError naming `release_location` if invalid."""
    try:
        # Other scenefold versions may write additional keys within the same format.
        return Manifest.model_validate_json(content, extra="ignore")
    except ValidationError as error:
        first_error = error.errors()[0]
        if first_error["loc"] == ("format",):
            raise DataError(
                f"{release_location} has an unsupported release format. Upgrade scenefold."
            ) from None
        cause = " ".join([*map(str, first_error["loc"]), first_error["msg"]])
        raise DataError(
            f"{release_location}/{MANIFEST_FILE} is corrupt ({cause}). Restore it from a backup."
        ) from None


def format_checksums(file_hashes: dict[str, str], manifest_bytes: bytes) -> bytes:
    """Return the content of `SHA256SUMS`: `file_hashes` and the hash of `manifest_bytes`.

    The manifest is included because it cannot contain its own hash.
    """
    hashes = file_hashes | {MANIFEST_FILE: hashlib.sha256(manifest_bytes).hexdigest()}
    return "".join(f"{sha256}  {name}\n" for name, sha256 in sorted(hashes.items())).encode()


def compute_file_sha256(path: Path) -> str:
    """Return the hexadecimal SHA-256 of the file at `path`."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
