"""Test `scenefold entailment` on the paper's labels and on a simulated English campaign."""

import csv
import math
import random
import shutil
from collections import Counter, defaultdict
from itertools import combinations, product

import datasets
import pyarrow.parquet as pq
import pytest
from markdown_it import MarkdownIt

from campaigns import HEADER, Campaign, run_cli, write_csv
from format_1 import convert_to_format_1
from reference_evaluator import ReferenceModel, group_labels_by_video, parse_cached
from releases import read_directory_files
from scenefold import Checker, judge, open_release
from scenefold.evaluate.entailment.candidates import MAX_TIMED_ACTIONS
from scenefold.evaluate.entailment.patterns import PHENOMENA

SAME_ACTION_PHENOMENA = ("order", "simultaneity", "numerals", "persons")
"""The phenomena whose true and false videos contain the same actions."""
ACTIONS = [
    ("walk", ""), ("sit", ""), ("sit", "chair"), ("laugh", ""), ("laughs", ""), ("drink", ""),
    ("hold", "cup"), ("hold", "mug"), ("holds", "book"), ("hold", "red book"), ("hold", "drink"),
    ("hug", "d1"), ("watch", "person"), ("close", "door"), ("try to close", "door"),
    ("keep walking", ""), ("zorp", "cup"),
]  # fmt: skip
VOCABULARY_ROWS = [("object", "mug", "kind", "cup"), ("predicate", "holds", "same", "hold")]


def generate_pairs(release, output_directory, *options):
    result = run_cli("entailment", release, "--out", output_directory, *options)
    assert result.exit_code == 0, result.output
    return pq.read_table(output_directory / "pairs.parquet").to_pylist()


@pytest.fixture(scope="module")
def english_test_set(tmp_path_factory):
    """Return (release, pairs, directory) for three annotators who each miss 30% of the events."""
    rng, video_ids = random.Random(1), [f"V{number}" for number in range(90)]
    campaign = Campaign.create(
        tmp_path_factory.mktemp("english") / "c", dict.fromkeys(video_ids, 40)
    )
    campaign.configure(splits={"shares": {"train": 0.6, "test": 0.4}})
    events = []
    for video_id in video_ids:
        for _ in range(14):
            start, subject = rng.randint(0, 60) / 2, rng.choice(["d1", "d2"])
            end = start + rng.choice([0, 1, 2, 4, 9])
            events.append((video_id, start, end, subject, *rng.choice(ACTIONS)))
    for annotator in "abc":
        labelled_events = [event for event in events if rng.random() < 0.7]
        campaign.submit(f"{annotator}/all.csv", *labelled_events, header=("video_id", *HEADER))
    vocabulary_path = write_csv(
        campaign.root / "w.csv", [("role", "word", "relation", "target"), *VOCABULARY_ROWS]
    )
    assert campaign.run("build").exit_code == 0
    assert campaign.run("words", "--accept", vocabulary_path).exit_code == 0
    assert campaign.run("build").exit_code == 0
    test_set_directory = campaign.root / "set"
    return (
        open_release(campaign.root),
        generate_pairs(campaign.root, test_set_directory),
        test_set_directory,
    )


@pytest.fixture(scope="module")
def japanese_test_set(built_paper, tmp_path_factory):
    """Return (release, pairs, directory) for the paper's labels."""
    test_set_directory = tmp_path_factory.mktemp("set")
    return (
        open_release(built_paper.root),
        generate_pairs(built_paper.root, test_set_directory),
        test_set_directory,
    )


@pytest.fixture(params=["english_test_set", "japanese_test_set"])
def generated_test_set(request):
    return request.getfixturevalue(request.param)


def build_term_expander(release, *extra_links):
    """Return a function from (role, term) to that term and its broader terms in `release`.

    `extra_links` are additional (role, term, broader term) relations.
    """
    broader_terms = defaultdict(set)
    for role, term, relation, target in release.vocabulary.iter_entries():
        if relation == "kind":
            broader_terms[role, term].add(target)
    for role, term, target in extra_links:
        broader_terms[role, term].add(target)

    def get_implied_terms(role, term):
        implied_terms = [term]
        for implied_term in implied_terms:
            implied_terms += broader_terms[role, implied_term] - set(implied_terms)
        return implied_terms

    return get_implied_terms


def find_mislabelled_pairs(pairs, videos, get_implied_terms):
    """Return the `pairs` whose label differs from the reference model's verdict on `videos`."""
    models = {
        video_id: ReferenceModel(*videos[video_id], get_implied_terms)
        for video_id in {pair["video_id"] for pair in pairs}
    }
    return [
        pair
        for pair in pairs
        if models[pair["video_id"]].evaluate_formula(pair["formula"]) != pair["label"]
    ]


def test_paper_data_yields_minimum_pair_count_per_phenomenon(japanese_test_set):
    counts = Counter(pair["phenomenon"] for pair in japanese_test_set[1])
    assert counts.total() >= 5_000
    assert set(counts) == set(PHENOMENA)
    assert min(counts[name] for name in PHENOMENA[:-1]) >= 200


def test_paper_data_yields_no_sentences_with_implicit_actions(japanese_test_set):
    _, pairs, test_set_directory = japanese_test_set
    terms = {atom.word for pair in pairs for atom in parse_cached(pair["formula"]).atoms}
    assert terms.isdisjoint({"持つ", "両手で持つ", "触る", "立つ", "見る"})
    assert sum("何" in pair["sentence"] for pair in pairs) < len(pairs) / 4
    assert "is unmeasured**" in (test_set_directory / "README.md").read_text("utf-8")


def test_every_attempt_in_paper_data_is_evidence_for_an_intention_pair(japanese_test_set):
    release, pairs, _ = japanese_test_set
    evidence = [
        entry | {"video_id": pair["video_id"]}
        for pair in pairs
        if pair["phenomenon"] == "intention"
        for entry in pair["evidence"]
    ]
    labels = release.arrow("labels").to_pylist()
    attempts = [label for label in labels if label["predicate_class"] == "intention"]
    assert len(attempts) == 50
    assert [a for a in attempts if {name: a[name] for name in evidence[0]} not in evidence] == []


def test_labels_match_reference_model(generated_test_set):
    release, pairs, _ = generated_test_set
    assert (
        find_mislabelled_pairs(pairs, group_labels_by_video(release), build_term_expander(release))
        == []
    )


def test_labels_match_query_verdicts(generated_test_set):
    release, pairs, _ = generated_test_set
    for checker in (Checker(release), Checker(release, consensus=True)):
        for pair in random.Random(0).sample(pairs, 25):
            true_videos = checker.query(pair["formula"], explain=False).videos
            assert (pair["video_id"] in true_videos) == pair["label"], pair


def test_judge_gives_every_sentence_its_label(generated_test_set):
    release, pairs, *_ = generated_test_set
    judgements = judge(release, [(pair["video_id"], pair["sentence"]) for pair in pairs])
    assert [item.verdict for item in judgements] == [str(pair["label"]).lower() for pair in pairs]


def test_labels_are_unchanged_with_only_consensus_labels(english_test_set):
    release, pairs, _ = english_test_set
    consensus_videos = group_labels_by_video(release, lambda label: label["consensus"])
    assert consensus_videos != group_labels_by_video(release)
    assert find_mislabelled_pairs(pairs, consensus_videos, build_term_expander(release)) == []


@pytest.mark.parametrize("seed", range(3))
def test_labels_are_unchanged_by_one_second_boundary_shifts(english_test_set, seed):
    release, pairs, _ = english_test_set
    rng = random.Random(seed)

    def shift_boundaries(start, end, *triplet):
        start = max(start + rng.choice([-1, 1]), 0)
        return (start, max(start, end + rng.choice([-1, 1])), *triplet)

    videos = group_labels_by_video(release)
    videos = {
        video_id: ([shift_boundaries(*label) for label in labels], duration)
        for video_id, (labels, duration) in videos.items()
    }
    temporal_pairs = [pair for pair in pairs if pair["phenomenon"] in SAME_ACTION_PHENOMENA[:3]]
    assert find_mislabelled_pairs(temporal_pairs, videos, build_term_expander(release)) == []


def read_proposals(workspace):
    return list(csv.DictReader(run_cli("words", workspace).stdout.lstrip("\ufeff").splitlines()))


def test_labels_are_unchanged_after_accepting_proposal_and_rebuilding(english_test_set, tmp_path):
    _, pairs, test_set_directory = english_test_set
    campaign = Campaign(shutil.copytree(test_set_directory.parent, tmp_path / "copy"))
    proposal = next(row for row in read_proposals(campaign.root) if row["relation"] == "same")
    campaign.run("words", "--accept", write_csv(tmp_path / "w.csv", [proposal, proposal.values()]))
    assert campaign.run("build").exit_code == 0
    release = open_release(campaign.root)
    get_implied_terms = build_term_expander(
        release, (proposal["role"], proposal["target"], proposal["word"])
    )
    assert len(release.arrow("vocabulary")) == len(VOCABULARY_ROWS) + 1
    assert find_mislabelled_pairs(pairs, group_labels_by_video(release), get_implied_terms) == []


def test_labels_are_unchanged_by_proposals_for_paper_data(japanese_test_set, built_paper):
    release, pairs, _ = japanese_test_set
    videos, proposals = group_labels_by_video(release), read_proposals(built_paper.root)
    for proposal in random.Random(0).sample(proposals, 20):
        role, term, target = (proposal[name] for name in ("role", "word", "target"))
        links = [(role, term, target), (role, target, term)]
        get_implied_terms = build_term_expander(
            release, *links[: 2 if proposal["relation"] == "same" else 1]
        )
        affected_pairs = [
            pair
            for pair in pairs
            if any(
                implied_term in pair["formula"] for implied_term in get_implied_terms(role, term)
            )
        ]
        assert find_mislabelled_pairs(affected_pairs[::3], videos, get_implied_terms) == [], (
            proposal
        )


def test_labels_are_balanced_against_sentence_and_action_baselines(generated_test_set):
    release, pairs, test_set_directory = generated_test_set
    balance = Counter()
    for pair in pairs:
        balance[pair["sentence"], pair["split"]] += 1 if pair["label"] else -1
    assert set(balance.values()) == {0}
    assert len({pair["sentence"] for pair in pairs}) == len(
        {(pair["sentence"], pair["formula"]) for pair in pairs}
    )
    assert len({pair["pair_id"] for pair in pairs}) == len(pairs)
    for column in ("sentence", "video_id"):
        assert max(Counter(pair[column] for pair in pairs).values()) < 0.04 * len(pairs)

    # For these phenomena, every term of a sentence also occurs in its false video.
    get_implied_terms = build_term_expander(release)
    models = {
        video_id: ReferenceModel(*model_arguments, get_implied_terms)
        for video_id, model_arguments in group_labels_by_video(release).items()
    }
    for pair in pairs:
        if pair["phenomenon"] in SAME_ACTION_PHENOMENA:
            extensions = models[pair["video_id"]].pairs
            assert all(
                extensions[atom.word].any() for atom in parse_cached(pair["formula"]).atoms
            ), pair
    card_lines = (test_set_directory / "README.md").read_text("utf-8").splitlines()
    for name in SAME_ACTION_PHENOMENA:
        (row,) = [line.split(" | ") for line in card_lines if line.startswith(f"| {name} |")]
        assert (row[2], row[3]) == ("50.0%", "50.0% |")


def test_other_sentences_about_video_do_not_leak_label(japanese_test_set):
    """The baseline predicts true for the video in which more sentences mention the same terms."""
    pairs = japanese_test_set[1]
    term_sets = [
        {atom.word for atom in parse_cached(pair["formula"]).atoms} - {"person"} for pair in pairs
    ]
    term_sets_by_video = defaultdict(list)
    for pair, terms in zip(pairs, term_sets, strict=True):
        term_sets_by_video[pair["video_id"]].append(terms)
    mention_counts = defaultdict(lambda: {True: [], False: []})
    for pair, terms in zip(pairs, term_sets, strict=True):
        mention_count = sum(
            terms <= other_terms for other_terms in term_sets_by_video[pair["video_id"]]
        )
        mention_counts[pair["formula"]][pair["label"]].append(mention_count)
    for phenomenon in ("existence", "numerals"):
        formulas = {pair["formula"] for pair in pairs if pair["phenomenon"] == phenomenon}
        count_pairs = [
            counts
            for formula in formulas
            for counts in zip(*mention_counts[formula].values(), strict=True)
        ]
        correct_count, incorrect_count = (
            sum(true_count > false_count for true_count, false_count in count_pairs),
            sum(true_count < false_count for true_count, false_count in count_pairs),
        )
        assert abs(correct_count - incorrect_count) < 0.15 * len(count_pairs), phenomenon


def test_english_sentences_have_expected_formulas(english_test_set):
    formulas = {pair["sentence"]: pair["formula"] for pair in english_test_set[1]}
    expected = {
        "Nobody holds a book.": "-(exists s x. (exists y. hold(s,x,y) & book(s,y)))",
        "At least two people walk.": "(atleast 2 x. exists s. walk(s,x))",
        "Someone drinks.": "exists s x. (person(s,x) & drink(s,x))",
        "Someone sits and later walks.": "exists s t x. s < t & ends sit(s,x) & begins walk(t,x)",
        "Someone tries to close a door but does not close a door.": (
            'exists s x. (exists y. "try to close"(s,x,y) & door(s,y))'
            " & -(exists t. (exists y. close(t,x,y) & door(t,y)))"
        ),
    }
    generated = {sentence: formulas[sentence] for sentence in expected if sentence in formulas}
    assert len(generated) >= len(expected) - 1  # The leakage filter may drop any one sentence.
    assert generated.items() <= expected.items()
    assert not any("zorp" in sentence for sentence in formulas)


def test_evidence_is_matching_labels_or_entire_video(english_test_set):
    release, pairs, _ = english_test_set
    videos = group_labels_by_video(release)
    for pair in pairs:
        if pair["sentence"] == "Someone walks.":
            walk_labels = [label for label in videos[pair["video_id"]][0] if label[3] == "walk"]
            evidence = [tuple(entry.values()) for entry in pair["evidence"]]
            assert evidence == (walk_labels if pair["label"] else [(0, 40, None, None, None)])
    assert "Someone walks." in {pair["sentence"] for pair in pairs}


def test_datasets_library_loads_each_split(english_test_set, tmp_path):
    release, pairs, test_set_directory = english_test_set
    dataset = datasets.load_dataset(str(test_set_directory), cache_dir=str(tmp_path))
    splits = dict(
        zip(*release.arrow("videos", ["video_id", "split"]).to_pydict().values(), strict=True)
    )
    assert set(dataset) == {"train", "test"}
    for split, rows in dataset.items():
        assert rows.to_list() == [pair for pair in pairs if splits[pair["video_id"]] == split]
    card = (test_set_directory / "README.md").read_text("utf-8")
    assert f"release {release.version}" in card
    assert "sentences are generated" in card


def test_card_example_runs_as_printed(english_test_set, tmp_path, monkeypatch):
    _, pairs, test_set_directory = english_test_set
    card = (test_set_directory / "README.md").read_text("utf-8")
    (example,) = (token.content for token in MarkdownIt().parse(card) if token.info == "python")
    monkeypatch.setattr(datasets.config, "HF_DATASETS_CACHE", tmp_path)
    monkeypatch.chdir(test_set_directory)
    exec(example, variables := {})
    assert variables["pairs"].num_rows == Counter(pair["split"] for pair in pairs)


def test_output_is_deterministic_and_overwritten_only_with_replace(english_test_set, tmp_path):
    release, pairs, test_set_directory = english_test_set
    generate_pairs(release.location, tmp_path)
    assert read_directory_files(tmp_path) == read_directory_files(test_set_directory)
    different_options = ("--seed", 1, "--most-pairs", 40)
    conflict_result = run_cli("entailment", release.location, "--out", tmp_path, *different_options)
    assert (conflict_result.exit_code, "--replace" in conflict_result.stderr) == (2, True)
    assert read_directory_files(tmp_path) == read_directory_files(test_set_directory)
    assert generate_pairs(release.location, tmp_path, *different_options, "--replace") != pairs
    result = run_cli("entailment", release.location, "--out", release.location, "--replace")
    assert (
        result.exit_code,
        str(release.location) in result.stderr,
    ) == (2, True)


def test_corrupt_test_set_is_rejected_and_can_be_replaced(english_test_set, tmp_path):
    release, _, _ = english_test_set
    (tmp_path / "pairs.parquet").write_bytes(b"PAR1 cut short")
    (tmp_path / "answers.csv").write_text("pair_id,answer\n")
    assert "again, with --replace" in run_cli("score", tmp_path, tmp_path / "answers.csv").stderr
    assert generate_pairs(release.location, tmp_path, "--most-pairs", 40, "--replace")


def test_format_1_release_yields_test_set(english_test_set, tmp_path):
    format_1_release = convert_to_format_1(english_test_set[0], tmp_path / "older")
    pairs = generate_pairs(format_1_release.location, tmp_path / "set", "--most-pairs", 300)
    assert ({pair["split"] for pair in pairs}, 200 < len(pairs) <= 300) == ({"test"}, True)
    consensus_videos = group_labels_by_video(english_test_set[0], lambda label: label["consensus"])
    assert (
        find_mislabelled_pairs(pairs, consensus_videos, build_term_expander(format_1_release)) == []
    )


def test_long_videos_with_many_actions_yield_pairs_that_keep_the_time_margin(tmp_path):
    verbs = ["open", "close", "wash", "wipe", "throw", "kick", "drop", "catch", "push", "pull"]
    nouns = ["box", "bag", "jar", "pan", "lid", "pot", "tray", "kettle", "basket", "bucket", "ball"]
    rng, video_ids = random.Random(0), [f"V{number}" for number in range(6)]
    assert len(verbs) * len(nouns) > MAX_TIMED_ACTIONS
    rows = [
        (video_id, start, start + rng.choice([1, 5, 25]), rng.choice(["d1", "d2"]), verb, noun)
        for video_id, verb, noun in product(video_ids, verbs, nouns)
        for start in rng.sample(range(570), rng.randint(1, 3))
    ]
    campaign = Campaign.create(tmp_path / "long", dict.fromkeys(video_ids, 600))
    campaign.submit("a/all.csv", *rows, header=("video_id", *HEADER))
    assert campaign.run("build").exit_code == 0
    pairs = generate_pairs(campaign.root, tmp_path / "set")
    assert {pair["phenomenon"] for pair in pairs} >= {"order", "simultaneity"}
    # Without "something", the evidence has one predicate and object for each of the two actions.
    pairs = [pair for pair in pairs if "something" not in pair["sentence"]]
    for pair in (pair for pair in pairs if pair["phenomenon"] == "simultaneity"):
        max_overlap = max(
            (
                min(a["end_time"] - b["start_time"], b["end_time"] - a["start_time"])
                for a, b in combinations(pair["evidence"], 2)
                if a["subject"] == b["subject"]
                and (a["predicate"], a["object"]) != (b["predicate"], b["object"])
            ),
            default=-math.inf,
        )
        assert max_overlap > 2 if pair["label"] else max_overlap < -2, pair


def test_single_video_release_yields_no_pairs(campaign, tmp_path):
    campaign.submit("ann/V1.csv", "0,4,d1,run,")
    campaign.run("build")
    result = campaign.run("entailment", "--out", tmp_path / "set")
    assert (result.exit_code, "no pairs" in result.stderr) == (1, True)
    assert not (tmp_path / "set").exists()
