"""Compare scenefold's verdicts with those of NLTK and the E prover on random formulas."""

import random
import subprocess
from functools import reduce
from itertools import product

import pytest

from formulas import (
    ACTIONS,
    NltkReference,
    TptpReference,
    create_random_campaign,
    format_formula,
    format_sort_constraint,
    generate_random_formula,
)
from scenefold import open_release
from scenefold.logic.checker import Checker
from scenefold.logic.export import write_nltk, write_tptp
from scenefold.logic.parser import parse_formula


@pytest.fixture(scope="module")
def workspace_directory(tmp_path_factory):
    root = create_random_campaign(
        tmp_path_factory.mktemp("random") / "c", random.Random(3), 10
    ).root
    write_nltk(open_release(root), root / "nltk")
    write_tptp(open_release(root), root / "tptp")
    return root


@pytest.fixture(scope="module")
def checker(workspace_directory):
    return Checker(workspace_directory)


@pytest.fixture(scope="module")
def nltk_references(workspace_directory):
    video_ids = open_release(workspace_directory).arrow("videos")["video_id"].to_pylist()
    return {
        video_id: NltkReference(workspace_directory / "nltk", video_id) for video_id in video_ids
    }


def test_verdicts_match_nltk(checker, nltk_references):
    rng, mixed_verdict_count = random.Random(1), 0
    for _ in range(150):
        formula = generate_random_formula(rng, [], rng.randint(1, 5))
        expected = [
            video_id
            for video_id, reference in nltk_references.items()
            if reference.evaluate_formula(formula) == [True]
        ]
        assert checker.query(format_formula(formula)).videos == expected, format_formula(formula)
        mixed_verdict_count += 0 < len(expected) < len(nltk_references)
    assert mixed_verdict_count > 50


def test_verdicts_with_scene_bounded_on_both_sides_match_nltk(checker, nltk_references):
    rng, mixed_verdict_count = random.Random(5), 0

    def conjoin_shuffled(*operands):
        return reduce(lambda left, right: ("&", left, right), rng.sample(operands, len(operands)))

    def generate_ordering(early, late):
        return rng.choice([("<", early, late), ("-", ("<", late, early))])

    def generate_literal(scene):
        atom = ("atom", rng.choice(ACTIONS), scene, "x")
        return rng.choice([atom, atom, ("-", atom), ("=", scene, scene)])

    def quantify_randomly(name, body):
        existential = ("quantifier", "exists", None, name, body)
        return rng.choice([existential, ("-", existential)])

    for _ in range(90):
        between = quantify_randomly(
            "u",
            conjoin_shuffled(
                generate_ordering("s", "u"), generate_ordering("u", "t"), generate_literal("u")
            ),
        )
        formula = conjoin_shuffled(
            generate_literal("s"), generate_literal("t"), generate_ordering("s", "t"), between
        )
        for name in rng.sample("stx", 3):
            formula = quantify_randomly(name, formula)
        expected = [
            video_id
            for video_id, reference in nltk_references.items()
            if reference.evaluate_formula(formula) == [True]
        ]
        assert checker.query(format_formula(formula)).videos == expected, format_formula(formula)
        mixed_verdict_count += 0 < len(expected) < len(nltk_references)
    assert mixed_verdict_count > 20


def test_bindings_match_satisfying_assignments_in_nltk(checker, nltk_references):
    rng = random.Random(2)
    for _ in range(100):
        scope = rng.choice(["sx", "stx", "sxy", "x"])
        formula = generate_random_formula(rng, list(scope), rng.randint(1, 5), 1)
        text = "".join(map(format_sort_constraint, scope)) + "x = x & " + format_formula(formula)
        free_names = [variable.name for variable in parse_formula(text).free_variables]
        for record in checker.query(text).records():
            reference = nltk_references[record["video_id"]]
            rows = list(product(*map(reference.get_domain, free_names)))
            verdicts = reference.evaluate_formula(
                formula, [dict(zip(free_names, row, strict=True)) for row in rows]
            )
            expected = [row for row, holds in zip(rows, verdicts, strict=True) if holds]
            actual = [
                tuple(binding[name]["value"] for name in free_names)
                for binding in record["bindings"]
            ]
            assert sorted(actual) == sorted(expected), text
            assert record["holds"] == bool(expected), text


@pytest.mark.parametrize("quantifier", ["exists", "all"])
def test_witnesses_satisfy_and_counter_examples_falsify_body(checker, nltk_references, quantifier):
    rng, explained_verdict, checked_count = random.Random(quantifier), quantifier == "exists", 0
    for _ in range(20):
        scope = rng.sample("stxy", 4)
        formula = body = generate_random_formula(rng, scope, rng.randint(2, 5), 1)
        for name in reversed(scope):
            formula = ("quantifier", quantifier, None, name, formula)
        for record in checker.query(format_formula(formula)).records():
            reference, examples = (
                nltk_references[record["video_id"]],
                record["witnesses"] + record["counterexamples"],
            )
            assert [record["holds"]] == reference.evaluate_formula(formula), format_formula(formula)
            if record["holds"] == explained_verdict:
                values = {example["variable"]: example["value"] for example in examples[:4]}
                assert list(values) == scope
                assert reference.evaluate_formula(body, [values]) == [explained_verdict], (
                    format_formula(formula)
                )
                checked_count += 1
    assert checked_count > 50


def test_e_prover_proves_verdict_but_not_its_negation(
    workspace_directory, checker, nltk_references, program
):
    def run_prover(problem, clause_limit):
        command = [program("eprover"), "--auto", "-s", f"--processed-clauses-limit={clause_limit}"]
        output = subprocess.run(command, input=problem, capture_output=True, text=True).stdout
        return output.partition("SZS status ")[2].split()[0]

    rng = random.Random(4)
    for video_id in list(nltk_references) * 3:
        reference = TptpReference(
            workspace_directory / "nltk", workspace_directory / "tptp", video_id
        )
        formula = generate_random_formula(rng, [], rng.randint(1, 3), 2)
        true_formula, false_formula = formula, ("-", formula)
        if video_id not in checker.query(format_formula(formula), explain=False).videos:
            true_formula, false_formula = false_formula, true_formula
        assert run_prover(reference.format_problem(true_formula), 20_000) == "Theorem", (
            video_id,
            format_formula(true_formula),
        )
        assert run_prover(reference.format_problem(false_formula), 500) in (
            "CounterSatisfiable",
            "ResourceOut",
        )
