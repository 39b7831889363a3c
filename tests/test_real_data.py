"""Test builds of the Charades catalog with the paper's labels."""

from collections import Counter

from scenefold import open_release


def test_selection_contains_all_annotated_videos(built_paper):
    evidence = {
        video["video_id"]: video["evidence"] for video in built_paper.read_build_table("selection")
    }
    assert len(evidence) == 711
    assert {row["video_id"] for row in built_paper.read_build_table("rows")} <= set(evidence)
    assert (evidence["CC0PK"], evidence["W5ZY8"]) == ("strong", "weak")


def test_row_statuses_and_finding_counts(built_paper):
    status_counts = Counter(row["status"] for row in built_paper.read_build_table("rows"))
    assert status_counts == {"published": 5544, "quarantined": 10}
    rule_counts = Counter(finding["rule"] for finding in built_paper.read_build_table("findings"))
    assert (rule_counts["end-unset"], rule_counts["end-before-start"]) == (9, 1)
    assert rule_counts["time-day-late"] == 43
    assert (rule_counts["end-clipped"], rule_counts["end-far-past-video"]) == (129, 2)


def test_release_table_sizes(built_paper):
    release = open_release(built_paper.root)
    row_counts = [len(release.arrow(name)) for name in ("videos", "labels", "scenes", "facts")]
    assert (release.version, row_counts) == ("1.0.0", [200, 5238, 4245, 27472])
    entity_counts = release.pandas("entities")["kind"].value_counts().to_dict()
    assert entity_counts == {"person": 398, "object": 1793}
    assert len(release.pandas("labels").query("start_time == end_time")) == 840


def test_output_is_independent_of_shard_count(built_paper, paper, monkeypatch):
    monkeypatch.setenv("SCENEFOLD_SHARD_ROWS", "1500")
    paper.run("build")
    assert len(list(paper.root.glob("build/cache/merge_rows-*"))) > 3
    assert paper.read_release_bytes() == built_paper.read_release_bytes()
    assert paper.read_build_table("findings") == built_paper.read_build_table("findings")
