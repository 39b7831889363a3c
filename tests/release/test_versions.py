"""Test version numbering, `scenefold diff` and a release's change log."""

import json
from collections import Counter

import pyarrow as pa
from hypothesis import given
from hypothesis import strategies as st

from campaigns import run_cli, write_csv
from decision_log import append_decision
from releases import SAMPLE_ROWS, diff_releases, publish_rows, read_directory_files
from scenefold import open_release
from scenefold.release import slices
from scenefold.release.change_summary import format_change_summary
from scenefold.release.diff import compare_labels, compare_releases

COLUMNS = ("video_id", "start_time", "end_time", "subject", "predicate", "object")


def test_version_level_matches_kind_of_change(campaign):
    publish_rows(campaign, *SAMPLE_ROWS)
    releases = campaign.root / "releases"
    first_release_files = read_directory_files(releases / "1.0.0")

    assert "1 added, 1 video added" in publish_rows(campaign, "1,2,d1,nod,", name="ann/V2.csv")
    assert "provenance" in publish_rows(campaign, "1,2,d1,Nod,", name="bob/V2.csv")
    campaign.configure(release={"title": "Pillows"})
    assert "only in: title" in campaign.run("build").stdout
    assert "Nothing changed" in publish_rows(campaign, *reversed(SAMPLE_ROWS))
    catalog_rows = [("V1", "They sit.", 10.4), ("V2", "They nod.", 21)]
    write_csv(campaign.root / "catalog.csv", [("id", "descriptions", "length"), *catalog_rows])
    assert "1 duration changed" in campaign.run("build").stdout

    assert campaign.list_versions() == ["1.0.0", "1.1.0", "1.1.1", "1.1.2", "2.0.0"]
    assert (releases / "LATEST").read_text() == "2.0.0\n"
    assert read_directory_files(releases / "1.0.0") == first_release_files
    assert "only title changed" in run_cli("diff", releases / "1.1.1", releases / "1.1.2").stdout
    assert "V2  (duration 20.0 → 21.0 s)" in run_cli("diff", releases / "1.1.2", releases).stdout
    assert diff_releases(releases, releases)["level"] is None
    assert diff_releases(releases / "1.1.0", releases / "1.0.0")["counts"]["videos_removed"] == 1


def test_diff_and_change_log_classify_each_correction(campaign):
    campaign.configure(gate={"max_lost_percent": 100})
    publish_rows(campaign, *SAMPLE_ROWS)
    publish_rows(
        campaign, "0,4.5,d1,run,", "2,6,d1,hold,cushion", *SAMPLE_ROWS[2:4], "9,9,d1,laugh,"
    )
    old_release, new_release = (
        campaign.root / "releases" / version for version in ("1.0.0", "2.0.0")
    )
    assert run_cli("diff", old_release, new_release).stdout.splitlines() == [
        "V1",
        "  + added     9–9  ⟨d1, laugh, φ⟩",
        "  - removed   6–7  ⟨d1, sit, φ⟩",
        "  ~ retimed   0–4 → 0–4.5  ⟨d1, run, φ⟩",
        "  ~ reworded  2–6  ⟨d1, hold, pillow⟩ → ⟨d1, hold, cushion⟩",
        "",
        "1.0.0 → 2.0.0 (major): 1 added, 1 removed, 1 retimed, 1 reworded.",
    ]
    diff = diff_releases(old_release, new_release)
    assert diff["counts"] == open_release(new_release).manifest.changes.model_dump()
    (reworded,) = diff["videos"][0]["reworded"]
    (retimed,) = diff["videos"][0]["retimed"]
    lines = list(map(json.loads, (new_release / "changes.jsonl").read_text().splitlines()))
    lines_by_change = {line["change"]: line for line in lines}
    old_ids = open_release(old_release).arrow("labels")["label_id"].to_pylist()
    assert old_ids[lines_by_change["reworded"]["old_row"]] == reworded["old"]["label_id"]
    assert lines_by_change["reworded"]["new_label_id"] == reworded["new"]["label_id"]
    assert lines_by_change["retimed"]["old_label_id"] == retimed["old"]["label_id"]
    assert len(lines) == 4
    assert "1 retimed, 1 reworded" in (new_release / "README.md").read_text("utf-8")
    # The release contains neither the removed terms nor a hash that could confirm a guess at them.
    (removed,) = diff["videos"][0]["removed"]
    secrets = ["pillow", reworded["old"]["label_id"], removed["label_id"]]
    assert not any(
        secret.encode() in content
        for secret in secrets
        for content in read_directory_files(new_release).values()
    )


def test_lost_consensus_or_relation_is_major_and_gained_one_is_minor(campaign):
    publish_rows(campaign, "0,4,d1,run,", "5,6,d1,hold,mug", "7,8,d1,hold,cup")
    output = publish_rows(campaign, "0,4,d1,run,", "9,10,d1,nod,", name="bob/V1.csv")
    assert "1 added, 2 lost consensus" in output
    releases = campaign.root / "releases"
    assert run_cli("diff", releases / "1.0.0", releases / "2.0.0").stdout.splitlines() == [
        "V1",
        "  + added     9–10  ⟨d1, nod, φ⟩",
        "  ~ lost consensus  5–6  ⟨d1, hold, mug⟩",
        "  ~ lost consensus  7–8  ⟨d1, hold, cup⟩",
        "",
        "1.0.0 → 2.0.0 (major): 1 added, 2 lost consensus.",
    ]
    changes = open_release(releases).manifest.changes
    assert format_change_summary(changes) == "1 label added, 2 labels lost consensus"
    lines = map(json.loads, (releases / "2.0.0/changes.jsonl").read_text().splitlines())
    assert [(line["change"], line["old_row"]) for line in lines] == [
        ("lost_consensus", 1),
        ("lost_consensus", 2),
        ("added", None),
    ]

    append_decision(campaign, "confirm", "V1", "ann:5,6,d1,hold,mug")
    append_decision(campaign, "kind", role="object", word="mug", target="cup")
    assert "1 gained consensus, 1 relation added" in campaign.build()
    diff = diff_releases(releases / "2.0.0", releases / "2.1.0")
    (gained,) = diff["videos"][0]["gained_consensus"]
    assert (diff["level"], gained["object"], gained["consensus"]) == ("minor", "mug", True)
    assert [relation["change"] for relation in diff["relations"]] == ["added"]
    reverse_diff = run_cli("diff", releases / "2.1.0", releases / "2.0.0").stdout
    assert "Vocabulary\n  - removed   object 'mug' kind 'cup'" in reverse_diff
    assert "(major): 1 lost consensus, 1 relation removed." in reverse_diff


def compute_label_changes(old_labels, new_labels):
    """Return (change kind, old label, new label) for each change between two lists of labels."""
    types = map(pa.type_for_alias, ["string", "string", "double", "double", *["string"] * 3])
    schema = pa.schema(zip(["label_id", *COLUMNS], types, strict=True))
    labels_by_id = {repr(label): label for label in (*old_labels, *new_labels)}
    tables = [
        pa.Table.from_pylist(
            [dict(zip(schema.names, (repr(label), *label), strict=True)) for label in side], schema
        ).append_column("consensus", pa.repeat(True, len(side)))
        for side in (old_labels, new_labels)
    ]
    return [
        (
            row["change"],
            labels_by_id.get(row["old_label_id"]),
            labels_by_id.get(row["new_label_id"]),
        )
        for row in compare_labels(*tables).to_pylist()
    ]


def test_label_is_paired_with_closest_match():
    early, late, longer = (("V", *span, "d1", "run", None) for span in ((0, 2), (10, 12), (10, 13)))
    assert compute_label_changes([early, late], [longer]) == [
        ("removed", early, None),
        ("retimed", late, longer),
    ]
    sit, cup, mug = (
        ("V", 0, 4, "d1", *terms) for terms in (("sit", None), ("hold", "a"), ("hold", "b"))
    )
    assert compute_label_changes([sit, cup], [mug]) == [
        ("removed", sit, None),
        ("reworded", cup, mug),
    ]


label_lists = st.lists(
    st.tuples(
        st.sampled_from("VW"),
        st.integers(0, 2),
        st.integers(2, 3),
        st.just("d1"),
        st.sampled_from("ab"),
        st.sampled_from([None, "cup"]),
    ),
    unique=True,
)


@given(label_lists, label_lists)
def test_changes_transform_old_labels_into_new_labels(old_labels, new_labels):
    changes = compute_label_changes(old_labels, new_labels)
    assert Counter(before for _, before, _ in changes if before) == Counter(
        {*old_labels} - {*new_labels}
    )
    assert Counter(after for _, _, after in changes if after) == Counter(
        {*new_labels} - {*old_labels}
    )

    def classify_edit(a, b):
        return "reworded" if a[:3] == b[:3] else "retimed" if (a[0], a[3:]) == (b[0], b[3:]) else ""

    for kind, before, after in changes:
        assert kind == (
            "added" if not before else classify_edit(before, after) if after else "removed"
        )
    removed = [before for _, before, after in changes if not after]
    assert not any(classify_edit(a, b) for a in removed for _, before, b in changes if not before)


def test_diff_of_paper_data_is_correct_with_any_slice_size(paper, monkeypatch):
    paper.run("build")
    path = paper.root / "submissions/paper/annotation_data.json"
    sheets = json.loads(path.read_text("utf-8"))
    del sheets["CC0PK.xlsx"]
    path.write_text(
        json.dumps(sheets, ensure_ascii=False).replace('"コップ"', '"湯呑み茶碗"'), "utf-8"
    )
    assert "Published 2.0.0" in paper.run("build").stdout

    first_release = paper.root / "releases/1.0.0"
    old_labels = open_release(first_release).pandas("labels")
    is_removed = old_labels["video_id"] == "CC0PK"
    diff = diff_releases(first_release, paper.root)
    assert {kind: count for kind, count in diff["counts"].items() if count} == {
        "removed": is_removed.sum(),
        "reworded": (old_labels[~is_removed] == "コップ").any(axis="columns").sum(),
        "videos_removed": 1,
    }
    monkeypatch.setattr(slices, "ROWS_PER_SLICE", 300)
    assert diff_releases(first_release, paper.root) == diff
    changes = pa.concat_tables(
        change_slice.labels
        for change_slice in compare_releases(
            open_release(first_release).path, open_release(paper.root).path
        )
    )
    old_rows = changes["old_row"].to_pylist()
    assert old_labels["label_id"].iloc[old_rows].tolist() == changes["old_label_id"].to_pylist()
