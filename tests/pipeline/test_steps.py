"""Steps receive only the inputs that they declare, and run in the order that those imply."""

import re
import shutil
from typing import Annotated

import pyarrow as pa
import pytest

from campaigns import Campaign, write_csv
from review_client import ReviewClient, build_without_quarantine_limit
from scenefold.core.schemas import get_group_schemas
from scenefold.pipeline.cache import PartitionedTable
from scenefold.pipeline.phases import Phase
from scenefold.pipeline.step import Outputs, StepGraph, step
from scenefold.pipeline.steps import STEP_GRAPH
from scenefold.pipeline.tables import Table


def produce_rows() -> Outputs: ...


def consume_rows(rows: Annotated[pa.Table, Table.ROWS]) -> Outputs: ...


def test_graph_orders_producer_before_consumer():
    producer = step(Phase.MERGE, [Table.ROWS])(produce_rows)
    consumer = step(Phase.MERGE, [Table.LABELS])(consume_rows)
    assert StepGraph([consumer, producer]).get_steps(Phase.MERGE) == [producer, consumer]


@pytest.mark.parametrize(
    ("producer_phase", "producer_outputs", "consumer_outputs"),
    [
        pytest.param(Phase.MERGE, [], [], id="no producer"),
        pytest.param(Phase.COLLECT, [Table.ROWS], [], id="producer in a later phase"),
        pytest.param(Phase.MERGE, [Table.ROWS], [Table.ROWS], id="two producers"),
    ],
)
def test_graph_rejects_unsatisfiable_steps(producer_phase, producer_outputs, consumer_outputs):
    producer = step(producer_phase, producer_outputs)(produce_rows)
    with pytest.raises(ValueError, match="consume_rows"):
        StepGraph([producer, step(Phase.MERGE, consumer_outputs)(consume_rows)])


def test_graph_rejects_reading_other_partitions_of_the_same_phase():
    def consume_all_rows(rows: Annotated[PartitionedTable, Table.ROWS]) -> Outputs: ...

    producer = step(Phase.MERGE, [Table.ROWS])(produce_rows)
    with pytest.raises(ValueError, match="consume_all_rows"):
        StepGraph([producer, step(Phase.MERGE, [])(consume_all_rows)])


def test_graph_rejects_duplicate_step_names():
    with pytest.raises(ValueError, match="produce_rows"):
        StepGraph(step(phase, [])(produce_rows) for phase in (Phase.MERGE, Phase.COLLECT))


def test_every_table_and_schema_has_a_producer():
    schema_names = {*get_group_schemas("build"), *get_group_schemas("release")}
    assert STEP_GRAPH.producers.keys() == set(Table)
    assert schema_names - set(Table) == {"findings"}  # Concatenated from several tables.


def test_verbose_build_logs_each_step_once(campaign):
    campaign.submit("ann/V1.csv", "0,9,d1,run,", "1,2,d1,sit,")
    log = campaign.run("build", "--verbose").stderr
    line_pattern = r"^(\w+)(?:\[0])?: \d+ rows in, \d+ rows out, [\d.]+ s, cache miss$"
    logged_names = re.findall(line_pattern, log, re.MULTILINE)
    assert sorted(logged_names) == sorted(declared.name for declared in STEP_GRAPH.steps)
    assert "count_terms[0]: 2 rows in, 2 rows out" in log
    campaign.submit("ann/V2.csv", "0,9,d1,run,")
    assert campaign.run("build").stderr == ""


def test_duration_change_updates_agreement_of_video_without_labels(tmp_path):
    campaign = Campaign.create(tmp_path / "campaign", {"V1": 10, "V2": 10})
    campaign.submit("ann/V1.csv", "0,9,d1,run,")
    campaign.submit("bob/V1.csv", "2,9,d1,run,")
    campaign.submit("ann/V2.csv", "0,9,d1,sit,")
    build_without_quarantine_limit(campaign)
    ReviewClient(campaign).record_decision("reject", where={"predicate": "run"})
    build_without_quarantine_limit(campaign)
    previous_agreement = campaign.read_build_table("agreement_campaign")

    videos = [("V1", "Another person.", 17), ("V2", "Another person.", 10)]
    write_csv(campaign.root / "catalog.csv", [("id", "descriptions", "length"), *videos])
    ignored = shutil.ignore_patterns("build")
    cold = Campaign(shutil.copytree(campaign.root, tmp_path / "cold", ignore=ignored))
    build_without_quarantine_limit(campaign)
    build_without_quarantine_limit(cold)
    assert (
        campaign.read_build_table("agreement_campaign")
        == cold.read_build_table("agreement_campaign")
        != previous_agreement
    )
