"""Decide which annotator each name in a sheet's annotator column is, from the whole campaign.

Files are read in independent batches, so such rows have a qualified name, which also holds their
directory, until `rename_annotators` replaces it.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping

import pyarrow as pa
import pyarrow.compute as pc

from scenefold.core.arrays import BoolArray, Column, map_distinct, set_columns, to_bool_array
from scenefold.core.joins import left_join
from scenefold.core.settings.reading import format_settings_section
from scenefold.core.text import get_name_key, normalize_text

_SEPARATOR = "\x1f"
_UNMAPPED_INFIX = " (unmapped in "
_NAMES_SCHEMA = pa.schema(dict.fromkeys(["annotator", "resolved_name", "reason"], pa.string()))
_MAX_LISTED_DIRECTORIES = 10
_BLANK_COLUMN_MESSAGE = (
    "The annotator is empty, and the directory has several annotators. Fill in the annotator."
)


def qualify_name(directory: str | None, name: object) -> str:
    """Return the qualified name for `name` in the annotator column of a file in `directory`."""
    return f"{directory or ''}{_SEPARATOR}{name}"


def format_unmapped_name(name: str, directory: str | None) -> str:
    """Return the annotator under which the quarantined rows of `name` in `directory` are listed."""
    return f"{name}{_UNMAPPED_INFIX}{directory})"


def is_unmapped_name(name: str) -> bool:
    """Return whether `name` stands for a user whose rows are quarantined, not for an annotator."""
    return _UNMAPPED_INFIX in name and name.endswith(")")


def mark_non_ascii_names(annotators: Column) -> BoolArray:
    """Mark the qualified names in `annotators` whose part from the sheet is not ASCII."""
    is_non_ascii = map_distinct(
        annotators, lambda name: not name.partition(_SEPARATOR)[2].isascii(), pa.bool_()
    )
    return to_bool_array(is_non_ascii.fill_null(False))


def resolve_annotators(
    annotators: Iterable[str | None],
    configured_names: Mapping[str, str],
    known_names: Collection[str],
) -> pa.Table:
    """Return the `resolved_name` and quarantine `reason` of each qualified name in `annotators`.

    Names with an equal `get_name_key` are one annotator, in any directory. A directory with only
    one name is that person's, and names the annotator. If several directories have only the same
    name, those that are not annotators already are quarantined. `configured_names`, keyed by `name`
    or `directory/name`, takes precedence. `known_names` have pseudonyms, and remain annotators.
    """
    entries_by_key = defaultdict[str, list[tuple[str, str]]](list)
    keys_by_directory = defaultdict[str, set[str]](set)
    plain_names, blank_directories = set(), []
    for annotator in sorted(filter(None, annotators)):
        directory, separator, name = annotator.partition(_SEPARATOR)
        if name:
            entries_by_key[get_name_key(name)].append((directory, name))
            keys_by_directory[directory].add(get_name_key(name))
        elif separator:
            blank_directories.append(directory)
        else:
            plain_names.add(annotator)
    names_by_key = defaultdict[str, list[str]](list)
    for name in sorted({*plain_names, *known_names, *keys_by_directory, *blank_directories}):
        names_by_key[get_name_key(name)].append(name)
    overrides = {
        (directory, get_name_key(name)): normalize_text(value)
        for key, value in configured_names.items()
        for directory, _, name in [key.rpartition("/")]
    }
    # These have or will get a pseudonym in any case, so the next build gives the same result.
    established_names = {*known_names, *plain_names}
    established_names.update(name for key in entries_by_key for name in names_by_key[key])

    results: dict[tuple[str, str], tuple[str, str | None]] = {}
    for key, entries in entries_by_key.items():
        sole_names = {
            path: name for path, name in entries if path and len(keys_by_directory[path]) == 1
        }
        configured = {
            path: overrides.get((path, key)) or overrides.get(("", key)) for path, _ in entries
        }
        is_shared = len(sole_names) > 1
        ambiguous_paths = [
            path
            for path in sole_names
            if is_shared and path not in established_names and not configured[path]
        ]
        candidates = [
            *names_by_key[key],
            *(configured[path] or path for path in sole_names if path not in ambiguous_paths),
            *(name for _, name in entries),
        ]
        default_name = min(candidates, key=lambda candidate: candidate not in known_names)
        for directory, name in entries:
            is_separate = directory in sole_names and (is_shared or directory in known_names)
            result = configured[directory] or (directory if is_separate else default_name), None
            results[directory, name] = (
                (
                    format_unmapped_name(name, directory),
                    _format_shared_name_reason(sole_names, ambiguous_paths),
                )
                if directory in ambiguous_paths
                else result
            )
    results_by_directory = {directory: result for (directory, _), result in results.items()}
    for directory in blank_directories:
        results[directory, ""] = (
            (directory, _BLANK_COLUMN_MESSAGE)
            if len(keys_by_directory[directory]) > 1
            else results_by_directory.get(directory, (directory, None))
        )
    records = [
        {"annotator": qualify_name(*entry), "resolved_name": name, "reason": reason}
        for entry, (name, reason) in results.items()
    ]
    return pa.Table.from_pylist(records, _NAMES_SCHEMA)


def _format_shared_name_reason(names_by_directory: Mapping[str, str], ambiguous: list[str]) -> str:
    """Return the quarantine reason for the `ambiguous` directories of `names_by_directory`."""
    keys = [f"{path}/{names_by_directory[path]}" for path in ambiguous[:_MAX_LISTED_DIRECTORIES]]
    setting = format_settings_section("reading.tools", {"annotators": dict.fromkeys(keys, "")})
    return (
        f"The directories {', '.join(list(names_by_directory)[:_MAX_LISTED_DIRECTORIES])} each "
        f"have only the annotator “{names_by_directory[ambiguous[0]]}”, who may be one person or "
        "several. Have the lab fill in each directory's own name for different people, or the "
        "same directory's name for one person, under " + setting.replace("\n", ": ")
    )


def rename_annotators(rows: pa.Table, names: pa.Table) -> pa.Table:
    """Apply `names`, the result of `resolve_annotators`, to the qualified names in `rows`.

    `quarantine_reason` is updated too, if `rows` has that column.
    """
    if not len(names):
        return rows
    matches = left_join(rows.select(["annotator"]), names, ["annotator"])
    if "quarantine_reason" in rows.column_names:
        reasons = pc.coalesce(rows["quarantine_reason"], matches["reason"])
        rows = set_columns(rows, quarantine_reason=reasons)
    return set_columns(rows, annotator=pc.coalesce(matches["resolved_name"], rows["annotator"]))
