"""Test that `scenefold entailment` claims an action's absence only where labels can show it."""

import random

import pandas as pd
import pytest

from benchmarks.annotator_quality import read_observer_clips
from benchmarks.entailment_validity import MIN_CONFIRMED_SHARE, check_pairs
from campaigns import HEADER, Campaign
from format_1 import convert_to_format_1
from reference_evaluator import parse_cached
from scenefold import entailment, open_release
from scenefold.evaluate.entailment.semantics import OverlapIndex, is_implicit_action
from scenefold.evaluate.sentences.actions import Action, ObjectPlaceholder

UNSPECIFIED, SOMETHING, SOMEONE = ObjectPlaceholder


def build_campaign(root, rows_by_annotator):
    """Build a workspace from rows of (video id, start, end, subject, predicate, object)."""
    video_ids = sorted({row[0] for rows in rows_by_annotator.values() for row in rows})
    campaign = Campaign.create(root, dict.fromkeys(video_ids, 60))
    for annotator, rows in rows_by_annotator.items():
        campaign.submit(f"{annotator}/all.csv", *rows, header=("video_id", *HEADER))
    campaign.build()
    return campaign


def collect_terms(pairs):
    return {atom.word for formula in pairs["formula"] for atom in parse_cached(formula).atoms}


def test_measured_completeness_decides_which_predicates_are_used(tmp_path):
    """Videos D0… have two annotators and S0… one. Both annotators label `share` of the events."""
    share_by_action = {("hold", "cup"): 1, ("laugh", ""): 0.45, ("sneeze", ""): 0.1}
    rng, rows_by_annotator = random.Random(0), {"a": [], "b": []}
    for number in range(90):
        video_id, annotators = (f"D{number}", "ab") if number < 70 else (f"S{number}", "a")
        events = [(video_id, 0, 5, "d1", "walk", "")]
        if number in (1, 2, 3):
            events += [(video_id, 6, 8, "d1", verb, "") for verb in ("stand", "dance")]
        for index, (action, share) in enumerate(share_by_action.items(), 1):
            if (number + index) % 3:
                event = (video_id, 10 * index, 10 * index + 3, "d1", *action)
                is_shared = number * 7 % 20 < share * 20
                for annotator in annotators if is_shared else rng.choice(annotators):
                    rows_by_annotator[annotator].append(event)
        for annotator in annotators:
            rows_by_annotator[annotator] += events
    # Equal times would mark the second annotator's rows as a copy.
    rows_by_annotator["b"] = [(*row[:2], row[2] + 0.5, *row[3:]) for row in rows_by_annotator["b"]]
    campaign = build_campaign(tmp_path / "c", rows_by_annotator)
    completeness = {
        row["predicate"]: row["completeness"]
        for row in campaign.read_build_table("completeness_predicates")
    }
    assert completeness["sneeze"] < 0.5 < completeness["laugh"] < completeness["hold"]

    test_set = entailment(campaign.root, tmp_path / "set")
    pairs = test_set.pairs.to_pandas()
    # "Stand" and "dance" are too rare to measure, so only the list of implicit verbs applies.
    assert set(test_set.unreliable_predicates) == {"sneeze", "stand"}
    assert collect_terms(pairs) - {"walk"} == {"hold", "cup", "laugh", "dance"}
    assert "laugh" not in collect_terms(pairs[pairs["video_id"].str.startswith("S")])
    assert "hold" in collect_terms(pairs[pairs["video_id"].str.startswith("S")])
    assert 0.9 < test_set.expected_accuracy < 1
    card = (tmp_path / "set/README.md").read_text("utf-8")
    assert f"accuracy of the labels is {test_set.expected_accuracy:.0%}" in card

    format_1_release = convert_to_format_1(open_release(campaign.root), tmp_path / "format-1")
    format_1_set = entailment(format_1_release, tmp_path / "format-1-set")
    assert format_1_set.pairs.equals(test_set.pairs)
    assert format_1_set.expected_accuracy == test_set.expected_accuracy


def test_annotator_who_reports_nothing_lowers_completeness(tmp_path):
    rows_by_annotator = {"a": [], "b": []}
    for number in range(60):
        video_id = f"V{number}"
        triplet = ("d1", "walk" if number < 20 else "laugh", "")
        rows_by_annotator["a"].append((video_id, 0, 5, *triplet))
        cells = (1, 6, *triplet) if number < 30 else ("", "", "", "nothing happens", "")
        rows_by_annotator["b"].append((video_id, *cells))
    campaign = build_campaign(tmp_path / "c", rows_by_annotator)
    assert entailment(campaign.root, tmp_path / "set").unreliable_predicates == ["laugh"]


def test_every_attempt_is_used_and_never_false_where_it_may_occur(tmp_path):
    attempts = [("try to open", name) for name in ("door", "box", "bag", "window", "drawer")]
    attempts += [("try to hold", "book"), ("try to lift", "Anna")]
    rows = [("TRIES", 2 * i, 2 * i + 1, "d1", *attempt) for i, attempt in enumerate(attempts)]
    rows += [("OPENS", 0, 1, "d1", "open", ""), ("READS", 0, 1, "d1", "read", "book")]
    rows += [("KEEPS", 0, 9, "d1", "keep walking", ""), ("WALKS", 0, 9, "d1", "walk", "")]
    campaign = build_campaign(tmp_path / "c", {"a": rows})
    pairs = entailment(campaign.root, tmp_path / "set").pairs.to_pandas()
    attempt_pairs = pairs[pairs["sentence"].str.contains("tries")]
    assert set(attempt_pairs[attempt_pairs["label"]]["sentence"]) == {
        *(f"Someone tries to open a {name}." for _, name in attempts[:5]),
        "Someone tries to hold a book.",
        "Someone tries to lift something.",
    }
    for video_id, word in (("OPENS", "open"), ("READS", "book")):
        assert word not in " ".join(
            attempt_pairs[attempt_pairs["video_id"] == video_id]["sentence"]
        )
    assert "walk" not in collect_terms(pairs[pairs["video_id"] == "KEEPS"])


@pytest.mark.parametrize(
    ("predicate", "action_object", "expected"),
    [
        ("holding", "bag", True),
        ("looks at", SOMEONE, True),
        ("両手で持つ", "皿", True),
        ("さわる", "顔", True),
        ("raise", "left hand", True),
        ("take", SOMETHING, True),
        ("raise", "flag", False),
        ("take", "cup", False),
        ("drinks", SOMETHING, False),
        ("HOLD_HANDS", SOMEONE, False),
        ("stand up", UNSPECIFIED, False),
        ("立ち上がる", UNSPECIFIED, False),
        ("持とうとする", "本", False),
    ],
)
def test_implicit_actions_are_recognized(predicate, action_object, expected):
    assert is_implicit_action(Action(predicate, action_object)) == expected


@pytest.mark.parametrize(
    ("role", "term", "overlapping_terms", "other_terms"),
    [
        ("predicate", "walk", ["walking", "enters", "keep walking"], ["run", "try to walk"]),
        ("predicate", "enter", ["entered"], ["walk"]),
        ("predicate", "投げる", ["上に放り投げる", "投げ続ける"], ["投げようとする", "取る"]),
        ("predicate", "しゃがむ", ["かがむ", "前に屈む"], ["座る"]),
        ("object", "red book", ["books", "food"], ["blue book"]),
        ("object", "いす", ["イス", "木の椅子"], ["机"]),
        ("object", "料理", ["パン", "米"], []),
    ],
)
def test_terms_of_overlapping_meaning_are_found(role, term, overlapping_terms, other_terms):
    index = OverlapIndex(role, overlapping_terms + other_terms)
    assert index.find_terms(term) == set(overlapping_terms)


def test_held_out_observers_confirm_pairs_from_two_observers(data):
    """Samples the benchmark `entailment-validity`, which uses all 21 pairs of observers."""
    clips = read_observer_clips()
    observers = sorted(clips["annotator"].unique())
    pairs = pd.concat(check_pairs(clips, observers[start : start + 2]) for start in (0, 2, 4))
    assert len(pairs) >= 60
    assert pairs["is_confirmed"].mean() >= MIN_CONFIRMED_SHARE
    assert pairs["expected_accuracy"].mean() == pytest.approx(
        pairs["is_confirmed"].mean(), abs=0.05
    )
