"""Test the gate rules that block a release, and the annotation-level warnings."""

import pytest

from scenefold import open_release
from scenefold.core.rules import load_builtin_rules
from scenefold.pipeline import inputs
from scenefold.pipeline.steps import labels as label_steps

TWENTY_ROWS = [f"0,10,d1,act {index}," for index in range(20)]


def assert_build_blocked(campaign, rule):
    """Run a build, assert that it fails `rule` and publishes nothing, and return its result."""
    previous_versions = campaign.list_versions()
    result = campaign.run("build")
    assert result.exit_code == 1
    assert rule in campaign.get_failed_rules()
    assert campaign.list_versions() == previous_versions
    return result


def test_file_outside_annotator_directory_blocks_release(campaign):
    campaign.submit("V1.csv", *TWENTY_ROWS)
    assert "submissions/<annotator>/" in assert_build_blocked(campaign, "file-unreadable").output


def test_quarantining_over_five_percent_blocks_release(campaign):
    campaign.submit("ann/V1.csv", *TWENTY_ROWS[1:], "5,4,d1,run,")
    assert campaign.run("build").exit_code == 0
    campaign.submit("ann/V1.csv", *TWENTY_ROWS[2:], "5,4,d1,run,")
    assert "1 of 19 rows" in assert_build_blocked(campaign, "gate-quarantined").stderr
    assert assert_build_blocked(campaign, "gate-quarantined").exit_code == 1


def test_build_without_labels_blocks_release(campaign):
    assert_build_blocked(campaign, "gate-no-labels")


def test_losing_over_twenty_percent_of_rows_blocks_release(campaign):
    campaign.submit("ann/V1.csv", *TWENTY_ROWS)
    campaign.run("build")
    campaign.submit("ann/V1.csv", *TWENTY_ROWS[5:])
    assert_build_blocked(campaign, "gate-lost-rows")
    assert open_release(campaign.root).version == "1.0.0"
    campaign.submit("ann/V1.csv", *TWENTY_ROWS[4:])
    assert campaign.run("build").exit_code == 0


def test_inconsistent_stage_output_blocks_release(campaign, monkeypatch):
    original_build_models = label_steps.build_models

    def drop_first_scene(labels, videos):
        models = original_build_models(labels, videos)
        return models._replace(scenes=models.scenes[1:])

    monkeypatch.setattr(label_steps, "build_models", drop_first_scene)
    campaign.submit("ann/V1.csv", *TWENTY_ROWS)
    assert_build_blocked(campaign, "gate-audit")


def drop_first_row(table):
    return table[1:] if "row" in table.column_names else table


def test_row_dropped_between_steps_blocks_release(campaign, monkeypatch):
    original_decode = inputs.decode_dictionaries
    monkeypatch.setattr(
        inputs, "decode_dictionaries", lambda rows: drop_first_row(original_decode(rows))
    )
    campaign.submit("ann/V1.csv", *TWENTY_ROWS)
    assert_build_blocked(campaign, "gate-unaccounted-rows")


WARNING_CASES = [
    ("people-out-of-order", ["0,9,d2,run,", "1,9,d1,run,"]),
    ("people-out-of-order", ["0,9,d1,hug,d3"]),
    ("people-out-of-order", ["0,9,d2,run,"]),
    ("labels-stop-early", ["0,5,d1,run,"]),
    ("labelled-and-idle", ["0,9,d1,run,", ",,,nothing happens,"]),
]


@pytest.mark.parametrize(("rule", "rows"), WARNING_CASES)
def test_suspicious_annotation_is_published_with_warning(campaign, rule, rows):
    campaign.submit("ann/V1.csv", *rows)
    campaign.submit("bob/V1.csv", "0,10,d2,hug,d1", "3,10,d1,sit,")
    assert campaign.run("build").exit_code == 0
    findings = [
        (finding["rule"], finding["severity"], finding["annotator"])
        for finding in campaign.read_build_table("findings")
    ]
    assert [entry for entry in findings if entry[0] != "nothing-happens"] == [
        (rule, "warning", "ann")
    ]


def test_every_annotation_rule_has_test_case():
    assert {rule.rule for rule in load_builtin_rules("annotations")} == {
        rule for rule, _ in WARNING_CASES
    }


def test_single_annotator_video_gets_warning(campaign):
    campaign.submit("ann/V1.csv", "0,10,d1,run,")
    campaign.run("build")
    assert campaign.get_failed_rules() == {"one-annotator"}
