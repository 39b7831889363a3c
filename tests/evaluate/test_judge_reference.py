"""Compare verdicts on random sentences and labels with a reference that works on spans."""

from itertools import product
from random import Random
from typing import NamedTuple

import scenefold
from campaigns import Campaign

VIDEO_IDS = [f"V{number}" for number in range(25)]


class Action(NamedTuple):
    triplet_text: str
    base: str
    finite: str
    gerund: str


ACTIONS = [
    Action("walk,", "walk", "walks", "walking"),
    Action("hold,cup", "hold a cup", "held the cup", "holding a cup"),
    Action("pick up,box", "pick a box up", "picks up the box", "picking up a box"),
    Action("try to sit,", "try to sit", "tried to sit", "attempting to sit"),
]


def generate_spans(rng):
    """Map each person of a random video to the disjoint spans of each of their actions."""
    people = {}
    for person in range(1, rng.randint(1, 3) + 1):
        people[person] = {action: [] for action in ACTIONS}
        for action in rng.sample(ACTIONS, rng.randint(1, 3)):
            times = sorted(rng.sample(range(1, 28, 2), 2 * rng.randint(1, 2)))
            people[person][action] = list(zip(times[::2], times[1::2], strict=True))
    return people


def check_order(first_spans, second_spans):
    pairs = list(product(first_spans, second_spans))
    return {
        any(first[1] <= second[0] for first, second in pairs),
        any(first[0] < second[0] for first, second in pairs),
    }


def check_overlap(first_spans, second_spans):
    pairs = product(first_spans, second_spans)
    return {any(first[0] < second[1] and second[0] < first[1] for first, second in pairs)}


# A predicate's template, and its possible truth values on the spans of two actions.
PREDICATES = {
    "{0.finite}": lambda a, b: {bool(a)},
    "{0.finite} and {1.finite}": lambda a, b: {bool(a and b)},
    "{0.finite} but does not {1.base}": lambda a, b: {bool(a and not b)},
    "{0.finite} or {1.finite}": lambda a, b: {bool(a or b)},
    "{0.finite} at least twice": lambda a, b: {len(a) > 1},
    "{0.finite} before {1.gerund}": check_order,
    "{1.finite} after {0.gerund}": check_order,
    "{0.finite} and then {1.finite}": check_order,
    "{0.finite} while {1.gerund}": check_overlap,
}
SUBJECTS = {
    "Someone": any,
    "Nobody": lambda values: not any(values),
    "Everyone": all,
    "Not everyone": lambda values: not all(values),
    "At least two people": lambda values: sum(values) >= 2,
    "Exactly one person": lambda values: sum(values) == 1,
}


def test_verdicts_equal_the_reference(tmp_path):
    rng = Random(0)
    videos = {video_id: generate_spans(rng) for video_id in VIDEO_IDS}
    campaign = Campaign.create(tmp_path, dict.fromkeys(VIDEO_IDS, 30))
    for video_id, people in videos.items():
        rows = [
            f"{start},{end},d{person},{action.triplet_text}"
            for person, spans_by_action in people.items()
            for action, spans in spans_by_action.items()
            for start, end in spans
        ]
        campaign.submit(f"ann/{video_id}.csv", *rows)
    campaign.build()

    pairs, expected_verdicts = [], []
    for subject, template, video_id in product(SUBJECTS, PREDICATES, VIDEO_IDS):
        first, second = rng.sample(ACTIONS, 2)
        pairs.append((video_id, f"{subject} {template.format(first, second)}."))
        values_by_person = [
            PREDICATES[template](spans[first], spans[second]) for spans in videos[video_id].values()
        ]
        values = set(map(SUBJECTS[subject], product(*values_by_person)))
        expected_verdicts.append("unknown" if len(values) > 1 else str(values.pop()).lower())
    assert set(expected_verdicts) == {"true", "false", "unknown"}
    judgements = scenefold.judge(campaign.root, pairs)
    assert [
        (judgement, expected)
        for judgement, expected in zip(judgements, expected_verdicts, strict=True)
        if judgement.verdict != expected
    ] == []
