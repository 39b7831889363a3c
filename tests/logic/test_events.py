"""Test `begins`, `ends`, and the documented formulas for before, after, while, until and twice."""

import random
import re

import pytest

from campaigns import REPOSITORY, Campaign
from formulas import ACTIONS, OBJECT_NAMES, create_random_campaign
from reference_evaluator import ReferenceModel, group_labels_by_video
from scenefold import Checker, open_release

ROWS_BY_VIDEO = {
    "together": ["0,10,d1,sit,", "0,10,d1,walk,"],
    "sneeze": ["0,10,d1,sit,", "0,10,d1,walk,", "5,5,d2,sneeze,"],
    "gap": ["0,3,d1,sit,", "6,9,d1,walk,"],
    "until": ["0,3,d1,sit,", "3,9,d1,walk,", "5,5,d2,sneeze,"],
    "reversed": ["0,3,d1,walk,", "4,6,d1,sit,"],
    "twice": ["0,3,d1,walk,", "4,4,d1,walk,", "0,1,d1,begins,", "0,1,d1,ends,cup"],
    "touching": ["0,3,d1,walk,", "3,6,d1,walk,", "4,5,d2,sit,"],
}


@pytest.fixture(scope="module")
def checker(tmp_path_factory):
    campaign = Campaign.create(
        tmp_path_factory.mktemp("events") / "c", dict.fromkeys(ROWS_BY_VIDEO, 12)
    )
    for video_id, rows in ROWS_BY_VIDEO.items():
        campaign.submit(f"ann/{video_id}.csv", *rows)
    assert campaign.run("build").exit_code == 0
    return Checker(campaign.root)


@pytest.mark.parametrize(
    ("relation", "expected_videos"),
    [
        ("before", "gap until"),
        ("after", "reversed"),
        ("while", "sneeze together"),
        ("until", "until"),
        ("twice", "twice"),
    ],
)
def test_documented_temporal_formula_matches_expected_videos(checker, relation, expected_videos):
    page = (REPOSITORY / "docs/formulas.md").read_text("utf-8")
    (formula,) = re.findall(rf"^\| [^|]*\*\*{relation}\*\*[^|]*\| `(.*)` \|$", page, re.MULTILINE)
    assert checker.query(formula).videos == expected_videos.split()


@pytest.mark.parametrize(
    "formula",
    [
        "exists s x. begins(s,x)",
        "exists s x. begins (s,x) & ends ends(s,x)",
        '∃s∃x begins"begins"(s,x)',
        "exists begins ends. begins begins(begins,ends)",
    ],
)
def test_begins_and_ends_before_parenthesis_parse_as_predicates(checker, formula):
    assert checker.query(formula).videos == ["twice"]


def test_boundary_verdicts_match_reference_model(tmp_path):
    rng = random.Random(7)
    release = open_release(create_random_campaign(tmp_path / "c", rng, 12).root)
    models = {
        video_id: ReferenceModel(*model_arguments)
        for video_id, model_arguments in group_labels_by_video(release).items()
    }
    checker, mixed_verdict_count = Checker(release, allow_unknown=True), 0

    def generate_atom(scene):
        side = rng.choice(["begins", "ends", "-begins", "-ends", ""])
        word = rng.choice(ACTIONS + OBJECT_NAMES)
        return f'{side} "{word}"({scene},{rng.choice(["x", "y", "x,y", "x,x"])})'

    for _ in range(80):
        outer_quantifier, inner_quantifier = rng.choices(
            ["exists", "all", "atleast 2", "exactly 1"], k=2
        )
        body = f"{generate_atom('s')} {rng.choice('&&|')} exists t. s < t & {generate_atom('t')}"
        formula = f"{outer_quantifier} x. exists y. {inner_quantifier} s. {body}"
        expected = [
            video_id for video_id, model in models.items() if model.evaluate_formula(formula)
        ]
        assert checker.query(formula).videos == sorted(expected), formula
        mixed_verdict_count += 0 < len(expected) < len(models)
    assert mixed_verdict_count > 20
