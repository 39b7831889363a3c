"""Test that the review page and the Words screen match a build after random decisions in two tabs.

`SCENEFOLD_TEST_SEEDS=30` runs the Words test with 30 seeds, and the slower test with every third.
"""

import os
import random
import re
import shutil
from contextlib import suppress
from itertools import cycle

import pytest

from browser import CONFLICTING_ROWS, read_logged_decisions
from campaigns import Campaign
from releases import run_until_phase
from review_client import LABEL_FIELDS, ReviewClient, build_without_quarantine_limit
from scenefold import open_release
from scenefold.stages.decisions.decision import Redact, SpanOverride, TermPairDecision, apply_undos
from scenefold.workspace.decision_log import read_log

SEEDS = range(int(os.environ.get("SCENEFOLD_TEST_SEEDS", "3")))
WORD_ACTION_COUNT = 20
ACTIONS_PER_BUILD = 10
MAX_UNRECORDED_ACTIONS = 4
VIDEO_IDS = sorted(CONFLICTING_ROWS)
PREDICATE_BY_VIDEO = {"SWAP": "run", "CHAIN": "walk", "NEAR": "read", "FAR": "eat", "TWINS": "clap"}
PREDICATES = sorted(PREDICATE_BY_VIDEO.values())


def select_random_label(page, rng):
    return page.go_to_video(rng.choice(VIDEO_IDS)).press_keys(*["]"] * rng.randint(1, 3))


def open_first_item(page, kind_name):
    """Navigate with J and K to the first queue item whose displayed kind is `kind_name`.

    Raises LookupError if earlier decisions have resolved all such items.
    """
    kinds = page["#queue b"].all_inner_texts()
    if kind_name not in kinds:
        raise LookupError(kind_name)
    page.press_keys("j")
    script = "buttons => buttons.findIndex(button => button.ariaCurrent == 'true')"
    open_index = page["#queue button"].evaluate_all(script)
    step_count = kinds.index(kind_name) - open_index
    return page.press_keys(*["j"] * step_count, *["k"] * -step_count)


def generate_time_fields(rng):
    start = rng.randrange(0, 30) / 2
    return {"Start": str(start), "End": str(start + rng.randrange(0, 10) / 2)}


def create_vocabulary_action(relation):
    """Return an action that records `relation` between two videos' predicates on the Words screen.

    The action ends by opening the affected video on the review page.
    """

    def run_action(page, rng):
        target_video, source_video = rng.sample(sorted(PREDICATE_BY_VIDEO), 2)
        page.open_words_screen().press_keys("/").tab.keyboard.type(PREDICATE_BY_VIDEO[target_video])
        page.press_keys("Enter")["#groups button"].first.press("Enter")
        if relation == "spell":
            page.wait_until_idle().tab.get_by_label("New canonical term").fill("move")
        else:
            page.wait_until_idle().tab.get_by_label("Relation").select_option(relation)
            page.tab.get_by_label("Term to add").fill(PREDICATE_BY_VIDEO[source_video])
        page.press_keys("Enter", "Escape").return_to_queue()
        page.go_to_video(target_video if relation == "spell" else source_video)

    return run_action


ITEM_ACTIONS = {
    "fix": lambda page, rng: open_first_item(page, "Quarantined").submit_form(
        "f", **generate_time_fields(rng)
    ),
    "keep_people": lambda page, rng: open_first_item(page, "Swapped people").press_keys("c"),
    "choose": lambda page, rng: open_first_item(page, "Far apart").press_keys(rng.choice("12")),
    "merge": lambda page, rng: open_first_item(page, "Near miss").press_keys("m"),
    "keep_apart": lambda page, rng: open_first_item(page, "Several events").press_keys("a"),
    "batch": lambda page, rng: open_first_item(page, "One annotator").press_keys(
        "e", "Tab", "Enter"
    ),
}
LABEL_ACTIONS = {
    "confirm": lambda page, rng: select_random_label(page, rng).press_keys("c"),
    "reject": lambda page, rng: select_random_label(page, rng).press_keys("ArrowDown", "x"),
    "retime": lambda page, rng: select_random_label(page, rng).submit_form(
        "t", **generate_time_fields(rng)
    ),
    "reword": lambda page, rng: select_random_label(page, rng).submit_form(
        "w", Predicate=rng.choice(PREDICATES), Object="ball"
    ),
    "add": lambda page, rng: select_random_label(page, rng).submit_form(
        "n", Predicate="walk", **generate_time_fields(rng)
    ),
    "watched": lambda page, rng: page.go_to_video("WORDS").submit_form("r"),
    "move": lambda page, rng: (
        page.go_to_video("LONE").press_keys("]").submit_form("v", Video=rng.choice(VIDEO_IDS[:3]))
    ),
    "swap": lambda page, rng: page.go_to_video("FIX").submit_form("s"),
    "redact": lambda page, rng: (
        page.go_to_video("WORDS").press_keys("]").submit_form("z", Redact=rng.choice(["UM", "aw"]))
    ),
    "undo": lambda page, rng: page.press_keys("u"),
}
VOCABULARY_ACTIONS = {
    kind: create_vocabulary_action(kind) for kind in ("same", "kind", "different", "spell")
}
ACTIONS = ITEM_ACTIONS | LABEL_ACTIONS | VOCABULARY_ACTIONS


def shuffle_action_kinds(rng):
    """Return the keys of ACTIONS in random order, with item actions before label actions.

    A label action could otherwise resolve a queue item that an item action needs.
    """
    kinds = [
        kind
        for actions in (ITEM_ACTIONS, LABEL_ACTIONS)
        for kind in rng.sample([*actions], len(actions))
    ]
    for kind in VOCABULARY_ACTIONS:
        kinds.insert(rng.randrange(len(kinds)), kind)
    return kinds


def format_time(seconds):
    return f"0:{seconds:06.3f}".rstrip("0").rstrip(".")


def stage_release(campaign):
    """Return the release that a build would publish, stopping before the slow report step."""
    run = run_until_phase("publish", campaign)
    summary = run.load_summary()
    return open_release(
        summary.release if summary.outcome == "unchanged" else run.staging_directory
    )


def format_released_labels(release, video_id):
    """Format the labels of `video_id` in `release` like `ReviewPage.get_merged_labels`."""
    formatted_labels = []
    labels = release.arrow("labels", ["video_id", *LABEL_FIELDS, "support", "reviewed"]).to_pylist()
    for label_video_id, start, end, *triplet, support, reviewed in map(dict.values, labels):
        if label_video_id == video_id:
            span = "–".join(dict.fromkeys([format_time(start), format_time(end)]))
            formatted_labels.append(
                " ".join(
                    filter(None, [span, *triplet, support > 1 and f"×{support}", reviewed and "✓"])
                )
            )
    return sorted(formatted_labels)


def reapply_to_renamed_rows(reviewer, correction):
    """Apply `correction`, if it is stale, to the same rows under the capitalized annotator name."""
    if stale := reviewer.get_stale_decision(correction.id, correction.video_id):
        keys = [key.model_dump(mode="json") for key in correction.rows]
        spans = correction.spans if isinstance(correction, SpanOverride) else [None]
        replacements = [
            (key | {"annotator": key["annotator"].capitalize()}, span)
            for key, span in zip(keys, cycle(spans))
            if key in stale["missing_rows"]
        ]
        response = reviewer.post_reapplication(correction.id, *replacements)
        assert response.is_success, (correction, response.text)


@pytest.mark.parametrize("seed", SEEDS[::3])
def test_merged_lane_matches_the_build_after_random_decisions(
    open_page, conflict_campaign, tmp_path, seed
):
    # Build in a copy, so that the page uses the first build's snapshot throughout.
    mirror = Campaign(shutil.copytree(conflict_campaign.root, tmp_path / "mirror"))
    pages = [open_page(conflict_campaign), open_page(conflict_campaign)]
    pages[0]["#auto-advance"].uncheck()
    rng = random.Random(seed)

    kinds, unrecorded_kinds = shuffle_action_kinds(rng), []
    for action_count, kind in enumerate(kinds, 1):
        previous_count = len(read_logged_decisions(conflict_campaign))
        with suppress(LookupError):
            ACTIONS[kind](page := rng.choice(pages), rng)
        new_decisions = read_logged_decisions(conflict_campaign)[previous_count:]
        if new_decisions:
            assert kind in ("batch", new_decisions[-1]["kind"])
            assert bool(new_decisions[0].get("batch")) == (kind in ("batch", "redact"))
        else:  # Earlier decisions can make an action redundant or invalid.
            unrecorded_kinds.append(kind)
            page.press_keys("Escape")
        for page in pages:
            page.tab.evaluate("async () => (await import('./navigation.js')).syncState()")
        if action_count % ACTIONS_PER_BUILD and action_count < len(kinds):
            continue

        shutil.copytree(
            conflict_campaign.root / "decisions", mirror.root / "decisions", dirs_exist_ok=True
        )
        release = stage_release(mirror)
        for page in pages:
            video_id = page["#breadcrumb"].inner_text().split(" · ")[0]
            assert page.get_merged_labels() == format_released_labels(release, video_id), kind
        for video_id in VIDEO_IDS:
            labels = pages[0].go_to_video(video_id).get_merged_labels()
            assert labels == format_released_labels(release, video_id), kind

    assert len(unrecorded_kinds) <= MAX_UNRECORDED_ACTIONS, unrecorded_kinds

    # Reapplying the corrections after a rename, newest first, must restore the same labels.
    columns = ["video_id", *LABEL_FIELDS, "support"]
    expected_labels = release.arrow("labels", columns)
    for name in ("ann", "bob"):
        (mirror.root / "submissions" / name).rename(mirror.root / "submissions" / name.capitalize())
    mirror.configure(gate={"max_quarantined_percent": 100, "max_lost_percent": 100})
    assert "no longer applies" in mirror.build(1)
    reviewer = ReviewClient(mirror)
    corrections = [d for d in apply_undos(read_log(mirror.root / "decisions")) if d.is_correction]
    # Other corrections reference the rows that result from fixes and moves.
    for correction in sorted(corrections, key=lambda d: (d.kind in ("fix", "move"), d.at))[::-1]:
        reapply_to_renamed_rows(reviewer, correction)
    assert reviewer.get_queue()["blocking_ids"] == []
    assert stage_release(mirror).arrow("labels", columns) == expected_labels


OBJECTS = ["cup", "cups", "red cup", "mug", "mugs", "Yamada mug"]


@pytest.fixture(scope="module")
def built_word_campaign(tmp_path_factory):
    campaign = Campaign.create(tmp_path_factory.mktemp("words"))
    campaign.submit("ann/V1.csv", *(f"{n},{n},d1,hold,{term}" for n, term in enumerate(OBJECTS)))
    campaign.submit("ann/V2.csv", "0,1,d1,greet Yamada,", "2,3,d1,hold,cup", "4,5,d1,hold,mug")
    build_without_quarantine_limit(campaign)
    return campaign


def open_random_group(page, rng):
    """Open one of the object groups that `page` lists, which may be out of date."""
    buttons = page["#groups button"].filter(has_text="object")
    buttons.nth(rng.randrange(buttons.count())).press("Enter")
    return page.wait_until_idle()


def answer_proposal(page, rng):
    page.press_keys(rng.choice("jk"), *rng.choice(["", "t"]), rng.choice("sad"))


def add_relation(page, rng):
    relation_select = open_random_group(page, rng).tab.get_by_label("Relation")
    relation_select.select_option(rng.choice(["same", "kind", "different"]))
    page.tab.get_by_label("Term to add").fill(rng.choice(OBJECTS))
    page.press_keys("Enter")


def rename_group(page, rng):
    name_input = open_random_group(page, rng).tab.get_by_label("New canonical term")
    name_input.fill(rng.choice(["bowl", "Yamada bowl", *OBJECTS[:2]]))
    page.press_keys("Enter")


def click_card_button(page, rng):
    name_pattern = re.compile("Remove|Undo|Make canonical")
    buttons = open_random_group(page, rng)["#cards"].get_by_role("button", name=name_pattern)
    if button_count := buttons.count():
        buttons.nth(rng.randrange(button_count)).press("Enter")


def redact_name(page, rng):
    page.return_to_queue().go_to_video("V2").press_keys("]").submit_form("z", Redact="yamada")
    page.open_words_screen().pause_polling()


def sync_words_screen(page, rng=None):
    page.tab.evaluate("async () => (await import('./words-navigation.js')).syncState()")


WORD_ACTIONS = [
    *[answer_proposal, add_relation] * 3,
    *[lambda page, rng: page.press_keys("u")] * 2,
    lambda page, rng: page.press_keys("i"),
    rename_group,
    click_card_button,
    sync_words_screen,
]


def assert_release_reflects_answer(vocabulary, answer):
    """Assert that the release's `vocabulary` agrees with the `same`, `kind` or `different`."""
    term, target = (vocabulary.name("object", text) for text in (answer.word, answer.target))
    is_hyponym = target in vocabulary.kinds("object", term)
    if answer.kind == "same":
        assert term == target, answer
    elif answer.kind == "kind":
        assert is_hyponym or term == target, answer
    else:
        assert term != target, answer
        assert not is_hyponym, answer
        assert term not in vocabulary.kinds("object", target), answer


@pytest.mark.parametrize("seed", SEEDS)
def test_release_keeps_every_word_decision_of_two_outdated_tabs(
    open_page, built_word_campaign, tmp_path, seed
):
    campaign, rng = built_word_campaign.copy(tmp_path), random.Random(seed)
    pages = [open_page(campaign).open_words_screen().pause_polling() for _ in range(2)]
    for page, name in zip(pages, ("Ann", "Ben"), strict=True):
        page["#reviewer-name"].fill(name)
        page.press_keys("Escape")
    reviewer = ReviewClient(campaign)

    actions = rng.choices(WORD_ACTIONS, k=WORD_ACTION_COUNT)
    actions.insert(rng.randrange(len(actions)), redact_name)
    for action in actions:
        previous_log = read_logged_decisions(campaign)
        previous_stale_ids = reviewer.get_queue(kind="stale")["stale_decisions"].keys()
        action(page := rng.choice(pages), rng)
        if page.wait_until_idle()["#dialog"].is_visible():
            assert read_logged_decisions(campaign) == previous_log
            assert re.search("(Ann|Ben) (has just )?decided: “", page["#dialog"].inner_text())
        while page["#dialog"].is_visible():
            button_name = rng.choice(["Cancel", "Replace the earlier answer"])
            page.tab.get_by_role("button", name=button_name).press("Enter")
            page.wait_until_idle()
        page.tab.evaluate("() => document.activeElement.blur()")
        # Only an undo or a redaction may make a decision stale.
        kinds = {d["kind"] for d in read_logged_decisions(campaign)[len(previous_log) :]}
        if kinds.isdisjoint({"undo", "redact"}):
            assert reviewer.get_queue(kind="stale")["stale_decisions"].keys() <= previous_stale_ids

    release = stage_release(campaign)
    stale_ids = reviewer.get_queue(kind="stale")["stale_decisions"]
    active_decisions = apply_undos(read_log(campaign.root / "decisions"))
    released_terms = {*release.arrow("provenance", ["object"])["object"].to_pylist()}
    answers = [d for d in active_decisions if isinstance(d, TermPairDecision)]
    for answer in answers:
        if answer.id not in stale_ids and {answer.word, answer.target} <= released_terms:
            assert_release_reflects_answer(release.vocabulary, answer)
    if any(isinstance(decision, Redact) for decision in active_decisions):
        for table in ("labels", "provenance", "vocabulary"):
            assert "yamada" not in str(release.arrow(table).to_pydict()).lower()
    label_terms = {*release.arrow("labels", ["object"])["object"].drop_null().to_pylist()}
    for page in pages:
        sync_words_screen(page.press_keys("j"))  # Text in the group editor would defer the reload.
        assert label_terms <= {*page["#groups button > :first-child"].all_inner_texts()}
    assert pages[0]["#groups"].inner_text() == pages[1]["#groups"].inner_text()
