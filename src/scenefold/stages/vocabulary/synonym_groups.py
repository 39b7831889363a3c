"""Partition term keys into synonym groups, each identified by its canonical key."""

from collections.abc import Mapping

Key = tuple[str, str]
"""A role ("predicate" or "object") and a normalized term."""


class SynonymGroups:
    """Disjoint sets of keys, with a canonical key that the caller chooses for each set.

    SciPy's `DisjointSet` would add 0.3 s of imports to every build. Groups that are already known
    are passed as `initial_canonical_keys`.
    """

    def __init__(self, initial_canonical_keys: Mapping[Key, Key]) -> None:
        self._initial_canonical_keys = initial_canonical_keys
        self._members_by_key: dict[Key, list[Key]] = {}
        """The keys of a merged group share one list, whose first element is its root."""
        self._canonical_key_by_root: dict[Key, Key] = {}

    def get_canonical_key(self, key: Key) -> Key:
        """Return the canonical key of the group of `key`. An unknown key maps to itself."""
        key = self._initial_canonical_keys.get(key, key)
        members = self._members_by_key.get(key)
        return self._canonical_key_by_root[members[0]] if members else key

    def merge(self, group: Key, canonical_key: Key) -> None:
        """Merge the group with the canonical key `group` into that of the new `canonical_key`."""
        smaller, larger = sorted(
            (self._members_by_key.setdefault(key, [key]) for key in (group, canonical_key)), key=len
        )
        if smaller is not larger:
            larger += smaller
            self._members_by_key |= dict.fromkeys(smaller, larger)
        self._canonical_key_by_root[larger[0]] = canonical_key
