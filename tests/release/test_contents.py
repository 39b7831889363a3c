"""Test a release's compatibility with third-party tools, its privacy and its reproducibility."""

import csv
import hashlib
import html
import json
import os
import re
import shutil
import subprocess
import sys
from itertools import islice

import duckdb
import pandas as pd
import pyarrow.parquet as pq
import pytest
import yaml
from markdown_it import MarkdownIt
from pydantic import BaseModel

from campaigns import HEADER, Campaign, write_csv
from releases import SAMPLE_ROWS, publish_rows, read_directory_files
from scenefold import open_release
from scenefold.core.schemas import get_group_schemas
from scenefold.core.settings import Settings
from scenefold.core.settings.release import DatasetMetadata
from scenefold.release.card import render_dataset_card
from scenefold.release.citation import render_citation_file
from scenefold.release.croissant import render_croissant_file
from scenefold.release.input_metadata import get_public_settings

RELEASE_SETTINGS = {
    "title": 'Actions: "test" #1',
    "authors": [
        "Example Lab",
        {"family": "Example", "given": "A.", "orcid": "0000-0002-1825-0097"},
    ],
    "licence": "cc by 4.0",
    "languages": ["ja"],
    "doi": "https://doi.org/10.5555/12345678",
}
PRIVATE_NAMES = ("Quillfeather", "山田花子")

DATASETS_LOADER_SCRIPT = """
import datasets, json, shutil, sys
path, row_counts = sys.argv[1], []
for release in sys.argv[2:]:
    shutil.copytree(release, path, dirs_exist_ok=True)
    names = datasets.get_dataset_config_names(path)
    tables = {name: datasets.load_dataset(path, name, split="test") for name in names}
    row_counts.append({name: len(table) for name, table in tables.items()})
print(json.dumps(row_counts))
"""


@pytest.fixture(scope="module")
def two_release_campaign(tmp_path_factory):
    """Publish the paper's data, then 2.0.0 with a second annotator, a title and private text."""
    campaign = Campaign.create_from_paper(tmp_path_factory.mktemp("contents") / "secret-project")
    (campaign.root / "submissions/paper").rename(campaign.root / "submissions" / PRIVATE_NAMES[0])
    assert campaign.run("build").exit_code == 0
    (campaign.root / "private-footage").mkdir()
    campaign.configure(
        release=RELEASE_SETTINGS,
        videos={"folder": str(campaign.root / "private-footage")},
        analysis={"utterance": [f"ask {PRIVATE_NAMES[0]}"]},
        reading={"clock_times": "h:mm:ss", "tools": {"annotators": {"7": PRIVATE_NAMES[1]}}},
        gate={"max_lost_percent": 12.5},
    )
    publish_rows(
        campaign, "1,2,d1,nod,", "2,1,d1,nod,", name=f"{PRIVATE_NAMES[1]}/monday/CC0PK.csv"
    )
    return campaign


@pytest.fixture
def release(two_release_campaign):
    return two_release_campaign.root / "releases/2.0.0"


def read_row_counts(release):
    return {name: entry.rows for name, entry in open_release(release).manifest.tables.items()}


def read_card_front_matter(release):
    return yaml.safe_load((release / "README.md").read_text("utf-8").split("---\n")[1])


def test_pandas_and_duckdb_read_every_table(release):
    assert set(read_row_counts(release)) == set(get_group_schemas("release"))
    for name, row_count in read_row_counts(release).items():
        path = release / f"{name}.parquet"
        assert (
            len(pd.read_parquet(path))
            == len(duckdb.read_parquet(str(path)).fetchall())
            == row_count
        )


def test_sha256sum_checks_every_file(release, program):
    command = [program("sha256sum"), "--strict", "-c", "SHA256SUMS"]
    lines = subprocess.check_output(command, cwd=release, text=True).splitlines()
    assert {line.partition(":")[0] for line in lines} == set(read_directory_files(release)) - {
        "SHA256SUMS"
    }


def test_datasets_loads_each_table_without_stale_cache(release, tmp_path):
    versions = [release.with_name("1.0.0"), release]
    offline_environment = {
        "HF_HOME": str(tmp_path),
        "HF_HUB_OFFLINE": "1",
        "HF_HUB_DISABLE_TELEMETRY": "1",
    }
    command = [sys.executable, "-c", DATASETS_LOADER_SCRIPT, tmp_path / "download", *versions]
    actual_counts = json.loads(
        subprocess.check_output(command, env=os.environ | offline_environment)
    )
    expected_counts = [
        {name: row_count for name, row_count in read_row_counts(version).items() if row_count}
        for version in versions
    ]
    assert actual_counts == expected_counts


def test_mlcroissant_reads_the_records(release):
    import mlcroissant

    assert not mlcroissant.Dataset(release.with_name("1.0.0") / "croissant.json").metadata.license
    dataset = mlcroissant.Dataset(release / "croissant.json")
    assert not dataset.metadata.issues.warnings
    assert dataset.metadata.data_limitations
    assert dataset.metadata.personal_sensitive_information
    names = [record_set.id for record_set in dataset.metadata.record_sets]
    assert names.pop() == "splits"
    assert names == [name for name, row_count in read_row_counts(release).items() if row_count]
    for name in names:
        expected = pq.read_table(release / f"{name}.parquet")[:50].to_pylist()
        for row, record in zip(expected, islice(dataset.records(name), 50), strict=True):
            values = [
                value.decode() if isinstance(value, bytes) else value for value in record.values()
            ]
            assert values == list(row.values())
    assert len(list(dataset.records("labels"))) == read_row_counts(release)["labels"]


def test_title_authors_and_licence_come_from_settings(release):
    citation = yaml.safe_load((release / "CITATION.cff").read_bytes())
    orcid = "https://orcid.org/0000-0002-1825-0097"
    assert citation["authors"] == [
        {"name": "Example Lab"},
        {"family-names": "Example", "given-names": "A.", "orcid": orcid},
    ]
    actual_values = [citation[key] for key in ("title", "version", "license", "doi")]
    assert actual_values == [RELEASE_SETTINGS["title"], "2.0.0", "CC-BY-4.0", "10.5555/12345678"]
    front_matter = read_card_front_matter(release)
    assert (front_matter["pretty_name"], front_matter["license"]) == (
        RELEASE_SETTINGS["title"],
        "cc-by-4.0",
    )
    assert "| Labels | 5,239 |" in (release / "README.md").read_text("utf-8")


@pytest.mark.parametrize(
    ("licence", "hugging_face_id", "cff_key"),
    [
        ("ODbL-1.0", "odbl", "license"),
        ("GPL-3.0-only", "gpl-3.0", "license"),
        ("CDLA-Permissive-2.0", "cdla-permissive-2.0", "license-url"),
        ("CC-BY-3.0-NL", "other", "license-url"),
        ("https://example.org/terms", "other", "license-url"),
    ],
)
def test_licence_is_mapped_to_hugging_face_and_cff_fields(
    release, licence, hugging_face_id, cff_key
):
    manifest = open_release(release).manifest
    manifest.about = DatasetMetadata(license=licence)
    front_matter = yaml.safe_load(render_dataset_card(manifest, "").split("---\n")[1])
    assert front_matter["license"] == hugging_face_id
    assert ("license_link" in front_matter) == (hugging_face_id == "other")
    assert {"license", "license-url"} & set(yaml.safe_load(render_citation_file(manifest))) == {
        cff_key
    }


@pytest.mark.parametrize(
    "text",
    ["<img src=x>", "</script>", "*a* _b_ `c` ~~d~~", "![a](b) &amp; \\", "1. a #", "- a", "1e3"],
)
def test_metadata_stays_text_in_every_document(release, text):
    manifest = open_release(release).manifest
    url = "https://example.org/)[a](b)*c*"
    manifest.about = DatasetMetadata(title=text, authors=[text], url=url, license=url)
    card, citation = render_dataset_card(manifest, ""), render_citation_file(manifest)
    _, front_matter, body = card.split("---\n", 2)
    rendered = MarkdownIt().enable("strikethrough").render(body)
    escaped = html.escape(text, quote=False)
    assert f"<h1>{escaped}</h1>" in rendered
    assert f"<p>{escaped} ({manifest.date.year}). {escaped}, version" in rendered
    assert rendered.count(f">{url}</a>") == 2
    croissant = render_croissant_file(manifest)
    assert "<" not in front_matter + citation + croissant
    assert "title: 1e3" not in citation
    assert yaml.safe_load(front_matter)["pretty_name"] == yaml.safe_load(citation)["title"] == text
    assert json.loads(croissant)["name"] == text


@pytest.mark.parametrize("setting", ["description", "collection", "limits"])
def test_markdown_setting_keeps_markdown_but_not_html(release, setting):
    manifest = open_release(release).manifest
    for markdown, expected in (
        ("**a** <img src=x>", "<strong>a</strong> &lt;img src=x&gt;"),
        ("<!-- a", "<p>&lt;!-- a</p>"),
        ("`<b>` <https://example.org>", '<code>&lt;b&gt;</code> <a href="https://example.org">'),
    ):
        manifest.about = DatasetMetadata(**{setting: markdown})
        assert expected in MarkdownIt().render(render_dataset_card(manifest, ""))


def test_authors_with_same_name_get_distinct_cff_entries(release):
    manifest = open_release(release).manifest
    manifest.about = DatasetMetadata(authors=[{"family": "Example"}] * 2)
    first, second = yaml.safe_load(render_citation_file(manifest))["authors"]
    assert first.items() < second.items()


def test_card_reports_vocabulary_and_agreement_metrics(campaign, tmp_path):
    campaign.submit("ann/V1.csv", "0,4,d1,hold,cup", "5,6,d1,nod,")
    campaign.submit("bob/V1.csv", "0,4,d1,holds,cup", "8,9,d1,sit,")
    relation_rows = [("role", "word", "relation", "target"), ("predicate", "holds", "same", "hold")]
    assert campaign.run("build").exit_code == 0
    assert (
        campaign.run("words", "--accept", write_csv(tmp_path / "w.csv", relation_rows)).exit_code
        == 0
    )
    campaign.configure(gate={"max_lost_percent": 100})
    assert campaign.run("build").exit_code == 0
    card = (campaign.root / "releases/2.0.0/README.md").read_text("utf-8")
    for expected_text in (
        "| Terms mapped to a canonical term | 1 |",
        "original terms | 0.00 |",
        "canonical terms | 0.50 |",
        "| Labels with consensus | 1 of 3 (33.3%) |",
        "| Labels that a reviewer resolved | 0 of 3 (0.0%) |",
        "| Distinct predicate–object pairs | 3 |",
        "the 4 published rows have 4 distinct pairs",
        "| test | 1 | 3 |",
    ):
        assert expected_text in card
    assert campaign.run("verify").exit_code == 0
    assert open_release(campaign.root).vocabulary.name("predicate", "holds") == "hold"


def test_free_text_settings_are_withheld():
    """Cover every setting, with text as a string, as a tuple element and as a dict key."""

    def set_all_fields(section, value):
        fields = {
            name: set_all_fields(field.default, value)
            if isinstance(field.default, BaseModel)
            else value
            for name, field in type(section).model_fields.items()
        }
        return section.model_copy(update=fields)

    for value in (PRIVATE_NAMES[0], (PRIVATE_NAMES[0],), {PRIVATE_NAMES[0]: "d1"}):
        public_settings = get_public_settings(set_all_fields(Settings(), value), None)
        del (
            public_settings["select"]["phrases"],
            public_settings["select"]["evidence"],
            public_settings["splits"]["shares"],
        )
        assert PRIVATE_NAMES[0] not in json.dumps(public_settings)


def test_unset_metadata_is_omitted(release):
    first_release = release.with_name("1.0.0")
    citation = yaml.safe_load((first_release / "CITATION.cff").read_bytes())
    assert citation["authors"] == [{"name": "anonymous"}]
    for fields in (
        citation,
        read_card_front_matter(first_release),
        json.loads((first_release / "croissant.json").read_bytes()),
    ):
        assert not {"license", "creator", "citeAs", "pretty_name", "url", "doi"} & set(fields)


@pytest.mark.parametrize(
    "setting", [{"license": "free for all"}, {"doi": "1234"}, {"store": "/mnt/x"}, {"title": " "}]
)
def test_invalid_release_setting_is_usage_error(campaign, setting):
    campaign.configure(release=setting)
    result = campaign.run("build")
    assert (result.exit_code, f"release.{next(iter(setting))}" in result.stderr) == (2, True)


def test_manifest_records_inputs_and_settings(release, data):
    manifest = open_release(release).manifest
    catalog = (data / "charades/Charades_v1_test.csv").read_bytes()
    assert manifest.inputs["catalog"].sha256 == hashlib.sha256(catalog).hexdigest()
    assert manifest.inputs["submissions"].model_dump() == {"files": 2, "sha256": None}
    assert manifest.settings["gate"]["max_lost_percent"] == 12.5
    assert manifest.settings["reading"]["clock_times"] == "h:mm:ss"
    assert manifest.settings["videos"]["folder"] == "(withheld)"


def test_input_hash_is_omitted_if_it_could_confirm_unpublished_text(campaign):
    def publish_and_get_hashes(*rows, **submit_options):
        path = campaign.submit("ann/V1.csv", *rows, **submit_options)
        assert "Published" in campaign.run("build").stdout
        inputs = open_release(campaign.root).manifest.inputs
        assert inputs["catalog"].sha256 is None
        return inputs["submissions"].sha256, hashlib.sha256(path.read_bytes()).hexdigest()

    label = {"segment": [0, 4], "label": "wave"}
    catalog = campaign.root / "catalog.json"
    catalog.write_text(json.dumps({"V1": {"duration": 9, "annotations": [label]}}))
    campaign.configure(
        catalog=catalog.name, gate={"max_quarantined_percent": 50, "max_lost_percent": 100}
    )
    recorded_hash, actual_hash = publish_and_get_hashes("0,1,d1,wave,")
    assert recorded_hash == actual_hash
    assert publish_and_get_hashes("0,2,d1,wave,,Zoe", header=(*HEADER, "checked by"))[0] is None
    assert publish_and_get_hashes("0,3,d1,wave,", "2,1,d1,greet,Zoe")[0] is None
    campaign.add_quarantine_rule("Zoe", "No names.", column="object")
    assert publish_and_get_hashes("0,4,d1,wave,")[0] is None


def test_release_contains_no_names_paths_or_charades_text(two_release_campaign, data):
    texts = []
    for path in two_release_campaign.root.glob("releases/*/*"):
        texts.append(path.read_bytes().decode(errors="ignore"))
        if path.suffix == ".parquet":
            table = pq.read_table(path)
            texts += [str(value) for column in table for value in column.unique().to_pylist()]
    release_text = "\n".join(texts).lower()
    assert "立ち止まる" in release_text

    private_strings = [
        *PRIVATE_NAMES,
        json.dumps(PRIVATE_NAMES[1])[1:-1],
        str(data),
        str(two_release_campaign.root.parent),
    ]
    private_strings += [
        "secret-project",
        "private-footage",
        "monday",
        "annotation_data",
        ".csv",
        ".xlsx",
    ]
    for name in PRIVATE_NAMES:
        private_strings += [
            hashlib.new(algorithm, name.encode()).hexdigest()[:10]
            for algorithm in ("md5", "sha256")
        ]
    with (data / "charades/Charades_v1_test.csv").open(encoding="utf-8") as file:
        for video in csv.DictReader(file):
            sentences = re.split(r"[;.]", f"{video['script']};{video['descriptions']}")
            private_strings += [sentence.strip() for sentence in sentences if len(sentence) > 20]
    prose = "\n".join(line for line in release_text.splitlines() if " " in line)
    assert [
        text for text in private_strings if text.lower() in (prose if " " in text else release_text)
    ] == []


def test_pseudonyms_are_stable_after_new_annotator_and_deleted_build(campaign):
    campaign.submit("mia/V1.csv", *SAMPLE_ROWS)
    publish_rows(campaign, "1,2,d1,nod,", name="zoe/V2.csv")
    old_provenance = set(campaign.read_release_table("provenance"))
    shutil.rmtree(campaign.root / "build")
    publish_rows(campaign, *(f"{t},{t},d1,blink," for t in range(9)), name="abe/V3.csv")
    new_provenance = set(campaign.read_release_table("provenance"))
    assert old_provenance < new_provenance
    assert {annotator for _, annotator, *_ in new_provenance - old_provenance} == {"a3"}


@pytest.mark.parametrize(
    "registry_json", [None, '{"annotators": {"mia": "a1"}}', '{"annotators": {"zoe": "Zoe"}}']
)
def test_missing_or_invalid_pseudonym_registry_blocks_build(campaign, registry_json):
    campaign.submit("mia/V1.csv", *SAMPLE_ROWS)
    publish_rows(campaign, "1,2,d1,nod,", name="zoe/V2.csv")
    old_provenance, path = (
        set(campaign.read_release_table("provenance")),
        campaign.root / "pseudonyms.json",
    )
    path.write_text(registry_json) if registry_json else path.unlink()
    campaign.submit("abe/V3.csv", *(f"{t},{t},d1,blink," for t in range(9)))
    for result in (campaign.run("build"), campaign.run("build")):
        assert result.exit_code == 2
        assert "pseudonyms.json is" in result.stderr
    assert campaign.list_versions() == ["1.0.0"]
    path.write_text('{"annotators": {"mia": "a1", "zoe": "a2"}}', "utf-8-sig")
    assert campaign.run("build").exit_code == 0
    assert old_provenance < set(campaign.read_release_table("provenance"))


def test_output_is_independent_of_directory_time_zone_locale_and_workers(built_paper, paper):
    environment = {"TZ": "Pacific/Kiritimati", "LC_ALL": "C", "PYTHONUTF8": "0"}
    environment |= {"PYTHONIOENCODING": "utf-8", "PYTHONHASHSEED": "7", "OMP_NUM_THREADS": "1"}
    command = [sys.executable, "-m", "scenefold", "build", paper.root, "--workers", "1"]
    subprocess.run(command, env=os.environ | environment, check=True, capture_output=True)
    assert paper.read_release_bytes() == built_paper.read_release_bytes()
    assert (
        open_release(paper.root).manifest.inputs == open_release(built_paper.root).manifest.inputs
    )
