"""Test how results and timelines are displayed in a notebook, through IPython's formatter."""

import io
import os
import subprocess
import sys
from dataclasses import replace
from xml.etree import ElementTree

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from IPython.core.formatters import DisplayFormatter
from playwright.sync_api import expect

import scenefold
from campaigns import REPOSITORY, Campaign, run_cli, write_csv
from format_1 import convert_to_format_1
from scenefold import UsageError, open_release, plot_timeline, query
from scenefold.core.preview import MAX_PREVIEW_ROWS, Preview, render_preview_html
from scenefold.release.bucket import BucketDirectory
from scenefold.release.manifest import compute_file_sha256

MARKUP = "</script><img src=x onerror=alert(1)>&"
SHARED_ROWS = ["0,4,d1,持つ,コップ", "3,3,d2,sneeze,", "6,10,d1,持つ,コップ"]
EXPECTED_DESCRIPTIONS = {
    "⟨d1, 持つ, コップ⟩ 0–4 s, from 2 annotators",
    "⟨d1, 持つ, コップ⟩ 6–10 s, from 2 annotators",
    "⟨d2, sneeze, φ⟩ at 3 s, from 2 annotators",
    f"⟨d10, {MARKUP}, φ⟩ 1.25–2 s, from 1 annotator, no consensus",
}


@pytest.fixture(scope="module")
def built_campaign(tmp_path_factory):
    """Publish V1 with `EXPECTED_DESCRIPTIONS`, V2 with no label, and V3 with 200 labels."""
    campaign = Campaign.create(tmp_path_factory.mktemp("notebook") / "key=value")
    campaign.configure(release={"title": MARKUP})
    campaign.submit("ann/V1.csv", *SHARED_ROWS, (1.25, 2, "d10", MARKUP, ""))
    campaign.submit("bob/V1.csv", *SHARED_ROWS)
    campaign.submit("ann/V2.csv", ",,,nothing happens,")
    campaign.submit(
        "ann/V3.csv", *[(n / 8, n / 8 + 0.1, "d1", f"act {n % 5}", "") for n in range(200)]
    )
    campaign.build()
    return campaign


@pytest.fixture(scope="module")
def release(built_campaign):
    return open_release(built_campaign.root)


def format_for_notebook(value):
    """Return the representations of `value` that IPython sends to a notebook, by MIME type."""
    return DisplayFormatter().format(value)[0]


def parse_table_rows(value):
    """Return the cell texts of each row of the HTML table of `value`, including the header."""
    root = ElementTree.fromstring(format_for_notebook(value)["text/html"])
    return [[cell.text or "" for cell in row] for row in root.iter("tr")]


def parse_label_marks(plot):
    """Return the attributes of each label's mark in the SVG of `plot`, by description."""
    root = ElementTree.fromstring(plot._repr_svg_())
    return {
        element.get("aria-label"): element.attrib
        for element in root.iter()
        if element.get("aria-label", "").startswith("⟨")
    }


def parse_svg_texts(svg):
    """Return the visible lines of text in `svg`, in document order."""
    return list(ElementTree.fromstring(svg).itertext())


def test_release_shows_its_tables_and_escapes_its_title(release):
    representations = format_for_notebook(release)
    assert representations["text/plain"] == f"<Release: 1.0.0, 204 labels on 3 videos ({MARKUP})>"
    assert MARKUP in "".join(ElementTree.fromstring(representations["text/html"]).itertext())
    assert {name: row_count for name, row_count, _ in parse_table_rows(release)[1:]} == {
        name: f"{len(release.arrow(name)):,}" for name in release.schemas
    }


def test_release_omits_url_credentials(release):
    location = BucketDirectory(None, "key:secret", "part@bucket/releases")
    text = str(format_for_notebook(replace(release, location=location)))
    assert "s3://bucket/releases" in text
    assert "secret" not in text


def test_answer_shows_examples_or_bindings(release):
    assert parse_table_rows(query(release, "exists s x. sneeze(s,x)"))[1:3] == [
        ["V1", "true", "s = s4 (3–3 s), x = d2"],
        ["V2", "false", ""],
    ]
    assert parse_table_rows(query(release, "sneeze(s,x)")) == [
        ["video_id", "s", "x"],
        ["V1", "s4 (3–3 s)", "d2"],
    ]


def test_large_answer_is_bounded_and_shows_its_rare_verdict(release):
    video_ids = [f"video {index}" for index in range(36_000)]
    answer = replace(
        query(release, "exists s x. sneeze(s,x)", explain=False),
        formula="x\n" * 10_000,
        verdicts=pa.table({"video_id": video_ids, "holds": [False] * 35_999 + [True]}),
    )
    representations = format_for_notebook(answer)
    assert "1 of 36,000 videos" in representations["text/plain"]
    assert "\n" not in representations["text/plain"]
    assert sum(map(len, representations.values())) < 5_000
    assert parse_table_rows(answer)[1] == ["video 35999", "true"]


def test_preview_limits_rows_columns_notes_and_text():
    cells = ["<\x00" * 500] * 50
    html = render_preview_html("Result", Preview(cells[0], cells, [cells] * 50, notes=cells))
    root = ElementTree.fromstring(html)
    assert len(root.findall(".//tbody/tr")) == MAX_PREVIEW_ROWS
    assert "".join(root.itertext()).count(f"{MAX_PREVIEW_ROWS} of 50") == 2
    assert len(html) < 300_000


def test_scores_and_test_set_show_the_rows_that_the_command_prints(tmp_path):
    release_path = REPOSITORY / "tests/format-2-workspace/releases/2.0.0"
    test_set = scenefold.entailment(release_path, tmp_path / "set", most_pairs=20)
    assert parse_table_rows(test_set)[-1][:2] == ["all", str(len(test_set.pairs))]
    answers = [(pair_id, "true") for pair_id in test_set.pairs["pair_id"].to_pylist()]
    answers_path = write_csv(tmp_path / "answers.csv", [("pair_id", "answer"), *answers])
    predictions_path = tmp_path / "predictions.csv"
    labels = open_release(release_path).pandas("labels")
    labels[1:].assign(score=1).to_csv(predictions_path, index=False)
    for truth, path in ((tmp_path / "set", answers_path), (release_path, predictions_path)):
        scores = scenefold.score(truth, path)
        _, *table_and_notes = ElementTree.fromstring(format_for_notebook(scores)["text/html"])
        texts = [text for element in table_and_notes for text in element.itertext()]
        assert " ".join(texts).split() == run_cli("score", truth, path).output.split()
        assert len(format_for_notebook(scores)["text/plain"]) < 100


def test_refused_build_shows_its_reasons(campaign):
    summary = scenefold.build(campaign.root, workers=1)
    representations = format_for_notebook(summary)
    assert representations["text/plain"] == "<Summary: refused, 0 labels on 0 videos>"
    assert summary.reasons[0] in ElementTree.fromstring(representations["text/html"]).itertext()


def test_timeline_shows_labels_instants_and_consensus(release):
    plot = plot_timeline(release, "V1")
    representations = format_for_notebook(plot)
    assert representations.keys() == {"text/plain", "image/svg+xml", "image/png"}
    assert {"持つ · コップ", "sneeze"} < set(parse_svg_texts(representations["image/svg+xml"]))
    marks = parse_label_marks(plot)
    assert marks.keys() == EXPECTED_DESCRIPTIONS
    for description, mark in marks.items():
        assert (mark["opacity"] != "1") == ("no consensus" in description)
        assert ("symbol" in mark["aria-roledescription"]) == (" at " in description)


def test_timeline_without_labels_has_one_scene(release):
    plot = plot_timeline(release, "V2")
    assert parse_label_marks(plot) == {}
    assert {"s1", "20 s", "V2, 20 s, 0 labels"} < set(parse_svg_texts(plot._repr_svg_()))


def test_crowded_timeline_is_complete_up_to_max_labels(release):
    assert len(parse_label_marks(plot_timeline(release, "V3"))) == 200
    plot = plot_timeline(release, "V3", max_labels=20)
    assert len(parse_label_marks(plot)) == 20
    assert plot._repr_svg_().count('aria-label="s') == 40
    assert "first 20 labels" in plot._repr_svg_()


def test_format_1_timeline_derives_consensus(release, tmp_path):
    format_1_release = convert_to_format_1(release, tmp_path / "format-1")
    for video_id in ("V1", "V2", "V3"):
        assert plot_timeline(format_1_release, video_id) == plot_timeline(release, video_id)


@pytest.mark.parametrize("path", ["format-1/1.0.0", "format-2-workspace/releases/3.0.0"])
def test_stored_releases_are_plotted(path):
    video_ids = open_release(REPOSITORY / "tests" / path).arrow("labels")["video_id"].to_pylist()
    plot = plot_timeline(REPOSITORY / "tests" / path, video_ids[0])
    assert len(parse_label_marks(plot)) == video_ids.count(video_ids[0])


def test_timeline_skips_row_groups_of_other_videos(built_campaign, tmp_path):
    release = open_release(built_campaign.copy(tmp_path).root)
    path, buffer = release.location.fetch_file("labels.parquet"), io.BytesIO()
    pq.write_table(pq.ParquetFile(path).read(), buffer, row_group_size=4)
    # Corrupt the last row group, which belongs to V3, so that reading it fails.
    metadata = pq.read_metadata(buffer)
    buffer.seek(metadata.row_group(metadata.num_row_groups - 1).column(2).dictionary_page_offset)
    buffer.write(b"\xff" * 16)
    path.chmod(0o644)
    path.write_bytes(buffer.getvalue())
    release.manifest.files[path.name] = compute_file_sha256(path)
    assert parse_label_marks(plot_timeline(release, "V1")).keys() == EXPECTED_DESCRIPTIONS
    with pytest.raises(OSError, match="deserialize"):
        plot_timeline(release, "V3")


def test_saved_html_draws_the_dashboard_chart_offline(built_campaign, open_dashboard, tmp_path):
    plot_timeline(built_campaign.root, "V1").save(tmp_path / "V1.html")
    page = open_dashboard(built_campaign, query_string="?video=V1")
    marks = page.locator("#timeline path[aria-label]")
    script = "marks => marks.map(mark => [mark.ariaLabel, mark.getAttribute('fill')]).sort()"
    expect(marks.first).to_be_attached()
    dashboard_marks = marks.evaluate_all(script)
    page.goto((tmp_path / "V1.html").as_uri())
    page.locator("path[aria-label*=onerror]").hover()
    expect(page.locator("#vg-tooltip-element")).to_contain_text(MARKUP)
    assert marks.evaluate_all(script) == dashboard_marks
    row_labels = page.locator(".mark-text.role-mark").last.locator("text")
    tops = {label.text_content(): label.bounding_box()["y"] for label in row_labels.all()}
    assert sorted(tops, key=tops.get)[:5] == ["d1", "持つ · コップ", "d2", "sneeze", "d10"]


def test_timeline_is_saved_as_svg_and_png(release, tmp_path):
    plot = plot_timeline(release, "V1", width=400, theme="dark")
    plot.save(tmp_path / "figures/V1.svg")
    plot.save(str(tmp_path / "V1.PNG"))
    assert ElementTree.parse(tmp_path / "figures/V1.svg").getroot().get("width") == "400"
    png_header = (tmp_path / "V1.PNG").read_bytes()[:24]
    assert (png_header[1:4], int.from_bytes(png_header[16:20])) == (b"PNG", 800)
    for path in (tmp_path / "V1.gif", release.location.fetch_file("V1.svg")):
        with pytest.raises(UsageError):
            plot.save(path)
        assert not path.exists()


@pytest.mark.parametrize(
    "arguments",
    [{"video_id": "V9"}, {"video_id": 17}, {"theme": "sepia"}, {"width": 10}, {"max_labels": 0}],
)
def test_invalid_argument_is_named_in_error(release, arguments):
    with pytest.raises(UsageError, match=str(*arguments.values())):
        plot_timeline(release, **{"video_id": "V1"} | arguments)


def test_query_runs_in_jupyter_without_ipywidgets(built_campaign, tmp_path):
    # DuckDB detects Jupyter by this configuration key, once per process.
    script = """if True:
        import sys, IPython, traitlets.config, scenefold
        sys.modules["ipywidgets"] = None
        IPython.InteractiveShell.instance(config=traitlets.config.Config(IPKernelApp={}))
        print(scenefold.query(sys.argv[1], "exists s x. sneeze(s,x)").videos)"""
    environment = os.environ | {"IPYTHONDIR": str(tmp_path)}
    command = [sys.executable, "-c", script, built_campaign.root]
    assert subprocess.check_output(command, env=environment, text=True) == "['V1']\n"
