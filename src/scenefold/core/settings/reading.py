"""Settings for parsing submissions."""

from collections.abc import Mapping
from typing import Annotated, Literal

import tomli_w
from pydantic import Field, field_validator

from scenefold.core.settings.section import Section
from scenefold.core.text import normalize_text, parse_person_id

Role = Literal["subject", "predicate", "object", "label", "ignore"]


class ToolSettings(Section):
    """The `[reading.tools]` section: mappings for the exports of annotation tools."""

    subjects: dict[str, str] = Field(default={})
    """Maps a name to a person id, as subject or object, in any format: `{ "Mother" = "d1" }`. A
    name can also be that of an ELAN tier, or of a Label Studio control or label."""
    roles: dict[str, Role] = Field(default={})
    """Maps a tier or control to the field that its text fills: `subject`, `predicate`, `object` or
    `ignore`. One named `subject`, `predicate`, `action` or `object` needs no entry. With `label`,
    the name of an ELAN tier is the predicate of its annotations, and their text is the object."""
    notation: bool = False
    """Parse the kit notation (`hold: cup`, `!sneeze`) also in files that are not from a kit."""
    use_task_fps: bool | None = None
    """Whether Label Studio's labelling config uses each task's `fps`. If unset, it is assumed to,
    but a task whose `fps` differs from `reading.fps` is quarantined."""
    annotators: dict[str, str] = Field(default={})
    """Maps a Label Studio user's id or email, or a name in a column of annotators, to an
    annotator: `{ "3" = "A" }`. A key such as `"ann/1"` maps a column's name in one directory. The
    annotator `"*"` is for a shared Label Studio account, which counts as whoever has the task."""


ColumnName = Literal[
    "video_id", "start_time", "end_time", "subject", "predicate", "object", "annotator"
]
ClockTimes = Literal["m:ss", "h:mm:ss"]


class ReadingSettings(Section):
    """The `[reading]` section."""

    columns: dict[ColumnName, tuple[str, ...]] = Field(default={})
    """Custom headers for each column, such as `{ predicate = ["Tätigkeit"] }`. They take precedence
    over the built-in headers. A header listed as both `start_time` and `end_time` is a column of
    instants or ranges. `annotator = []` ignores every column of annotators."""
    skip_sheets: tuple[str, ...] = ()
    """The names of sheets to ignore although they look like label sheets."""
    clock_times: ClockTimes | None = None
    """How to interpret 0:10:00 in a sheet if the video's duration leaves it ambiguous: `"m:ss"` for
    ten seconds (typed as 0:10), or `"h:mm:ss"` for ten minutes."""
    time_unit: Literal["s", "ms", "frames", "m.ss"] | None = None
    """The unit of numeric times in a sheet: `"s"`, `"ms"`, `"frames"`, or `"m.ss"` (1.30 is 90 s).
    A unit in a header takes precedence. If unset, the unit is seconds, and a sheet whose numbers
    could be in another unit is quarantined."""
    fps: Annotated[float, Field(gt=0, allow_inf_nan=False)] | None = None
    """The frame rate of frame numbers and timecodes, for files that do not specify one."""
    subject: str | None = None
    """The default subject for files that specify none, such as `"d1"`."""
    video: str | None = None
    """The default video id for a sheet that has no `video_id` column and is not named after a video
    in the catalog. Intended for a campaign with a single video."""
    encoding: str | None = None
    """The encoding of non-Unicode text files, such as `"cp1254"`. If unset, it is detected, and the
    affected rows are quarantined if detection is uncertain."""
    check_truncation: bool = True
    """Quarantine the last row of a text file that has no final line break, unless other rows show
    that it is complete. Turn it off if files come from Google Sheets, and are copied safely."""
    tools: ToolSettings = ToolSettings()

    @field_validator("columns")
    @classmethod
    def _validate_columns(
        cls, columns: dict[ColumnName, tuple[str, ...]]
    ) -> dict[ColumnName, tuple[str, ...]]:
        if blank_fields := [field for field, names in columns.items() if "" in names]:
            raise ValueError(f"fill in the blank header of {' and '.join(blank_fields)}")
        return columns

    @field_validator("subject")
    @classmethod
    def _validate_subject(cls, subject: str | None) -> str | None:
        if subject is not None and not parse_person_id(normalize_text(subject)):
            raise ValueError('expected a person id, such as "d1"')
        return subject

    @field_validator("encoding")
    @classmethod
    def _validate_encoding(cls, encoding: str | None) -> str | None:
        try:
            b"a\xff".decode(encoding or "utf-8", "replace")
        except (LookupError, UnicodeError):
            raise ValueError('expected a Python codec name, such as "cp1254"') from None
        return encoding


def format_settings_section(section: str, values: Mapping[str, object]) -> str:
    """Format `values` as the TOML table `section`, one line per setting, for use in a message."""
    return "\n".join(
        [f"[{section}]", *(f"{key} = {_format_inline_toml(v)}" for key, v in values.items())]
    )


def _format_inline_toml(value: object) -> str:
    """Format `value` as a single-line TOML value."""
    if isinstance(value, Mapping):
        keys = (
            key if key.isascii() and key.isidentifier() else _format_inline_toml(key)
            for key in value
        )
        pairs = (
            f"{key} = {_format_inline_toml(v)}" for key, v in zip(keys, value.values(), strict=True)
        )
        return f"{{ {', '.join(pairs)} }}"
    if isinstance(value, list):
        return f"[{', '.join(map(_format_inline_toml, value))}]"
    return tomli_w.dumps({"value": value}).removeprefix("value = ").strip()
