"""Test the dashboard in offline Chromium, and the metrics in `figures.json`."""

import random
import re
import subprocess
from collections import Counter

import ffmpeg
import pytest
from playwright.sync_api import expect

from campaigns import HEADER, Campaign, run_cli, write_csv
from dashboards import download_findings, read_chart_labels, read_metrics, read_workbook_records
from scenefold import open_release
from scenefold.report import dashboard, failing_rows, timelines, vega

MARKUP = '</script><img src=x onerror="console.error(1)">'
FORMULA = "=1+1"


@pytest.fixture(scope="module")
def campaign_with_findings(tmp_path_factory):
    """Publish two releases from two annotators, with errors, warnings, repairs and unsafe text."""
    campaign = Campaign.create(tmp_path_factory.mktemp("busy") / "run=1 [draft]")
    campaign.configure(gate={"max_quarantined_percent": 50})
    valid_rows = ["0,4,d1,run,", "2,6,d1,hold,pillow", "3,3,d2,sneeze,", "8,10,d2,touch,d1"]
    campaign.submit("ann/V1.csv", *valid_rows)
    campaign.run("build")
    campaign.submit("bob/V1.csv", *valid_rows[:2], "9,7,d1,jump,", f"1,2,{FORMULA},wave,")
    campaign.submit("ann/V2.csv", "0,20.5,d1,歩く,", (1, 2, "d1", MARKUP, MARKUP), "5,4,d1,座る,")
    campaign.submit("ann/V3.csv", (1, 2, MARKUP, "sit", ""))
    assert campaign.run("build").exit_code == 0
    return campaign


def test_overview_shows_outcome_and_row_counts(campaign_with_findings, open_dashboard):
    page = open_dashboard(campaign_with_findings)
    expect(page.locator("h1")).to_have_text(
        f"Published as {campaign_with_findings.list_versions()[-1]}"
    )
    expect(page.locator(".recommendations")).to_contain_text("before the start time (2 rows)")
    counts = [int(bar.rpartition(" ")[2]) for bar in read_chart_labels(page, "#row-flow")]
    assert counts == [12, 4, 0, 8, 1, 2, 6]
    assert "Submitted: 3" in read_chart_labels(page, "#progress")
    expect(page.locator("#releases tbody tr", has_text="2.0.0")).to_contain_text("12 +8")


def test_figures_json_contains_build_metrics(campaign_with_findings):
    metrics = read_metrics(campaign_with_findings)
    rules = {rule["rule"]: rule for rule in metrics["rules"]}
    assert (rules["end-before-start"]["share"], rules["video-unknown"]["findings"]) == (2 / 12, 0)
    assert rules["end-before-start"]["first_videos"] == ["V1", "V2"]
    assert [release["quarantine_rate"] for release in metrics["releases"]] == [0, 4 / 12]
    counts_by_annotator = {
        entry["annotator"]: (entry["rows"], entry["videos"]) for entry in metrics["annotators"]
    }
    assert counts_by_annotator == {"ann": (8, 3), "bob": (4, 1)}
    assert (metrics["as_submitted"]["videos"], metrics["as_released"]["videos"]) == (3, 2)


@pytest.mark.parametrize("is_sandboxed", [False, True])
def test_filters_and_search_restrict_findings(campaign_with_findings, open_dashboard, is_sandboxed):
    page = open_dashboard(campaign_with_findings, is_sandboxed=is_sandboxed)
    rows = page.locator("#finding-table tbody tr")
    page.locator("#severity").select_option("error")
    expect(rows).to_have_count(
        sum(
            row["severity"] == "error"
            for row in campaign_with_findings.read_build_table("findings")
        )
    )
    page.locator("#annotator").select_option("bob")
    expect(rows).to_have_count(2)
    page.locator("#search").fill("ＪＵＭＰ v1")
    expect(rows).to_contain_text(["V1.csv, row 4"])
    expect(rows).to_contain_text(["9 to 7 ⟨d1, jump, φ⟩"])
    page.locator("#rule").select_option("end-clipped")
    expect(page.locator("#matches")).to_have_text("No finding matches.")
    page.locator("#clear").click()
    expect(page.locator("#matches")).to_contain_text(
        f"of {len(campaign_with_findings.read_build_table('findings'))} findings"
    )


def test_downloads_contain_findings_verbatim(campaign_with_findings, open_dashboard):
    page = open_dashboard(campaign_with_findings)
    all_rows = download_findings(page, "#download")
    messages = sorted(
        finding["message"] for finding in campaign_with_findings.read_build_table("findings")
    )
    assert sorted(row["message"] for row in all_rows) == messages
    page.click("#rules >> text=subject-not-person")
    assert [row["value"] for row in download_findings(page, "#download-matches")] == [
        FORMULA,
        MARKUP,
    ]


def test_url_persists_video_and_filters(campaign_with_findings, open_dashboard):
    page = open_dashboard(campaign_with_findings)
    page.select_option("#video", "V2")
    page.select_option("#severity", "error")
    page.fill("#search", "座る")
    page.click("nav >> text=Agreement")
    page.reload()
    expect(page.locator("#video")).to_have_value("V2")
    expect(page.locator("#finding-table tbody tr")).to_contain_text(["5 to 4 ⟨d1, 座る, φ⟩"])
    stale_url_page = open_dashboard(
        campaign_with_findings, query_string="?annotator=gone&video=gone"
    )
    expect(stale_url_page.locator("#matches")).to_have_text("No finding matches.")


def test_video_and_row_filters_match_exactly(tmp_path, open_dashboard):
    campaign = Campaign.create(tmp_path, {"10": 20, "100": 20})
    campaign.submit("ann/10.csv", "0,5,d1,run,", "5.003,20,d1,sit,", "3,2,d1,hop,")
    campaign.submit("ann/100.csv", "0,20,d1,run,", *[f"4,2,d1,hop {n}," for n in range(40)])
    campaign.run("build")
    page = open_dashboard(campaign)
    page.select_option("#video", "10")
    expect(page.locator("#scenes h4")).to_have_text(["s1 0–5 s", "s2 5–5.003 s", "s3 5.003–20 s"])
    page.click("#video-findings")
    assert {row["video_id"] for row in download_findings(page, "#download-matches")} == {"10"}
    page.click("#clear")
    page.fill("#search", "Row 4")
    matches = download_findings(page, "#download-matches")
    assert [(row["video_id"], row["row"]) for row in matches] == [("10", "4"), ("100", "4")]


def test_tapping_bar_shows_label_and_times(campaign_with_findings, open_dashboard):
    page = open_dashboard(campaign_with_findings, width=360, query_string="?video=V1")
    page.locator("#timeline path[aria-label*=pillow]").tap()
    expect(page.locator("#selected-label")).to_contain_text("⟨d1, hold, pillow⟩ 2–6 s")
    expect(page.locator("#selected-label")).to_be_in_viewport()


def test_trend_chart_scales_to_small_increase(campaign, open_dashboard):
    shared_rows = [f"{n / 10},10,d1,act {n}," for n in range(20)]
    campaign.submit("ann/V1.csv", *shared_rows)
    retimed_rows = [row.replace(",10,", ",9.9,") for row in shared_rows]
    for row_count in (12, 13):
        campaign.submit("bob/V1.csv", *retimed_rows[:row_count])
        campaign.run("build")
    assert [
        round(release["counts"]["agreement"], 2) for release in read_metrics(campaign)["releases"]
    ] == [
        0.75,
        0.79,
    ]
    points = (
        open_dashboard(campaign).locator("[data-chart=trend]").last.locator(".mark-symbol path")
    )
    first_y, second_y = (point.bounding_box()["y"] for point in points.all())
    assert first_y - second_y > 40


def test_fact_rows_grow_linearly_and_reproduce_each_scene(campaign, open_dashboard):
    overlapping_rows = [(n / 10, 15 + n / 10, "d1", f"act {n}", "") for n in range(140)]
    campaign.submit("ann/V3.csv", *overlapping_rows, "20,22,d1,act 0,")
    campaign.run("build")
    facts = open_release(campaign.root).arrow("facts")
    assert len(timelines.extract_timeline_rows("facts", facts, ["V3"])) == 141 < len(facts) / 100
    displayed_counts = open_dashboard(campaign).eval_on_selector_all(
        "#scenes li", "cards => cards.map(card => card.querySelectorAll(':scope > b, span').length)"
    )
    fact_counts = Counter(facts["scene"].to_pylist())
    assert displayed_counts == [
        fact_counts[scene] for scene in range(1, len(campaign.read_release_table("scenes")) + 1)
    ]


def test_selecting_scene_shows_its_facts(campaign_with_findings, open_dashboard):
    page = open_dashboard(campaign_with_findings)
    page.select_option("#video", "V1")
    expect(page.locator("#scenes li")).to_have_count(7)
    page.locator("#timeline path[aria-label='s2, 2–3 s']").click(position={"x": 5, "y": 5})
    facts = page.locator("#scenes [aria-current=true] > :is(b, span)")
    expect(facts).to_have_text(["⟨d1, hold, pillow⟩", "⟨d1, run, φ⟩"])
    expect(page.get_by_label("⟨d2, sneeze, φ⟩ at 3 s, from 1 annotator")).to_be_visible()


def test_label_text_is_escaped_and_fits_mobile_viewport(campaign_with_findings, open_dashboard):
    page = open_dashboard(campaign_with_findings, width=360)
    page.select_option("#video", "V2")
    expect(page.locator("#scenes")).to_contain_text(MARKUP)
    expect(page.locator("#finding-table")).to_contain_text(MARKUP)
    page.locator("#timeline path[aria-label*=onerror]").hover()
    expect(page.locator("#vg-tooltip-element")).to_contain_text(MARKUP)
    assert page.locator("img").count() == 0
    assert page.locator("main").evaluate("main => main.scrollWidth") == 360


def test_empty_campaign_renders_dashboard(campaign, open_dashboard):
    assert campaign.run("build").exit_code == 1
    page = open_dashboard(campaign)
    expect(page.locator(".recommendations li").first).to_contain_text(
        "There are no labels to publish."
    )
    expect(page.locator("#videos")).to_contain_text("No video has a label yet.")


def test_frames_are_shown_and_cached_between_builds(campaign, open_dashboard, program, monkeypatch):
    (campaign.root / "videos").mkdir()
    clip = ffmpeg.input("testsrc=duration=10.4:size=64x48:rate=5", f="lavfi")
    clip.output(str(campaign.root / "videos/V1.mp4")).run(program("ffmpeg"), quiet=True)
    campaign.configure(videos={"folder": "videos"}, gate={"max_lost_percent": 100})
    campaign.submit("ann/V1.csv", "0,4,d1,run,", "4,10,d1,sit,")
    campaign.run("build")
    campaign.submit("ann/V1.csv", "0,4,d1,jog,", "4,10,d1,sit,")
    with monkeypatch.context() as patch:
        patch.delattr(subprocess, "Popen")
        assert campaign.run("build").exit_code == 0
    page = open_dashboard(campaign)
    expect(page.locator("#frames figcaption")).to_have_text(["s1, at 2 s", "s2, at 7 s"])
    expect(page.locator("#frames img").first).to_have_js_property("naturalWidth", 240)


def test_oversized_data_is_truncated_with_notice(campaign, open_dashboard, monkeypatch):
    monkeypatch.setattr(timelines, "MAX_LABELS_PER_TIMELINE", 150)
    rng = random.Random(0)
    labels = [("V1", n / 20, n / 20 + 1, "d1", f"wave {n}", "") for n in range(180)]
    invalid_rows = [("V2", *(rng.randbytes(200).hex() for _ in HEADER)) for _ in range(1300)]
    rows = [("video_id", *HEADER), *labels, ("V1", 0, 11, "d1", "x" * 50_000, ""), *invalid_rows]
    write_csv(campaign.root / "submissions/ann/all.csv", rows)
    campaign.run("build")
    assert (campaign.root / "build/dashboard.html").stat().st_size < 5_000_000
    page = open_dashboard(campaign)
    listed_findings, finding_count = (
        download_findings(page, "#download"),
        len(campaign.read_build_table("findings")),
    )
    expect(page.locator("#findings .note")).to_contain_text(
        f"omits {finding_count - len(listed_findings):,}"
    )
    assert {row["rule"] for row in listed_findings} == campaign.get_failed_rules()
    expect(page.locator("#video-truncated")).to_contain_text(
        f"first {timelines.MAX_LABELS_PER_TIMELINE} labels"
    )
    page.get_by_label("List of fixes for ann").click()
    expect(page.locator("#fixes-truncated")).to_be_visible()
    expect(page.locator("#download-fixes")).to_be_hidden()
    campaign.run("fixes")
    [ann] = read_metrics(campaign)["annotators"]
    assert (
        len(read_workbook_records(campaign.root / "build/fixes/fixes-ann.xlsx"))
        == ann["to_fix"]
        > len(listed_findings)
    )


def test_error_free_videos_and_repairs_are_omitted_first(campaign, open_dashboard, monkeypatch):
    monkeypatch.setattr(dashboard, "MAX_VIDEOS", 1)
    monkeypatch.setattr(failing_rows, "MAX_INFO_FINDINGS_PER_RULE", 1)
    campaign.submit("ann/V1.csv", *(f"0,10.9,d1,act {n}," for n in range(3)))
    campaign.submit("ann/V2.csv", "0,19,d1,run,", "3,2,d1,sit,")
    campaign.run("build")
    page = open_dashboard(campaign)
    expect(page.locator("#video option")).to_have_text(["V2"])
    expect(page.locator("#videos")).to_contain_text("shows 1 of 2 videos")
    listed_counts = Counter(row["rule"] for row in download_findings(page, "#download"))
    total_counts = Counter(finding["rule"] for finding in campaign.read_build_table("findings"))
    assert list((total_counts - listed_counts).values()) == [2]


def test_vega_bundle_loads_without_writable_cache(tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "file"))
    assert "window.vegaEmbed" in vega.load_vega_bundle()


def test_dashboard_reproduces_paper_statistics(built_paper, open_dashboard):
    submitted, released = (
        read_metrics(built_paper)[key] for key in ("as_submitted", "as_released")
    )
    assert [submitted[key] for key in ("videos", "labels", "pairs")] == [200, 5554, 1942]
    assert [class_statistics["labels"] for class_statistics in submitted["classes"].values()] == [
        138,
        50,
        4,
    ]
    assert released["labels"] == 5238

    page = open_dashboard(built_paper)
    expect(page.locator(".statistics").first).to_contain_text("1,267 (65%)")
    bar_labels = read_chart_labels(page, "#analysis")
    assert bar_labels[20:22] == ["歩く: 288", "立つ 床: 221"]
    assert "持つ: 555" in bar_labels[:3] + bar_labels[30:33]
    assert bar_labels[10].startswith("床: ")
    expect(page.locator("#rules tr", has_text="time-day-late")).to_contain_text("PT4XS")
    page.fill("#search", "39E0I 960")
    expect(page.locator("#finding-table tbody tr")).to_contain_text(["960 to 0 ⟨d2, 立つ, 床⟩"])
    page.click("#rules >> text=time-day-late")
    page.click("#next")
    expect(page.locator("#matches")).to_have_text("11–20 of 43 findings")


def test_agreement_section_lists_pairs_and_links_videos(campaign_with_findings, open_dashboard):
    page = open_dashboard(campaign_with_findings)
    # Of ann's four labels in V1 and bob's two valid ones, two pairs match.
    expect(page.locator("#agreement tr", has_text="ann and bob")).to_contain_text("0.67")
    page.select_option("#video", "V2")
    page.click("#agreement >> text=V1")
    expect(page.locator("#video")).to_have_value("V1")


def test_vocabulary_section_shows_relations_and_consensus(campaign, open_dashboard, tmp_path):
    campaign.submit("ann/V1.csv", "0,4,d1,hold,mug", "5,10,d1,sit,", "1,2,d1,nod,")
    campaign.submit("bob/V1.csv", "0,4,d1,holds,mug", "5,10,d1,sit,", "7,8,d1,wave,cup")
    campaign.run("build")
    relations = [("predicate", "holds", "same", "hold"), ("object", "mug", "kind", "cup")]
    relations.append(("predicate", "nod", "different", "wave"))
    relations_path = write_csv(
        tmp_path / "words.csv", [("role", "word", "relation", "target"), *relations]
    )
    campaign.run("words", "--accept", relations_path)
    campaign.run("build")
    page = open_dashboard(campaign)
    cells = page.locator("#vocabulary td.numeric")
    expect(cells).to_have_text(["1", "1", "0.33", "0.67", "predicate", "predicate", "object"])
    expect(page.locator("#vocabulary tr", has_text="nod")).to_contain_text("differs from")
    assert read_chart_labels(page, "#vocabulary")[:2] == ["Labels: 4", "With consensus: 2"]
    expect(page.get_by_label("⟨d1, nod, φ⟩ 1–2 s, from 1 annotator, no consensus")).to_be_visible()


def test_pending_videos_appear_in_recommendations_and_message(campaign, open_dashboard):
    campaign.run("kits", "--annotators", "ann,bob")
    campaign.submit("ann/V1.csv", "0,9,d1,run,")
    campaign.run("build")
    page = open_dashboard(campaign)
    expect(page.locator(".recommendations")).to_contain_text("5 pending assignments")
    assert read_chart_labels(page, "#progress")[1:3] == ["Assigned: 3", "Submitted: 1"]
    page.get_by_label("List of fixes for ann").click()
    assert "Not yet submitted: V2, V3." in page.input_value("#fixes textarea")


def test_unchanged_rebuild_regenerates_missing_dashboard(
    campaign_with_findings, open_dashboard, tmp_path
):
    campaign = campaign_with_findings.copy(tmp_path)
    (campaign.root / "build/dashboard.html").unlink()
    campaign.run("build")
    page = open_dashboard(campaign)
    assert read_metrics(campaign)["outcome"] == "unchanged"
    expect(page.locator("h1")).to_have_text("No change since 2.0.0")
    expect(page.locator("#releases")).to_contain_text("From 1.0.0 to 2.0.0: 2 labels added")


def test_dashboard_is_independent_of_shard_size(built_paper, paper, monkeypatch):
    monkeypatch.setenv("SCENEFOLD_SHARD_ROWS", "1500")
    paper.run("build")
    pages = [
        (campaign.root / "build/dashboard.html").read_text("utf-8")
        for campaign in (paper, built_paper)
    ]
    sharded_html, default_html = (re.sub(r"\d{4}-\d\d-\d\d(.[\d:]+)?", "", page) for page in pages)
    assert sharded_html.splitlines() == default_html.splitlines()


@pytest.mark.usefixtures("demo_without_videos")
def test_progress_shows_assigned_stage_only_with_assignments(
    open_dashboard, campaign_with_findings, tmp_path
):
    assert run_cli("demo", tmp_path / "sample").exit_code == 0
    page = open_dashboard(Campaign(tmp_path / "sample"))
    assert read_chart_labels(page, "#progress")[:3] == [
        "Selected: 13",
        "Assigned: 13",
        "Submitted: 12",
    ]
    expect(page.locator(".recommendations")).to_contain_text("1 pending assignment")
    assert read_chart_labels(open_dashboard(campaign_with_findings), "#progress")[:2] == [
        "Selected: 3",
        "Submitted: 3",
    ]
