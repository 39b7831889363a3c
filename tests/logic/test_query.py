"""Test `scenefold query`, `scenefold translate` and the TPTP and NLTK exports on small models."""

import json
import subprocess
from itertools import combinations

import nltk
import pytest

from campaigns import HEADER, Campaign
from scenefold import UsageError
from scenefold.logic import export
from scenefold.logic.checker import Checker, query
from scenefold.release import slices

SQL_INJECTION_TERM = 'it\'s "on"); DROP TABLE videos; --'
PAPER_VIDEO_COUNTS = {
    "exists s x y. (持つ(s,x,y) & コップ(s,y))": 33,
    "-exists s x. 歩く(s,x)": 71,
    "exists s. atleast 2 x. 笑う(s,x)": 7,
    "exists s t x. (s < t & 座る(s,x) & 歩く(t,x))": 9,
    "exists x. all s. 立つ(s,x)": 99,
    "all x. ((exists s. person(s,x)) -> (exists s. 歩く(s,x)))": 33,
}


@pytest.fixture(scope="module")
def small_campaign(tmp_path_factory):
    """Build a campaign of three videos.

    The scenes of V1 are 0–2 (run), 2–3 (run, hold), 3–3 (run, hold, sneeze), 3–4 (run, hold),
    4–6 (hold), 6–8 (empty) and 8–10 (touch).
    """
    campaign = Campaign.create(tmp_path_factory.mktemp("small") / "campaign")
    campaign.submit(
        "ann/V1.csv", "0,4,d1,run,", "2,6,d1,hold,pillow", "3,3,d2,sneeze,", "8,10,d2,touch,d1"
    )
    campaign.submit("ann/V2.csv", "0,20,d1,run,", "5,20,d2,run,", "5,20,d2,try to hold,枕")
    campaign.submit("ann/V3.csv", (0, 30, "d1", SQL_INJECTION_TERM, "x1"), "0,30,d1,pillow,d1")
    assert campaign.run("build").exit_code == 0
    return campaign


@pytest.fixture(scope="module")
def checker(small_campaign):
    return Checker(small_campaign.root)


def test_formulas_match_expected_video_counts_in_paper_data(built_paper):
    checker = Checker(built_paper.root)
    assert {
        formula: len(checker.query(formula).videos) for formula in PAPER_VIDEO_COUNTS
    } == PAPER_VIDEO_COUNTS


@pytest.mark.parametrize(
    ("formula", "expected_videos"),
    [
        ("∃x(pillow(s2,x) ∧ hold(s2,d1,x))", "V1"),
        ("∀s∃x run(s,x)", "V2"),
        ("¬∃s,x. run(s,x) ∨ sneeze(s,x)", "V3"),
        ("ｅｘｉｓｔｓ　ｓ．“try to hold”（ｓ，ｄ２）", "V2"),
        ("hold(s2,d1)", "V1"),
        ("exists x. pillow(s1,x)", "V1 V3"),
        ("exists x. x1(s1,x) & -person(s1,x)", "V3"),
        (f"{json.dumps(SQL_INJECTION_TERM)}(s1,d1)", "V3"),
        ("exactly 2 x. person(s1,x)", "V1 V2"),
        ("atmost 1 s. run(s,d1)", "V3"),
        ("atleast 3 s. s = s1 | s1 < s", "V1"),
        ("person(s3,d1)", "V1"),
        ("d2 = d2", "V1 V2"),
        ("d1 != d2", "V1 V2 V3"),
        ("s1 < s7", "V1"),
        ("run(s1,d1) | sneeze(s1,d1) & touch(s1,d1)", "V1 V2"),
        ("touch(s1,d1) -> touch(s1,d1) -> touch(s1,d1)", "V1 V2 V3"),
        ("-exists x. run(s1,x) & sneeze(s3,d2)", "V2 V3"),
        ("-∃x run(s1,x) & sneeze(s3,d2)", ""),
        ("exists x. sneeze(s3,x) & exists x. run(s3,x)", "V1"),
    ],
)
def test_formula_holds_in_expected_videos(checker, formula, expected_videos):
    assert checker.query(formula).videos == expected_videos.split()


@pytest.mark.parametrize(
    ("formula", "expected_line"),
    [
        ("exists s x y. hold(s,x,y)", "V1  true   s = s2 (2–3 s), x = d1, y = x1 (pillow)"),
        ("all s. run(s,d1)", "V1  false  counter-example: s = s5 (4–6 s)"),
        ("-exists s x. sneeze(s,x)", "V1  false  counter-example: s = s3 (3–3 s), x = d2"),
        ("exists s. atleast 2 x. run(s,x)", "V2  true   s = s2 (5–20 s), x = d1, x = d2"),
        ("atmost 1 x. run(s2,x)", "V2  false  counter-example: x = d1, x = d2"),
        ("exactly 2 x. run(s1,x)", "V2  false"),
        ("(∃x run(s1,x) & hold(s1,d1)) | ∃y touch(s7,y)", "V1  true   y = d2"),
        ("touch(s,x,y)", "V1  s = s7 (8–10 s), x = d2, y = d1"),
    ],
)
def test_query_command_prints_examples_and_bindings(small_campaign, formula, expected_line):
    assert expected_line in small_campaign.run("query", formula).stdout.splitlines()


def test_json_output_has_one_record_per_selected_video(small_campaign):
    result = small_campaign.run("query", "--video", "V3", "-∀s run(s,d1)", "--video=V2", "--json")
    witness = {"variable": "s", "value": "s1", "start_time": 0, "end_time": 30}
    assert json.loads(result.stdout) == [
        {"video_id": "V2", "holds": False, "witnesses": [], "counterexamples": []},
        {"video_id": "V3", "holds": True, "witnesses": [witness], "counterexamples": []},
    ]


def test_free_variables_return_bindings(small_campaign):
    answer = query(small_campaign.root, 'exists s. "try to hold"(s,who,what)')
    assert answer.bindings.flatten().to_pydict() == {
        "video_id": ["V2"],
        "who.value": ["d2"],
        "who.name": [None],
        "what.value": ["x1"],
        "what.name": ["枕"],
    }
    assert [len(record["bindings"]) for record in answer.records()] == [0, 1, 0]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp932"])
def test_formula_file_prints_verdict_table(small_campaign, tmp_path, encoding):
    path = tmp_path / "formulas.txt"
    path.write_bytes("# まくら\r\nexists x. 枕(s1,x)\r\n\r\n-run(s1,d1)\r\n".encode(encoding))
    assert small_campaign.run("query", "--file", path).stdout.splitlines() == [
        "video  2      4",
        "V1     false  false",
        "V2     true   false",
        "V3     false  true",
        "",
        "Line 2 holds in 1 of 3 videos: exists x. 枕(s1,x)",
        "Line 4 holds in 1 of 3 videos: -run(s1,d1)",
    ]
    records = json.loads(small_campaign.run("query", "--file", path, "--json").stdout)
    assert [(record["line"], record["video_id"]) for record in records if record["holds"]] == [
        (2, "V2"),
        (4, "V3"),
    ]


def test_every_invalid_line_of_formula_file_is_reported(small_campaign, tmp_path):
    (tmp_path / "f.txt").write_text("run(s1\nrun(s1,d1)\nrum(s1,d1)\n")
    result = small_campaign.run("query", "--file", tmp_path / "f.txt")
    assert (result.exit_code, result.stdout) == (2, "")
    assert [f"f.txt, line {line}:" in result.stderr for line in (1, 2, 3)] == [True, False, True]


@pytest.mark.parametrize(
    ("formula", "expected_message", "column"),
    [
        ("exists x. run(s1,x", "expected `,` or `)`", 18),
        ("run(s1,d1))", "or the end", 10),
        ("枕(s1,d1) && run(s1,d1)", "expected a formula", 11),
        ("try to hold(s1,d1)", "in double quotes", 4),
        ("-Holds(s1,d1)", "Nearest: hold,", 1),
        ("run(d1)", "run(scene, subject)", 0),
        ("枕(s1,d1,d2)", "枕 is an entity name", 0),
        ("run(s,x) & x < s", "Expected a scene", 11),
        ("exists s1. run(s1,d1)", "cannot be a variable", 7),
        ("run(s1,D1)", "cannot be a variable", 7),
        ("hold(s,x,pillow)", "pillow cannot be a free variable", 9),
        ("atleast 2 s x. run(s,x)", "counts one variable", 12),
    ],
)
def test_formula_error_marks_column_with_caret(small_campaign, formula, expected_message, column):
    result = small_campaign.run("query", formula)
    assert result.exit_code == 2
    assert expected_message in result.stderr
    assert result.stderr.splitlines()[-2:] == [f"  {formula}", " " * (2 + column) + "^"]


def test_unknown_term_is_false_with_allow_unknown(small_campaign):
    assert "Holds in 3 of 3" in small_campaign.run("query", "-fly(s1,d1)", "--allow-unknown").stdout


def test_term_from_unselected_video_is_accepted(small_campaign):
    assert query(small_campaign.root, "-sneeze(s1,d1)", ["V2"]).videos == ["V2"]


def test_unknown_video_id_is_reported(small_campaign):
    assert "no video or label" in small_campaign.run("translate", "V\udcff").stderr
    assert "no video V9" in small_campaign.run("query", "s1 = s1", "--video", "V9").stderr


@pytest.mark.parametrize(
    ("formula", "expected_message"),
    [
        ("-" * 5000 + "s1 = s1", "64 levels"),
        (" & ".join(["s1 = s1"] * 501), "500 atoms"),
        ("(" * 60_000, "50,000 characters"),
        (" & ".join(f"t{n} != s1" for n in range(9)), "1,000,000 bindings"),
    ],
    ids=["depth", "atoms", "length", "bindings"],
)
def test_exceeding_size_limit_raises_usage_error(checker, formula, expected_message):
    with pytest.raises(UsageError, match=expected_message):
        checker.query(formula)


def test_timeout_and_memory_limit_abort_query(built_paper):
    """Every scene variable is compared with every other, so the join cannot be decomposed."""
    inequalities = [f"{left} != {right}" for left, right in combinations("stuvwq", 2)]
    formula = f"exists s t u v w q. s1 < s & {' & '.join(inequalities)}"
    assert "limit of 50 MB" in built_paper.run("query", formula, "--megabytes", 50).stderr
    assert "timeout of 0.01 s" in built_paper.run("query", formula, "--seconds", 0.01).stderr


def test_long_video_is_evaluated_without_cross_join(tmp_path):
    """A cross join of 20,000 scenes and 1,000 objects would exceed the 100 MB memory limit."""
    campaign = Campaign.create(tmp_path / "long", {"V1": 20_000})
    actions = [("sit", ""), ("hold", "thing"), ("walk", ""), ("stand", "")]
    rows = [(second, second + 1, "d1", *actions[second % 4]) for second in range(20_000)]
    campaign.submit(
        "ann/V1.csv", *[(*row[:4], row[4] and f"{row[4]} {row[0] % 4000}") for row in rows]
    )
    campaign.run("build")
    checker = Checker(campaign.root, megabytes=100)
    expected = {
        "exists s t u x y. s < t & t < u & sit(s,x) & hold(t,x,y) & walk(u,x)": True,
        "all s x. sit(s,x) -> exists t. s < t & walk(t,x)": True,
        "exists x. all s. sit(s,x) | walk(s,x)": False,
        "exists s x. walk(s,x) & all t. s < t -> stand(t,x)": True,
        "all s x. sit(s,x) <-> walk(s,x)": False,
        "exists s t x. stand(s,x) & sit(t,x) & s < t & -exists u. s < u & u < t": True,
        "exists t s x. stand(s,x) & sit(t,x) & s < t & -exists u. s < u & u < t": True,
        "exists s t x. sit(s,x) & walk(t,x) & s < t & all u. s < u & u < t -> stand(u,x)": False,
        "exists s t x. sit(s,x) & walk(t,x) & s < t & all u. u < t & s < u -> hold(u,x)": True,
    }
    assert {formula: bool(checker.query(formula).videos) for formula in expected} == expected
    result = campaign.run("export", "--format", "nltk", "--out", tmp_path / "nltk")
    assert "V1 has over 2,000 scenes" in result.stderr


def test_translate_prints_formulas_of_one_scene(small_campaign):
    assert small_campaign.run("translate", "V1", "--scene", 3).stdout.splitlines() == [
        "# s3: 3–3 s",
        "∃x(pillow(s3,x) ∧ hold(s3,d1,x))",
        "run(s3,d1)",
        "sneeze(s3,d2)",
    ]
    assert "scenes 1 to 7" in small_campaign.run("translate", "V1", "--scene", 8).stderr
    assert "no video or label V9" in small_campaign.run("translate", "V9").stderr


def test_translate_prints_label_formula_for_each_of_its_scenes(campaign):
    campaign.submit("ann/V1.csv", "0,2,d1,nod,d2", "1,2,d2,sit,", "2,2,d1,nod,d2", "5,6,d1,nod,d2")
    campaign.submit("bob/V1.csv", "6,7,d1,nod,d2")
    campaign.run("build")
    formulas_by_start = {
        start: campaign.run("translate", label_id).stdout.splitlines()[1::2]
        for label_id, start in campaign.read_release_table("labels", "label_id", "start_time")
    }
    assert formulas_by_start[0] == ["nod(s1,d1,d2)", "nod(s2,d1,d2)"]
    assert (formulas_by_start[1], formulas_by_start[2]) == (["sit(s2,d2)"], ["nod(s3,d1,d2)"])
    assert formulas_by_start[5] == formulas_by_start[6] == ["nod(s5,d1,d2)"]


@pytest.mark.parametrize("video_id", ["V1", "V2", "V3"])
def test_translation_of_video_holds_in_that_video(small_campaign, tmp_path, video_id):
    (tmp_path / "f.txt").write_text(small_campaign.run("translate", video_id).stdout, "utf-8")
    result = small_campaign.run(
        "query", "--file", tmp_path / "f.txt", "--video", video_id, "--json"
    )
    fact_count = small_campaign.read_release_table("facts", "video_id").count((video_id,))
    assert [record["holds"] for record in json.loads(result.stdout)] == [True] * fact_count


def test_nltk_export_loads_and_defines_absent_terms_as_false(small_campaign, tmp_path):
    assert small_campaign.run("export", "--format", "nltk", "--out", tmp_path).exit_code == 0
    valuation = nltk.Valuation.fromstring((tmp_path / "V1.val").read_text("utf-8"))
    model, empty_assignment = (
        nltk.Model(valuation.domain, valuation),
        nltk.Assignment(valuation.domain),
    )
    assert model.evaluate("exists x.(pillow(s2,x) & hold(s2,d1,x))", empty_assignment) is True
    assert model.evaluate("try_to_hold(s2,d1)", empty_assignment) is False


def test_e_prover_confirms_verdicts_on_paper_data(built_paper, tmp_path, program):
    assert built_paper.run("export", "--format", "tptp", "--out", tmp_path).exit_code == 0
    names = json.loads((tmp_path / "names.json").read_text("utf-8"))
    hold, cup, sit, walk = map(names["symbols"].get, ("持つ", "コップ", "座る", "歩く"))
    conjectures = {
        "exists s x y. 持つ(s,x,y) & コップ(s,y)": f"?[S,X,Y]: ({hold}_3(S,X,Y) & {cup}(S,Y))",
        "exists s t x. s < t & 座る(s,x) & 歩く(t,x)": (
            f"?[S,T,X]: (before(S,T) & {sit}(S,X) & {walk}(T,X))"
        ),
    }
    for formula, conjecture in conjectures.items():
        records = query(built_paper.root, formula).records()
        for holds in (True, False):
            for video_id in [record["video_id"] for record in records if record["holds"] == holds][
                :3
            ]:
                problem = (tmp_path / names["files"][video_id]).read_text("ascii")
                problem += f"fof(goal, conjecture, {'' if holds else '~'}{conjecture})."
                command = [program("eprover"), "--auto", "--silent", "--cpu-limit=60"]
                proof = subprocess.run(command, input=problem, capture_output=True, text=True)
                assert "SZS status Theorem" in proof.stdout, (video_id, formula)


def test_large_export_declares_absent_terms_in_shared_file(
    small_campaign, tmp_path, program, monkeypatch
):
    monkeypatch.setattr(export, "MAX_INLINE_DECLARATIONS", 10)
    monkeypatch.setattr(slices, "ROWS_PER_SLICE", 3)
    for format in ("tptp", "nltk"):
        assert (
            small_campaign.run(
                "export", "--format", format, "--out", tmp_path, "--replace"
            ).exit_code
            == 0
        )
    contents = {path.name: path.read_text("utf-8") for path in tmp_path.iterdir()}
    assert "sneeze" not in contents["V2.p"] + contents["V2.val"]
    for video_id, has_sneeze in (("V1", True), ("V2", False)):
        valuation = nltk.Valuation.fromstring(
            contents["all.words.val"] + contents[f"{video_id}.val"]
        )
        model, empty_assignment = (
            nltk.Model(valuation.domain, valuation),
            nltk.Assignment(valuation.domain),
        )
        assert model.evaluate("exists s x.sneeze(s,x)", empty_assignment) is has_sneeze
        for negation, is_provable in (("", has_sneeze), ("~", not has_sneeze)):
            problem = (
                f"{contents[f'{video_id}.p']}fof(goal, conjecture, {negation}?[S,X]: sneeze(S,X))."
            )
            command = [program("eprover"), "--auto", "-s", "--processed-clauses-limit=5000"]
            proof = subprocess.run(
                command, input=problem, cwd=tmp_path, capture_output=True, text=True
            )
            assert ("SZS status Theorem" in proof.stdout) == is_provable


def test_each_video_id_gets_unique_file_inside_output_directory(tmp_path):
    video_ids = ["../up", "a/b", "a_b", "A_B", "NUL", "動画", "-x", "x" * 300, "00607", "all.words"]
    campaign = Campaign.create(tmp_path / "campaign", dict.fromkeys(video_ids, 5))
    rows = [(video_id, 0, 1, "d1", "run", "") for video_id in video_ids]
    campaign.submit("ann/all.csv", *rows, header=("video_id", *HEADER))
    campaign.run("build")
    campaign.run("export", "--format", "tptp", "--out", tmp_path / "out")
    files = json.loads((tmp_path / "out/names.json").read_text("utf-8"))["files"]
    assert (sorted(files), files["00607"]) == (sorted(video_ids), "00607.p")
    assert {path.name for path in tmp_path.glob("out/*.p")} == set(files.values())
    assert len({name.lower() for name in files.values()} - {"all.words.p"}) == len(video_ids)
