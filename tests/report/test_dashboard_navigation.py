"""Test the dashboard's links, history, zoom, list of changes and definitions, in browsers."""

import shlex
import shutil
from urllib.parse import parse_qsl, urlsplit

import pytest
from marionette_driver import By
from marionette_driver.keys import Keys
from playwright.sync_api import expect

from campaigns import REPOSITORY, Campaign, run_cli
from firefox import launch_firefox, press_keys, wait_until
from scenefold.report import dashboard, release_changes
from scenefold.report.terms import TERM_DEFINITIONS

FILM_ROWS = [(27 * n, 27 * n + 9, "d1", f"act {n % 70}", "") for n in range(400)]


@pytest.fixture(scope="module")
def edited_campaign(tmp_path_factory):
    """Publish a three-hour video and short ones, then edit labels and redact a name."""
    durations = {"Film": 10_800, "Clip": 20, "Yamada-home": 20, "Unlabelled": 20, "Still": 5}
    campaign = Campaign.create(tmp_path_factory.mktemp("edited") / "campaign", durations)
    campaign.configure(gate={"max_quarantined_percent": 50})
    campaign.submit("ann/Film.csv", *FILM_ROWS)
    campaign.submit("ann/Still.csv", ",,,nothing happens,")
    campaign.submit("ann/Yamada-home.csv", "0,20,d1,cook,")
    old_rows = ["0,4,d1,run,", "5,9,d1,sit,chair", "2,3,d1,greet,Mr YAMADA", "10,19,d2,wave,"]
    campaign.submit("ann/Clip.csv", *old_rows)
    campaign.build()
    new_rows = ["0,5,d1,run,", "5,9,d1,sit,<b>sofa", "2,3,d1,greet,man", "11,12,d1,nod,"]
    campaign.submit("ann/Clip.csv", *new_rows)
    invalid_rows = [f"9,2,d1,hop {n}," for n in range(12)]
    campaign.submit("bob/Clip.csv", "0,5,d1,run,", *invalid_rows)
    campaign.run("redact", "yamada")
    campaign.build()
    return campaign


def read_query(page):
    return dict(parse_qsl(urlsplit(page.url).query))


def read_axis_labels(chart, axis_index=0):
    """Return the visible tick labels of one axis of the locator `chart`."""
    labels = chart.locator(".role-axis-label").nth(axis_index).locator("text:not([opacity='0'])")
    return labels.all_text_contents()


def test_link_to_video_without_timeline_says_why(edited_campaign, open_dashboard):
    page = open_dashboard(edited_campaign, query_string="?video=unlabelled")
    expect(page.locator("#video-missing")).to_contain_text("“Unlabelled” has no labels")
    expect(page.locator("#video-missing")).to_be_in_viewport()
    expect(page.locator("#timeline")).to_be_hidden()
    expect(page.locator("#video")).to_have_value("")
    page.select_option("#video", "Clip")
    expect(page.locator("#video-missing")).to_be_hidden()
    page.go_back()
    expect(page.locator("#timeline")).to_be_hidden()
    page = open_dashboard(edited_campaign, query_string="?video=Clip2")
    expect(page.locator("#video-missing")).to_contain_text("no selected video “Clip2”")
    page.select_option("#video", "Still")
    expect(page.locator("#video-summary")).to_have_text("5 s, 0 labels")
    expect(page.locator("#scenes li")).to_have_text(["s1 0–5 sNo facts."])


def test_size_limits_are_stated_for_videos_and_changes(
    edited_campaign, open_dashboard, tmp_path, monkeypatch
):
    monkeypatch.setattr(dashboard, "MAX_VIDEOS", 1)
    monkeypatch.setattr(release_changes, "MAX_CHANGES_PER_KIND", 1)
    campaign = edited_campaign.copy(tmp_path)
    campaign.configure(targets={"agreement": 0.5})
    shutil.rmtree(campaign.root / "build/cache/compute_dashboard_data-0")
    campaign.build()
    page = open_dashboard(campaign, query_string="?video=Film")
    expect(page.locator("#video-missing")).to_contain_text("“Film” is left out of this page, to")
    expect(page.locator("#timeline")).to_be_hidden()
    expect(page.locator("#change-table tbody tr")).to_have_count(4)
    expect(page.locator("#change-note")).to_contain_text("omits 2")
    expect(page.locator("#agreement-verdict")).to_contain_text(
        "below this campaign's target of 0.5."
    )

    (campaign.root / "releases/1.0.0/labels.parquet").write_bytes(b"damaged")
    (campaign.root / "build/dashboard.html").unlink()
    campaign.build()
    expect(open_dashboard(campaign).locator("#change-note")).to_contain_text("could not be read")


def test_back_and_forward_restore_filters_page_and_video(edited_campaign, open_dashboard):
    page = open_dashboard(edited_campaign)

    def read_view():
        controls = [
            page.input_value(f"#{name}") for name in ("search", "video_id", "rule", "video")
        ]
        return page.url, controls, page.inner_text("#finding-table"), page.inner_text("#matches")

    views = [read_view()]
    for action in (
        lambda: page.click("#rules >> text=end-before-start"),
        lambda: page.click("#next"),
        lambda: page.locator("#search").press_sequentially("HOP 11"),
        lambda: page.select_option("#video", "Film"),
        lambda: page.click("#finding-table >> text=Clip >> nth=0"),
        lambda: page.click("#video-findings"),
    ):
        action()
        views.append(read_view())
    assert len({url for url, *_ in views}) == len(views)
    assert [matches for *_, matches in views[1:3]] == [
        "1–10 of 12 findings",
        "11–12 of 12 findings",
    ]
    for expected_view in reversed(views[:-1]):
        page.go_back()
        assert read_view() == expected_view
    for expected_view in views[1:]:
        page.go_forward()
        assert read_view() == expected_view


def test_video_ids_ignore_case_and_width(edited_campaign, open_dashboard):
    page = open_dashboard(edited_campaign, query_string="?video=FILM&annotator=BOB&severity=error")
    expect(page.locator("#video")).to_have_value("Film")
    page.fill("#video_id", " ｃＬｉｐ")
    expect(page.locator("#matches")).to_have_text("1–10 of 12 findings")


def test_axes_repeat_no_label(edited_campaign, open_dashboard):
    page = open_dashboard(edited_campaign)
    charts = page.locator("[data-chart=trend]").all()
    assert read_axis_labels(charts[0], 1) == ["404", "405"]
    assert read_axis_labels(charts[1], 1) == ["0%", "1%", "2%", "3%"]


def test_release_changes_are_listed_without_redacted_text(
    edited_campaign, open_dashboard, monkeypatch
):
    page = open_dashboard(edited_campaign)
    assert [
        row.locator("th, td").all_text_contents()
        for row in page.locator("#change-table tbody tr").all()
    ] == [
        ["(redacted)", "removed", "0–20 s", "⟨d1, cook, φ⟩"],
        ["Clip", "retimed", "0–4 s → 0–5 s", "⟨d1, run, φ⟩"],
        ["reworded", "2–3 s", "(redacted) → ⟨d1, greet, man⟩"],
        ["reworded", "5–9 s", "⟨d1, sit, chair⟩ → ⟨d1, sit, <b>sofa⟩"],
        ["removed", "10–19 s", "⟨d2, wave, φ⟩"],
        ["added", "11–12 s", "⟨d1, nod, φ⟩"],
    ]
    page.click("#change-table >> text=Clip")
    assert read_query(page) == {"video": "Clip"}
    monkeypatch.chdir(edited_campaign.root)
    output = run_cli(*shlex.split(page.inner_text("#change-note code"))[1:]).output
    assert "1.0.0 → 2.0.0" in output


def test_changes_since_format_1_release_are_listed(open_dashboard, tmp_path):
    campaign = Campaign(REPOSITORY / "tests/format-1-workspace").copy(tmp_path)
    campaign.build()
    row = open_dashboard(campaign).locator("#change-table tbody tr").first
    expect(row.locator("th, td")).to_have_text(
        ["V1", "gained consensus", "7–11 s", "⟨d2, wave, φ⟩"]
    )


def test_three_hour_video_zooms_and_pans(edited_campaign, open_dashboard):
    page = open_dashboard(edited_campaign, query_string="?video=Film")
    chart, time_range = page.locator("#timeline"), page.locator("#time-range")
    expect(page.locator("#timeline-omissions")).to_contain_text("10 least frequent triplets")
    chart.focus()
    for key in [*"+++++", "ArrowRight"]:
        page.keyboard.press(key)
    expect(time_range).to_have_text("1:28:36 to 1:34:13")
    expect(page.locator("#timeline-omissions")).to_be_hidden()
    expect(chart.get_by_label("⟨d1, act 60, φ⟩ 5400–5409 s (1:30:00)")).to_be_visible()
    assert sorted(read_axis_labels(chart))[:2] == ["1:29:00", "1:29:30"]
    page.click("#scenes li:has-text('5400–5409 s')")
    expect(page.locator("#scenes [aria-current=true] > b")).to_have_text(["⟨d1, act 60, φ⟩"])

    # The label under the pointer stays there during a zoom, and follows it during a drag.
    def get_label_left():
        return chart.get_by_label("5400–5409 s (").bounding_box()["x"]

    chart.get_by_label("5400–5409 s (").hover()
    x, y = get_label_left(), chart.get_by_label("5400–5409 s (").bounding_box()["y"]
    page.mouse.move(x, y)
    page.keyboard.down("Control")
    page.mouse.wheel(0, -100)
    page.keyboard.up("Control")
    expect(chart.locator(".role-axis-label")).to_contain_text("1:30:15")
    assert get_label_left() == pytest.approx(x, abs=4)
    page.mouse.move(x, chart.bounding_box()["y"] + 40)
    page.mouse.down()
    page.mouse.move(x + 200, y, steps=2)
    page.mouse.up()
    assert get_label_left() == pytest.approx(x + 200, abs=4)

    zoomed_range = time_range.inner_text()
    page.wait_for_url(lambda _: float(read_query(page).get("to", "inf")) < 5500)
    page.reload()
    expect(time_range).to_have_text(zoomed_range)
    page.click("#zoom-reset")
    expect(time_range).to_have_text("0:00 to 3:00:00")
    page.wait_for_url("**?video=Film")


@pytest.mark.parametrize("query", ["from=x&to=5&page=-3", "from=9&to=2"])
def test_invalid_range_shows_whole_video(edited_campaign, open_dashboard, query):
    page = open_dashboard(edited_campaign, query_string=f"?video=Clip&{query}")
    expect(page.locator("#time-range")).to_have_text("0:00 to 0:20")


def test_terms_are_defined_for_pointer_keyboard_and_screen_reader(edited_campaign, open_dashboard):
    page = open_dashboard(edited_campaign, width=360)
    tooltip = page.locator("#term-tooltip")
    for name, action in {
        "gate": "hover",
        "quarantined": "tap",
        "scene": "focus",
        "fact": "tap",
        "F1": "focus",
    }.items():
        term = page.locator("#overview .term", has_text=name).first
        expect(term).to_have_accessible_description(TERM_DEFINITIONS[name])
        getattr(term, action)()
        expect(tooltip).to_have_text(TERM_DEFINITIONS[name])
        expect(tooltip).to_be_in_viewport(ratio=1)
        page.keyboard.press("Escape")
        expect(tooltip).to_be_hidden()


def test_agreement_is_compared_with_target(edited_campaign, open_dashboard):
    page = open_dashboard(edited_campaign)
    page.click("text=Is that good?")
    verdict = page.locator("#agreement-verdict")
    expect(verdict).to_be_in_viewport()
    expect(verdict).to_contain_text("Is 0.40 good? It meets this campaign's target of 0.25")


def test_main_flow_works_in_firefox(edited_campaign, program, tmp_path):
    with launch_firefox(program, tmp_path) as firefox:

        def wait_for_text(selector, text):
            wait_until(
                firefox, f"document.querySelector('{selector}')?.textContent.includes('{text}')"
            )

        def click(selector):
            firefox.find_element(By.CSS_SELECTOR, selector).click()

        firefox.navigate((edited_campaign.root / "build/dashboard.html").as_uri() + "?video=film")
        wait_for_text("#timeline", "1:30:00")
        wait_until(firefox, "document.querySelector('#videos').getBoundingClientRect().top < 99")
        wait_for_text("#row-flow svg", "Quarantined")
        click("#zoom-in")
        press_keys(firefox, "+" + Keys.ARROW_LEFT)
        wait_for_text("#time-range", "56:15 to 1:41:15")
        wait_until(firefox, "location.search.includes('from=3375')")
        click("#change-table a")
        wait_for_text("#scenes", "⟨d1, nod, φ⟩")
        click("#rules a[data-rule=end-before-start]")
        firefox.find_element(By.ID, "search").send_keys("HOP row 14")
        wait_for_text("#matches", "1–1 of 1 finding")
        firefox.execute_script("history.back()")
        wait_for_text("#matches", "of 12 findings")
        firefox.execute_script("history.go(-2)")
        wait_for_text("#time-range", "56:15 to 1:41:15")
        click("#agreement .term")
        wait_for_text("#term-tooltip", "The share of two annotators")
        click("[aria-label='List of fixes for bob']")
        wait_until(firefox, "document.querySelector('#fixes textarea').value.includes('Clip.csv')")
