"""Test a stored format 2 workspace with an approval, removed words and a vocabulary.

Version 0.2.0 wrote it. Never regenerate it.
"""

from campaigns import REPOSITORY, Campaign
from decision_log import append_decision, read_release_text
from releases import read_directory_files
from scenefold import open_release

STORED_CAMPAIGN = Campaign(REPOSITORY / "tests/format-2-workspace")


def test_format_2_workspace_rebuilds_to_same_tables(tmp_path):
    campaign = STORED_CAMPAIGN.copy(tmp_path)
    campaign.build()
    old_release, new_release = open_release(STORED_CAMPAIGN.root), open_release(campaign.root)
    for table, schema in old_release.schemas.items():
        assert new_release.arrow(table, list(schema.columns)).equals(old_release.arrow(table))
    stored_files = read_directory_files(STORED_CAMPAIGN.root / "releases/3.0.0")
    assert read_directory_files(campaign.root / "releases/3.0.0") == stored_files
    for path in ("decisions/reviewer.jsonl", "approvals.json", "pseudonyms.json"):
        assert (campaign.root / path).read_bytes() == (STORED_CAMPAIGN.root / path).read_bytes()


def test_removed_words_become_redactions_that_can_be_undone(tmp_path):
    campaign = STORED_CAMPAIGN.copy(tmp_path)
    campaign.submit("eve/V3.csv", "24,25,d1,ask,Mr Ito", "26,27,d1,drop,pen")
    campaign.build()
    assert "mr ito" not in read_release_text(campaign)
    redactions = [row for row in campaign.read_build_table("decisions") if row["kind"] == "redact"]
    assert len(redactions) == 4
    for redaction in redactions:
        append_decision(campaign, "undo", undoes=redaction["decision"])
    campaign.build()
    assert {("Mr Ito",), ("pen",)} <= set(campaign.read_release_table("labels", "object"))
