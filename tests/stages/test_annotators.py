"""Tests for identifying the users of Label Studio as annotators."""

import json
import re
import shutil
import tomllib

import pytest

from campaigns import REPOSITORY
from exports import build_result, build_task, convert_to_json_min, parse_sheets
from scenefold.connectors.label_studio.accounts import match_accounts
from scenefold.connectors.label_studio.api import Account
from scenefold.pipeline import plan
from scenefold.stages.ingest.annotators import assign_annotators
from scenefold.stages.ingest.files import ParsedFile

INPUTS = REPOSITORY / "tests/inputs"
RUN_RESULT = build_result("a", "d1", start=1, end=2.5, labels=["run"])
USER_WITH_EMAIL = {"id": 1, "email": "a@example.org"}


def build_export(*entries):
    """Build one task for each (user, video id[, assignee]) in `entries`."""
    return [
        build_task({"video_id": video, "assigned_to": "".join(assignee)}, RUN_RESULT, user=user)
        for user, video, *assignee in entries
    ]


def read_pseudonyms(campaign):
    return json.loads((campaign.root / "pseudonyms.json").read_bytes())["annotators"]


def read_statuses(campaign):
    return sorted((row["annotator"], row["status"]) for row in campaign.read_build_table("rows"))


@pytest.mark.parametrize("has_file_per_task", [False, True])
@pytest.mark.parametrize(
    ("entries", "known_names", "expected_names"),
    [
        ([(1, "V1", "ann"), (1, "V2", "ben")], [], ["A", "A"]),
        ([(1, "V1"), (USER_WITH_EMAIL, "V2"), ("a@example.org", "V3")], [], ["A"] * 3),
        ([(1, "V1"), ("b@example.org", "V1")], [], ["user 1", "b@example.org"]),
        ([(1, "V1"), (2, "V1")], ["A"], ["A", "user 2"]),
        ([(2, "V1"), (2, "V2"), (1, "V2")], [], ["A", "A", None]),
        ([(2, "V1"), (1, "V1"), (1, "V2")], ["A", "user 1 (unmapped in A)"], ["A", None, None]),
        ([(1, "V1"), (2, "V1"), (2, "V2")], ["A", "user 2"], ["A", "user 2", "user 2"]),
        ([(1, "V1"), (1, "V2"), (2, "V2")], ["user 1", "user 2"], ["user 1", "user 1", "user 2"]),
        ([(USER_WITH_EMAIL, "V1"), (2, "V1")], ["user 1", "user 2"], ["user 1", "user 2"]),
        ([(1, "V1", "ann"), (1, "V2", "ann"), (2, "V1", "ben")], [], ["ann", "ann", "ben"]),
        ([(1, "V1", "A"), (2, "V1", "A"), (2, "V2", "A")], [], [None, "A", "A"]),
        ([(1, "V1", "ann"), (2, "V1", "ann")], ["user 1", "user 2"], ["user 1", "user 2"]),
    ],
)
def test_name_is_independent_of_how_tasks_are_divided_into_files(
    has_file_per_task, entries, known_names, expected_names
):
    """None stands for quarantined rows."""
    tasks = build_export(*entries)
    documents = tasks if has_file_per_task else [convert_to_json_min(tasks)]
    files = [ParsedFile("x.json", "A", "", parse_sheets("x.json", entry)) for entry in documents]
    sheets = [sheet for file in assign_annotators(files, {}, known_names) for sheet in file.sheets]
    names = [None if sheet.quarantine_reasons else sheet.annotator for sheet in sheets]
    assert names == expected_names


def test_two_users_storage_files_are_two_annotators_in_any_batching(campaign, monkeypatch):
    monkeypatch.setattr(plan, "FILES_PER_BATCH", 1)
    campaign.configure(reading={"subject": "d1", "fps": 24})
    shutil.copytree(INPUTS / "ls-storage-two-users", campaign.root / "submissions/A")
    campaign.build()
    assert read_statuses(campaign) == [
        (f"user{number}@example.org", "published") for number in (1, 1, 2, 2)
    ]


@pytest.mark.parametrize("is_first_file_published", [False, True])
def test_growing_storage_counts_each_user_once(campaign, is_first_file_published):
    campaign.configure(reading={"subject": "d1", "fps": 24})
    directory = campaign.root / "submissions/A"
    directory.mkdir()
    shutil.copy(INPUTS / "ls-storage-growing/store-1.json", directory)
    if is_first_file_published:
        campaign.build()
    shutil.copy(INPUTS / "ls-storage-growing/store-2.json", directory)
    campaign.build()
    labels = campaign.read_release_table("labels", "predicate", "support")
    assert labels == [("wave", 2), ("sit", 2)]
    assert set(read_pseudonyms(campaign)) == {
        "A" if is_first_file_published else "user 1",
        "user 2",
    }


def test_second_user_of_an_export_is_quarantined_until_mapped(campaign):
    campaign.configure(gate={"max_quarantined_percent": 50})
    path = campaign.root / "submissions/ann/export.json"
    path.parent.mkdir()
    entries = [(2, "V1"), (2, "V2")]
    path.write_text(json.dumps(build_export(*entries)))
    campaign.build()
    path.write_text(json.dumps(build_export(*entries, (1, "V2"))))
    campaign.build()
    assert read_pseudonyms(campaign)["ann"] == "a1"
    assert read_statuses(campaign) == [
        *[("ann", "published")] * 2,
        ("user 1 (unmapped in ann)", "quarantined"),
    ]
    assert "user 1 (unmapped in ann)" in read_pseudonyms(campaign), "keeps the user quarantined"

    messages = " ".join(finding["message"] for finding in campaign.read_build_table("findings"))
    snippet = re.search(r"annotators = \{.*?\}", messages)[0]
    campaign.configure(reading={"tools": tomllib.loads(snippet.replace('""', '"bob"'))})
    campaign.build()
    assert read_statuses(campaign) == [(name, "published") for name in ("ann", "ann", "bob")]
    assert campaign.read_release_table("labels", "video_id", "support") == [("V1", 1), ("V2", 2)]


def test_annotation_exported_to_two_directories_counts_once(campaign):
    campaign.configure(reading={"subject": "d1", "fps": 24})
    for directory, name in [("A", "store-1.json"), ("B", "store-2.json")]:
        (campaign.root / "submissions" / directory).mkdir()
        shutil.copy(INPUTS / "ls-storage-growing" / name, campaign.root / "submissions" / directory)
    campaign.build()
    assert "exported-twice" in campaign.get_failed_rules()
    assert campaign.read_release_table("labels", "support") == [(2,), (2,)]


@pytest.mark.parametrize(
    ("accounts", "expected_names"),
    [
        ([("ANN@example.org", ""), ("m@example.org", "美香")], {0: "ann", 1: "美香"}),
        ([("ann@example.org", ""), ("ann@example.com", "")], {}),
        ([("ann@example.org", "美香"), ("lab@example.org", "")], {}),
        ([("lab@example.org", "")], {0: "*"}),
    ],
)
def test_account_matches_the_only_annotator_whom_it_names(accounts, expected_names):
    records = [
        Account(id=index, email=email, first_name=name)
        for index, (email, name) in enumerate(accounts)
    ]
    assert match_accounts(records, ["ann", "美香"]) == expected_names


def test_servers_only_account_is_each_projects_annotator_with_a_warning(campaign):
    user = USER_WITH_EMAIL | {"annotator": "*"}
    for name, video_id in [("ann", "V1"), ("bob", "V2")]:
        path = campaign.root / "submissions" / name / "label-studio.json"
        path.parent.mkdir()
        path.write_text(json.dumps(build_export((user, video_id, name))))
    campaign.build()
    assert read_statuses(campaign) == [("ann", "published"), ("bob", "published")]
    messages = " ".join(finding["message"] for finding in campaign.read_build_table("findings"))
    assert '{ "a@example.org" = "*" }' in messages
