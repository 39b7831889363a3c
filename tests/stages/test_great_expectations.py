"""Test custom suites, validation results and release suites with Great Expectations' own API."""

import json
import shlex
import shutil

import great_expectations as gx
import great_expectations.expectations as gxe
import pandas as pd
import pytest
from great_expectations.core import ExpectationSuiteValidationResultSchema
from great_expectations.expectations.row_conditions import Column
from markdown_it import MarkdownIt

from campaigns import REPOSITORY, Campaign, run_cli
from releases import SAMPLE_ROWS, read_directory_files

LENGTH_RULE = {"type": "expect_column_values_to_be_between", "kwargs": {"column": "length_s"}}


@pytest.fixture(autouse=True)
def disable_analytics(monkeypatch):
    monkeypatch.setenv("GX_ANALYTICS_ENABLED", "false")


@pytest.fixture
def source():
    """Return a pandas data source of a plain context."""
    return gx.get_context(mode="ephemeral").data_sources.add_pandas("plain")


def write_suite(campaign, content, name="lab.json"):
    (campaign.root / "expectations").mkdir(exist_ok=True)
    text = content if isinstance(content, str) else json.dumps({"expectations": content})
    (campaign.root / "expectations" / name).write_text(text)


def load_results(campaign):
    """Load every result of the last build with the library's schema, keyed by suite name."""
    contents = read_directory_files(campaign.root / "build/validations").values()
    results = map(ExpectationSuiteValidationResultSchema().loads, contents)
    return {result.suite_name: result for result in results}


def export_suites(release, directory):
    result = run_cli("export", release, "--format", "great-expectations", "--out", directory)
    assert result.exit_code == 0, result.output
    return {
        path.stem: gx.ExpectationSuite(**json.loads(path.read_bytes()))
        for path in directory.iterdir()
    }


def test_suite_from_a_file_context_gives_findings_and_results(
    campaign, tmp_path, source, monkeypatch
):
    expectations = [
        gxe.ExpectColumnValuesToNotBeInSet(
            column="predicate", value_set=["do"], description="No {vague} verbs", notes=["A.", "B."]
        ),
        gxe.ExpectColumnValuesToBeBetween(column="length_s", max_value=3, severity="warning"),
        gxe.ExpectColumnValuesToBeBetween(
            column="length_s",
            max_value=1,
            row_condition=Column("subject") == "d2",
            severity="info",
            result_format="BOOLEAN_ONLY",
            meta={"owner": "lab"},
        ),
        gxe.ExpectColumnValuesToBeUnique(column="predicate", severity="warning"),
        gxe.ExpectColumnValuesToNotBeNull(column="object", mostly=0.1),
        gxe.ExpectTableRowCountToBeBetween(min_value=11),
        gxe.ExpectMulticolumnSumToEqual(
            column_list=["start_s", "length_s"], sum_total=4, severity="info"
        ),
    ]
    context = gx.get_context(mode="file", project_root_dir=tmp_path)
    context.suites.add(gx.ExpectationSuite("lab.v1", expectations=expectations))
    shutil.copytree(tmp_path / "gx/expectations", campaign.root / "expectations")
    campaign.configure(gate={"max_quarantined_percent": 50})
    campaign.submit("ann/V1.csv", *SAMPLE_ROWS, "1,2,d1,do,")
    campaign.submit("ann/V2.csv", "0,4,d1,run,", "5,6,d1,hold,cup", "7,8,d1,eat,", "9,9,d1,nod,")
    monkeypatch.setenv("SCENEFOLD_SHARD_ROWS", "4")

    refusal = "Expect table row count to be between (min_value: 11). Found 9."
    assert refusal in campaign.build(1)
    findings = campaign.read_build_table("findings")
    assert {
        ("predicate-not-in-set", "error", 7, "No {vague} verbs. Found predicate “do”.", "A. B."),
        (
            "length_s-between-2",
            "info",
            5,
            "Expect length_s values to be between (max_value: 1.0). Found length_s “2”.",
            "Correct the row.",
        ),
    } <= {(f["rule"], f["severity"], f["row"], f["message"], f["remedy"]) for f in findings}
    (duplicates,) = (finding for finding in findings if finding["rule"] == "predicate-unique")
    assert "Found 4 unexpected values" in duplicates["message"]

    results = load_results(campaign)
    assert {"rows", "files", "audit_schema", "audit_labels", "gate"} <= results.keys()
    assert not results["gate"].success
    custom_results = results["custom/lab/v1"].results
    assert [result.success for result in custom_results] == [False] * 5 + [True, False]
    lengths = pd.DataFrame({"length_s": [4.0, 4, 0, 2, 1, 1, 4, 1, 1, 0]})
    expected = source.read_dataframe(lengths).validate(expectations[1]).result
    assert custom_results[1].result == {key: expected[key] for key in custom_results[1].result}
    assert custom_results[1].result["unexpected_percent"] == 30
    (sum_result,) = (r for r in custom_results if "column_list" in r.expectation_config.kwargs)
    assert sum_result.result["element_count"] == 10

    row_results = (campaign.root / "build/validations/rows.json").read_bytes()
    campaign.submit("ann/V2.csv", "0,4,d1,run,", "5,6,d1,hold,cup", "7,8,d1,eat,", "9,9,d1,hop,")
    assert "cache hit" in campaign.run("build", "--verbose").output
    assert (campaign.root / "build/validations/rows.json").read_bytes() == row_results
    assert load_results(campaign).keys() == results.keys()

    shutil.rmtree(campaign.root / "expectations")
    monkeypatch.delenv("SCENEFOLD_SHARD_ROWS")
    campaign.build()
    assert "custom/lab/v1" not in load_results(campaign)
    assert not list(campaign.root.glob("releases/*/validations"))


@pytest.mark.parametrize(
    ("content", "expected_message"),
    [
        ("{", "lab.json is not valid JSON"),
        ("[]", "lab.json is not a suite"),
        ([1], "lab.json: expectation 1 is not an object"),
        ([{"kwargs": {}}], "expectation 1 has no `type`"),
        ([LENGTH_RULE | {"severity": "fatal"}], "has an invalid `severity`"),
        ([LENGTH_RULE | {"meta": {"effect": "drop"}}], "has an invalid `effect`"),
        ([LENGTH_RULE | {"meta": {"message": "No {object"}}], "unmatched brace"),
        ([LENGTH_RULE | {"kwargs": {"column": ["object"]}}], "as a string"),
        ([LENGTH_RULE | {"type": "expect_column_values_to_match_regex"}], "no `regex`"),
        ([LENGTH_RULE | {"type": "unexpected_rows_expectation"}], "needs a SQL data source"),
        (
            [{"type": "expect_table_row_count_to_equal", "kwargs": {}, "meta": {"effect": "clip"}}],
            "is not evaluated row by row",
        ),
        ([LENGTH_RULE], "lab.json: the rule length_s-between is not a valid expectation"),
        ([LENGTH_RULE | {"kwargs": {"column": "start_time"}}], "Use one of: annotator, file"),
        (
            [LENGTH_RULE | {"kwargs": {"column": "end_s", "min_value": {"$PARAMETER": "low"}}}],
            "low",
        ),
    ],
)
def test_unusable_suite_gets_a_short_message(campaign, content, expected_message):
    write_suite(campaign, content)
    path = campaign.submit("ann/V1.csv", *SAMPLE_ROWS)
    result = run_cli("read", path, "--workspace", campaign.root)
    assert result.exit_code == 2
    assert expected_message in result.stderr
    assert len(result.stderr.splitlines()) == 1


def test_file_that_is_not_json_is_not_silently_ignored(campaign):
    write_suite(campaign, [], name="rows.json.txt")
    campaign.submit("ann/V1.csv", *SAMPLE_ROWS)
    assert "expectations/rows.json.txt is not used" in campaign.build(2)


def test_documented_examples_run_and_stored_release_suites_are_current(tmp_path, monkeypatch):
    Campaign.create(tmp_path / "campaign").submit("ann/V1.csv", *SAMPLE_ROWS)
    monkeypatch.chdir(tmp_path)
    namespace = {}
    for token in MarkdownIt().parse((REPOSITORY / "docs/great-expectations.md").read_text("utf-8")):
        if token.info == "python":
            exec(token.content, namespace)
        elif token.info == "sh":
            assert run_cli(*shlex.split(token.content)[1:]).exit_code == 0
    assert namespace["result"].statistics["successful_expectations"] == 2
    # To update: scenefold export RELEASE --format great-expectations --out expectations/release
    stored_suites = read_directory_files(REPOSITORY / "expectations/release")
    assert stored_suites == read_directory_files(tmp_path / "suites")


def test_release_suites_pass_in_format_1_and_fail_on_corrupted_tables(tmp_path, source):
    release = REPOSITORY / "tests/format-1-workspace/releases/1.0.0"
    suites = export_suites(release, tmp_path)
    for name, suite in suites.items():
        assert source.read_parquet(release / f"{name}.parquet").validate(suite).success, name

    labels = pd.read_parquet(release / "labels.parquet").assign(extra=1)
    labels.loc[0, ["label_id", "subject", "predicate"]] = [labels["label_id"][1], "woman", None]
    labels.loc[1, ["start_time", "end_time"]] = [1, -1]
    results = source.read_dataframe(labels.astype({"support": float})).validate(suites["labels"])
    assert {result.expectation_config.type for result in results.results if not result.success} == {
        "expect_table_columns_to_match_ordered_list",
        "expect_column_values_to_be_unique",
        "expect_column_values_to_not_be_null",
        "expect_column_values_to_be_of_type",
        "expect_column_values_to_match_regex",
        "expect_column_values_to_be_between",
        "expect_column_pair_values_a_to_be_greater_than_b",
    }
