"""The result of a pull, and its text for the terminal and for task logs."""

from collections.abc import Iterator

from pydantic import BaseModel

_MAX_LISTED_COPIES = 10


class SourceReport(BaseModel):
    """The outcome for each file of one source. The dictionaries map a key to the reason."""

    uri: str
    copied: list[str] = []
    """The new and updated files, relative to `submissions/`."""
    unchanged: int = 0
    deferred: dict[str, str] = {}
    """The files that are still being written."""
    skipped: dict[str, str] = {}
    """The files that are not an annotator's submission."""
    refused: dict[str, str] = {}
    """The files that cannot be copied until someone applies the remedy."""
    missing: list[str] = []
    """The files in `submissions/` that the source no longer has, and that were kept."""
    deleted: list[str] = []
    renamed: dict[str, str] = {}
    """The files that were deleted because the source has their content under a new name."""
    error: str | None = None
    """Why the source could not be read completely."""

    @property
    def has_failed(self) -> bool:
        """Whether the source had an error or a refused file."""
        return bool(self.error or self.refused)

    def format_lines(self) -> Iterator[str]:
        """Yield a line of counts, and then a line per file that is not unchanged."""
        entries_by_outcome = {
            "copied": self.copied,
            "deleted": self.deleted,
            "missing": self.missing,
            **{
                outcome: [f"{key}: {reason}" for key, reason in sorted(reasons.items())]
                for outcome, reasons in self.model_dump(
                    include={"renamed", "deferred", "skipped", "refused"}
                ).items()
            },
        }
        counts = {"copied": 0, "unchanged": self.unchanged} | {
            outcome: len(entries) for outcome, entries in entries_by_outcome.items() if entries
        }
        yield f"{self.uri}: " + ", ".join(f"{count:,} {name}" for name, count in counts.items())
        if len(self.copied) > _MAX_LISTED_COPIES:
            del entries_by_outcome["copied"]
        for outcome, entries in entries_by_outcome.items():
            yield from (f"  {outcome:<9}{entry}" for entry in entries)
        if self.error:
            yield f"  {'error':<9}" + self.error.replace("\n", "\n" + " " * 11)


class PullReport(BaseModel):
    """The reports of all sources, in the order of the settings."""

    sources: list[SourceReport] = []

    @property
    def has_failed(self) -> bool:
        """Whether any source has failed."""
        return any(source.has_failed for source in self.sources)

    @property
    def has_changes(self) -> bool:
        """Whether the pull modified `submissions/`."""
        return any(source.copied or source.deleted for source in self.sources)

    def format_text(self) -> str:
        """Return the report of every source, for the terminal or a log."""
        return "\n".join(line for source in self.sources for line in source.format_lines())
