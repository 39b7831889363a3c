"""Test that each audit rule fails on a real release with one injected corruption."""

import pyarrow as pa
import pytest

from campaigns import Campaign
from scenefold import open_release
from scenefold.core.resources import EXPECTATIONS_DIRECTORY
from scenefold.core.rules import load_builtin_rules
from scenefold.core.schemas import get_group_schemas
from scenefold.stages.audit.tables import audit_tables
from scenefold.stages.validate.validator import Validator


def make_row_edit(table_name, row_index, **values):
    def corrupt_tables(tables):
        rows = tables[table_name].to_pylist()
        rows[row_index] |= values
        return {table_name: pa.Table.from_pylist(rows, tables[table_name].schema)}

    return corrupt_tables


def make_row_append(table_name, **values):
    def corrupt_tables(tables):
        extra_row = make_row_edit(table_name, 0, **values)(tables)[table_name][:1]
        return {table_name: pa.concat_tables([tables[table_name], extra_row])}

    return corrupt_tables


CORRUPTIONS_BY_RULE = {
    "table-schema": lambda tables: {"scenes": tables["scenes"].drop_columns("end_time")},
    "table-value-missing": make_row_edit("labels", 0, predicate=None),
    "table-key-repeated": make_row_append("facts"),
    "table-reference-broken": make_row_edit("facts", 0, object="x9"),
    "label-outside-video": make_row_edit("labels", 0, end_time=240.0),
    "label-without-source": lambda tables: {"provenance": tables["provenance"][1:]},
    "scenes-not-tiled": make_row_edit("scenes", 1, start_time=2.001),
    "scenes-misnumbered": make_row_edit("scenes", -1, scene=9),
    "scene-reversed": make_row_edit("scenes", -1, end_time=1.0),
    "scenes-miss-video-end": lambda tables: {"scenes": tables["scenes"][:-1]},
}


@pytest.fixture(scope="module")
def tables(tmp_path_factory):
    campaign = Campaign.create(tmp_path_factory.mktemp("audit"))
    campaign.submit("ann/V1.csv", "0,4,d1,run,", "2,6,d1,hold,pillow")
    campaign.run("build")
    return {
        table_name: open_release(campaign.root).arrow(table_name)
        for table_name in get_group_schemas("release")
    }


def test_valid_release_passes_audit(tables):
    assert len(audit_tables(tables, Validator())) == 0


@pytest.mark.parametrize("rule", CORRUPTIONS_BY_RULE)
def test_corrupt_release_fails_expected_rule(tables, rule):
    assert (
        rule
        in audit_tables(tables | CORRUPTIONS_BY_RULE[rule](tables), Validator())["rule"].to_pylist()
    )


def test_every_audit_rule_has_test_case():
    suites = [path.stem for path in EXPECTATIONS_DIRECTORY.glob("audit_*.json")]
    assert {rule.rule for suite in suites for rule in load_builtin_rules(suite)} == set(
        CORRUPTIONS_BY_RULE
    )
