"""Match the names in submissions to catalog ids, undoing the changes that tools and users make."""

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Sequence
from decimal import ROUND_HALF_UP, Context, Decimal
from functools import cache

import pyarrow as pa
import pyarrow.compute as pc

from scenefold.core.arrays import Column
from scenefold.core.files import VIDEO_SUFFIXES, get_file_name
from scenefold.formats.media_names import COPY_MARKER, REVISION_MARKER, strip_affixes

Matches = dict[str, list[str]]
"""Maps a name to the catalog ids that it matches. Several ids make the name ambiguous."""

EXTENSION = re.compile(rf"(?i)({'|'.join(map(re.escape, VIDEO_SUFFIXES))}|\.(xlsx?|ods|csv))$")
_UPLOAD_PREFIX = re.compile(r"^(?!\d{8})[0-9a-f]{8}-")  # Eight digits may be a date instead.
MEDIA_NAME_AFFIXES = (EXTENSION, COPY_MARKER, _UPLOAD_PREFIX)
"""The affixes to remove from the name of a video. `V1_final.mp4` may be another cut than `V1`."""
SHEET_NAME_AFFIXES = (*MEDIA_NAME_AFFIXES, REVISION_MARKER)
"""The affixes to remove from the name of a submitted file or worksheet."""

_UNSAFE_FILE_NAME_CHARACTER = r"[^-\pL\pN_.]"
_NUMBER = r"^[0-9]{1,30}([.,][0-9]{1,30})?([eE][+-]?[0-9]{1,3})?$"
_SCIENTIFIC_NOTATION = re.compile(r"\d(?:[.,](\d+))?[eE]\+\d+")


def find_catalog_matches(
    names: Collection[str],
    catalog_ids: Column,
    affixes: Sequence[re.Pattern[str]] = MEDIA_NAME_AFFIXES,
) -> Matches:
    """Return the `catalog_ids` that each of `names` matches, omitting names with no match.

    An exact match wins. Otherwise the directory and then `affixes` are removed one at a time, and
    the longest remainder that one of `_MATCHERS` accepts decides.
    """
    matches = _match_exactly(names, catalog_ids)
    variants_by_name = {
        name: [name, *strip_affixes(get_file_name(name), affixes)]
        for name in names
        if name not in matches
    }
    variants = {variant for variants in variants_by_name.values() for variant in variants}
    results = [match(variants, catalog_ids) for match in _MATCHERS] if variants else []
    for name, name_variants in variants_by_name.items():
        candidates = (result.get(variant) for variant in name_variants for result in results)
        if ids := next(filter(None, candidates), None):
            matches[name] = ids
    return matches


def _match_by_key(keys_by_name: dict[str, str], ids: Column, id_keys: Column) -> Matches:
    """Match each name to the `ids` whose element of `id_keys` equals the name's key."""
    is_match = pc.is_in(id_keys, pa.array(keys_by_name.values(), pa.string()))
    ids_by_key = defaultdict(list)
    for key, video_id in zip(
        id_keys.filter(is_match).to_pylist(), ids.filter(is_match).to_pylist(), strict=True
    ):
        ids_by_key[key].append(video_id)
    return {name: ids_by_key[key] for name, key in keys_by_name.items() if key in ids_by_key}


def _match_exactly(names: Collection[str], ids: Column) -> Matches:
    return _match_by_key({name: name for name in names}, ids, ids) if names else {}


def _match_ignoring_case(names: Collection[str], ids: Column) -> Matches:
    return _match_by_key({name: name.lower() for name in names}, ids, pc.utf8_lower(ids))


def _match_activitynet_prefix(names: Collection[str], ids: Column) -> Matches:
    """Match with `v_` added or removed: ActivityNet has it in file names, but not in JSON."""
    keys = {name: name[2:] if name.startswith("v_") else f"v_{name}" for name in names}
    return _match_by_key(keys, ids, ids)


def _match_sanitized(names: Collection[str], ids: Column) -> Matches:
    """Match the `ids` as Django's `get_valid_filename` stores them: `hall (2)` as `hall_2`."""
    ids = ids.filter(pc.invert(pc.ascii_is_alnum(ids)))  # Much faster than the regex.
    ids = ids.filter(pc.match_substring_regex(ids, _UNSAFE_FILE_NAME_CHARACTER))
    id_keys = pc.replace_substring_regex(
        pc.replace_substring(ids, " ", "_"), _UNSAFE_FILE_NAME_CHARACTER, ""
    )
    return _match_by_key({name: name for name in names if name}, ids, id_keys)


def _match_as_number(names: Collection[str], ids: Column) -> Matches:
    """Match numeric `ids` that a spreadsheet has rounded, or stripped of leading zeros."""

    @cache
    def group_ids_by_value(decimals: int) -> dict[Decimal, list[str]]:
        ids_by_value = defaultdict(list)
        for video_id in ids.filter(pc.match_substring_regex(ids, _NUMBER)).to_pylist():
            ids_by_value[_round_mantissa(video_id, decimals)].append(video_id)
        return ids_by_value

    precisions = {name: _get_decimal_precision(name) for name in names if re.match(_NUMBER, name)}
    return {
        name: group_ids_by_value(decimals).get(_round_mantissa(name, decimals), [])
        for name, decimals in precisions.items()
    }


def _get_decimal_precision(number: str) -> int:
    """Return the number of mantissa decimals that are reliable in `number`.

    A spreadsheet stores 15 digits, but displays 1.50E+08 and exports only the displayed digits.
    """
    match = _SCIENTIFIC_NOTATION.fullmatch(number)
    return min(max(len(match[1] or ""), 2), 14) if match else 14


def _round_mantissa(number: str, decimals: int) -> Decimal:
    return Context(decimals + 1, ROUND_HALF_UP).create_decimal(number.replace(",", "."))


_MATCHERS: tuple[Callable[[Collection[str], Column], Matches], ...] = (
    _match_exactly,
    _match_ignoring_case,
    _match_activitynet_prefix,
    _match_sanitized,
    _match_as_number,
)
"""The ways in which a name can equal a catalog id, in order of precedence."""
