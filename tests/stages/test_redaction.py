"""Text that a `redact` decision names appears in no later release. Nothing else bans a word."""

import json
import re
import shutil

from campaigns import Campaign
from decision_log import append_decision, parse_triplet, read_release_text


def read_redacted_rows(campaign):
    """Return the video id and row number of each row that a redaction quarantined."""
    findings = campaign.read_build_table("findings")
    return [(row["video_id"], row["row"]) for row in findings if row["rule"] == "removed-text"]


def test_rejection_bans_no_word(tmp_path):
    campaign = Campaign.create(tmp_path)
    campaign.submit("ann/V1.csv", "0,1,d1,hold,cup", "2,3,d1,sit,")
    campaign.build()
    append_decision(campaign, "reject", "V1", "ann:0,1,d1,hold,cup")
    campaign.build()
    campaign.submit("bob/V2.csv", "0,1,d1,hold,phone", "2,3,d1,wash,coffee cup")
    campaign.build()
    assert campaign.read_release_table("labels", "predicate") == [("sit",), ("hold",), ("wash",)]


def test_redacted_text_leaves_every_file_until_undone(tmp_path):
    campaign = Campaign.create(tmp_path, {"V1": 10, "V2": 10, "yamada-home": 10})
    campaign.submit("ann/V1.csv", "0,1,d1,greet,Yamada", "2,3,d1,call,Yamada", "4,5,d1,see,man")
    campaign.submit("bob/V2.csv", "0,1,d1,ask ＹＡＭＡＤＡsan,", "2,3,d1,see,boy")
    campaign.submit("bob/yamada-home.csv", "0,1,d1,sit,")
    append_decision(campaign, "same", role="object", word="man", target="Mr Yamada")
    append_decision(campaign, "kind", role="object", word="boy", target="Yamada's son")
    campaign.build()

    triplet = parse_triplet("d1,call,neighbour")
    append_decision(campaign, "reword", "V1", "ann:2,3,d1,call,Yamada", triplet=triplet)
    output = campaign.run("redact", "yamada").output
    assert "has it in 4 rows of 3 videos" in output
    assert campaign.run("redact", " yamada").output.split()[:2] == output.split()[:2]
    shutil.rmtree(campaign.root / "build")
    campaign.build()
    assert "yamada" not in read_release_text(campaign)
    dashboard = (campaign.root / "build/dashboard.html").read_text("utf-8")
    assert "0 rows · limit 5%</dd><dd>and 3 with redacted text" in dashboard
    assert read_redacted_rows(campaign) == [("V1", 2), ("V2", 2), ("yamada-home", 2)]
    assert campaign.read_release_table("labels", "object") == [("neighbour",), ("man",), ("boy",)]

    campaign.configure(release={"description": "Filmed at the Yamadas'."})
    assert "The setting release.description contains text" in campaign.build(1)
    append_decision(campaign, "undo", undoes=output.split()[1])
    campaign.build()
    assert len(campaign.read_release_table("labels")) == 6


def test_redaction_matches_spacing_and_whole_words(tmp_path):
    is_redacted_by_cell = {
        "AL": True, "al's cup": True, "bowl of al": True, "alと話す": True, "wall": False,
        "taro  yamada": True, "TaroYamada": True, "taro-yamada2": True, "taro": False,
        "田中さん": True, "a.c": True, "abc": False,
    }  # fmt: skip
    campaign = Campaign.create(tmp_path)
    campaign.submit("ann/V1.csv", *(f"0,1,d1,see,{cell}" for cell in is_redacted_by_cell))
    for arguments in (["Al", "--whole-word"], ["Taro Yamada"], ["田中", "--whole-word"], ["a.c"]):
        assert campaign.run("redact", *arguments).exit_code == 0
    assert campaign.run("redact", " ").exit_code == 2
    campaign.build()
    rows = campaign.read_build_table("rows")
    assert {row["object"]: row["status"] == "quarantined" for row in rows} == is_redacted_by_cell


def test_migration_redacts_only_the_words_that_were_blocked(tmp_path):
    campaign = Campaign.create(tmp_path)
    words = ["Active", "Undone", "Allowed", "Orphan"]
    campaign.submit("ann/V1.csv", *(f"0,1,d1,see,{word}" for word in words))
    campaign.submit("bob/V2.csv", *(f"0,1,d1,ask,{word}" for word in [*words, "Inactive"]))
    ids = {w: append_decision(campaign, "reject", "V1", f"ann:0,1,d1,see,{w}") for w in words[:3]}
    append_decision(campaign, "undo", undoes=ids["Undone"])
    append_decision(campaign, "add", "V3", spans=[[0, 1]], triplet=parse_triplet("d1,ask,allowed"))
    terms_by_decision = {ids.get(word, "lost"): [word] for word in words}
    for _ in range(2):  # The file returns, as after a merge with an older clone.
        (campaign.root / "kept").mkdir(exist_ok=True)
        content = json.dumps({"format": 1, "decisions": terms_by_decision})
        (campaign.root / "kept/removed-words.json").write_text(content)
        campaign.build()
    lines = (campaign.root / "decisions/migration.jsonl").read_text().splitlines()
    assert [json.loads(line)["text"] for line in lines] == ["Active", "Orphan"]
    assert read_redacted_rows(campaign) == [("V1", 5), ("V2", 2), ("V2", 5)]


def test_format_1_spell_replaces_term_in_provenance(tmp_path):
    campaign = Campaign.create(tmp_path)
    campaign.submit("ann/V1.csv", "5,6,d1,call,Taro Yamada", "7,8,d1,greet,Mr Y")
    for old_term, new_term in (("Taro Yamada", "Mr Y"), ("Mr Y", "man")):
        terms = {"words": [old_term, new_term], "spelling": new_term}
        append_decision(campaign, "spell", field="object", format=1, **terms)
    campaign.build()
    assert not re.search("yamada|mr y", read_release_text(campaign))
    campaign.submit("bob/V2.csv", "0,1,d1,sit,")
    campaign.build()
    assert campaign.read_release_table("provenance", "object") == [("man",), ("man",), (None,)]
