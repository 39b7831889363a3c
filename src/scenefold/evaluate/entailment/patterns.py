"""Define the sentence patterns, each with its meaning, templates and video conditions.

`true_condition` and `false_condition` are SQL conditions on a video's row for the actions `a` and
`b`. "Certainly" means under every interpretation of the labels, and "possibly" under at least one.

    certain_subjects, possible_subjects  the people who certainly, or possibly, perform the action
    certain_people, possible_people      the people who are certainly, or possibly, in the video
    is_repeated      someone certainly performs the action at least twice
    is_single        nobody possibly performs it more than once
    is_a_before_b    someone certainly performs a and later b
    is_b_first       everyone who performs both starts b first, and does not continue it after a
    is_simultaneous  someone certainly performs both at the same time
    is_disjoint      nobody possibly performs both at the same time

A video that meets neither condition is ambiguous or too easy, and is not paired with the sentence.
"""

from dataclasses import dataclass
from typing import Literal

from scenefold.evaluate.sentences.meaning import (
    NONE,
    And,
    Count,
    Event,
    Everyone,
    Meaning,
    Not,
    People,
    Repeated,
    Sequence,
    Simultaneous,
)

PHENOMENA = (
    "existence", "negation", "numerals", "universals", "order", "simultaneity", "persons",
    "intention",
)  # fmt: skip

Scope = Literal[
    "any_video", "one_action", "two_actions", "two_in_any_order", "attempt", "attempt_or_aspect"
]
"""The rows on which a pattern's conditions are evaluated: see `candidates.SCOPES`."""


@dataclass(frozen=True, eq=False)
class Pattern:
    """A meaning with its English and Japanese sentence templates and SQL conditions."""

    phenomenon: str
    scope: Scope
    meaning: Meaning
    """Its actions 0 and 1 are `a` and `b`."""
    english: str
    japanese: str
    true_condition: str
    false_condition: str

    @property
    def is_scarce(self) -> bool:
        """Whether so few labels fit the pattern that all are used, even if answers may leak."""
        return self.phenomenon == "intention"


_A, _B = Event(0), Event(1)
_SOMEONE_DOES_A_WITHOUT_B = "NOT list_has_all(b.possible_subjects, a.certain_subjects)"
_A_IMPLIES_B = (
    "len(b.certain_subjects) > 0 AND list_has_all(b.certain_subjects, a.possible_subjects)"
)


def _build_existence_pattern(phenomenon: str, scope: Scope) -> Pattern:
    return Pattern(
        phenomenon,
        scope,
        meaning=People(0, _A),
        english="Someone {a[does]}.",
        japanese="誰かが{a[plain]}。",
        true_condition="len(a.certain_subjects) > 0",
        false_condition="len(a.possible_subjects) = 0",
    )


def _build_a_without_b_pattern(phenomenon: str, scope: Scope) -> Pattern:
    return Pattern(
        phenomenon,
        scope,
        meaning=People(0, And((_A, Not(_B)))),
        english="Someone {a[does]} but does not {b[do_any]}.",
        japanese="{a[plain]}が、{b[negative]}人がいる。",
        true_condition=_SOMEONE_DOES_A_WITHOUT_B,
        false_condition=_A_IMPLIES_B,
    )


def _build_at_least_pattern(count: int, english_count: str, japanese_count: str) -> Pattern:
    return Pattern(
        "numerals",
        "one_action",
        meaning=People(0, _A, Count(count)),
        english=f"At least {english_count} {{a[do]}}.",
        japanese=f"少なくとも{japanese_count}が{{a[plain]}}。",
        true_condition=f"len(a.certain_subjects) >= {count}",
        false_condition=f"len(a.possible_subjects) < {count}",
    )


def _build_exactly_pattern(count: int, english_count: str, japanese_count: str) -> Pattern:
    return Pattern(
        "numerals",
        "one_action",
        meaning=People(0, _A, Count(count, count)),
        english=f"Exactly {english_count} {{a[{'does' if count == 1 else 'do'}]}}.",
        japanese=f"{{a[plain]}}人はちょうど{japanese_count}だ。",
        true_condition=f"len(a.certain_subjects) = {count} AND len(a.possible_subjects) = {count}",
        false_condition=f"len(a.certain_subjects) > {count} OR len(a.possible_subjects) < {count}",
    )


PATTERNS = (
    _build_existence_pattern("existence", "any_video"),
    Pattern(
        "negation",
        "any_video",
        meaning=People(0, _A, NONE),
        english="Nobody {a[does_any]}.",
        japanese="誰も{a[negative]}。",
        true_condition="len(a.possible_subjects) = 0",
        false_condition="len(a.certain_subjects) > 0",
    ),
    _build_a_without_b_pattern("negation", "two_actions"),
    _build_at_least_pattern(2, "two people", "二人"),
    _build_at_least_pattern(3, "three people", "三人"),
    _build_exactly_pattern(1, "one person", "一人"),
    _build_exactly_pattern(2, "two people", "二人"),
    Pattern(
        "numerals",
        "one_action",
        meaning=People(0, Repeated(_A, Count(2))),
        english="Someone {a[does]} at least twice.",
        japanese="誰かが二回以上{a[plain]}。",
        true_condition="is_repeated",
        false_condition="a.is_single",
    ),
    Pattern(
        "universals",
        "one_action",
        meaning=Everyone(0, _A),
        english="Everyone {a[does]}.",
        japanese="全員が{a[plain]}。",
        true_condition=(
            "len(certain_people) > 1 AND list_has_all(a.certain_subjects, possible_people)"
        ),
        false_condition="NOT list_has_all(a.possible_subjects, certain_people)",
    ),
    Pattern(
        "universals",
        "two_actions",
        meaning=Everyone(0, _B, restriction=_A),
        english="Everyone who {a[does]} also {b[does]}.",
        japanese="{a[plain]}人は全員、{b[plain]}。",
        true_condition=_A_IMPLIES_B,
        false_condition=_SOMEONE_DOES_A_WITHOUT_B,
    ),
    Pattern(
        "order",
        "two_actions",
        meaning=People(0, Sequence((_A, _B))),
        english="Someone {a[does]} and later {b[does]}.",
        japanese="誰かが{a[past]}後で、{b[plain]}。",
        true_condition="is_a_before_b",
        false_condition="is_b_first",
    ),
    Pattern(
        "simultaneity",
        "two_in_any_order",
        meaning=People(0, Simultaneous((_A, _B))),
        english="Someone {a[does]} while {b[doing]}.",
        japanese="誰かが{b[during]}{a[plain]}。",
        true_condition="is_simultaneous",
        false_condition="is_disjoint",
    ),
    Pattern(
        "persons",
        "two_in_any_order",
        meaning=People(0, And((_A, _B))),
        english="Someone who {a[does]} also {b[does]}.",
        japanese="{a[plain]}人の中に、{b[plain]}人がいる。",
        true_condition="list_has_any(a.certain_subjects, b.certain_subjects)",
        false_condition="NOT list_has_any(a.possible_subjects, b.possible_subjects)",
    ),
    Pattern(
        "persons",
        "two_in_any_order",
        meaning=People(0, People(1, And((_A, Event(1, person=1))), other_people=(0,))),
        english="Someone {a[does]}, and someone else {b[does]}.",
        japanese="{a[plain]}人とは別に、{b[plain]}人がいる。",
        true_condition="list_unique(a.certain_subjects || b.certain_subjects) > 1",
        false_condition="list_unique(a.possible_subjects || b.possible_subjects) = 1",
    ),
    _build_a_without_b_pattern("intention", "attempt"),
    _build_existence_pattern("intention", "attempt_or_aspect"),
)
