"""Test that the guides run as written, and that links to and within the docs resolve."""

import json
import re
import shlex
import subprocess
import sys
from itertools import pairwise
from pathlib import Path
from urllib.parse import urlsplit

import pytest
from markdown_it import MarkdownIt

from campaigns import REPOSITORY, run_cli
from scenefold.cli import COMMANDS_BY_TASK

DOCS, README = REPOSITORY / "docs", REPOSITORY / "README.md"
PAGES = [*sorted(REPOSITORY.glob("*.md")), *sorted(DOCS.glob("*.md"))]
COMMAND_PATTERN = re.compile(r"^.*<<'END'\n(?:.*\n)*?END$|^.+$", re.MULTILINE)


def parse_markdown(page):
    return MarkdownIt().enable("table").parse(page.read_text("utf-8"))


def get_code_blocks(page, language):
    return [token.content for token in parse_markdown(page) if token.info == language]


def get_links(page):
    inline_tokens = (child for token in parse_markdown(page) for child in token.children or [])
    return filter(None, (child.attrGet("href") or child.attrGet("src") for child in inline_tokens))


def get_anchors(page):
    """Return the anchors that GitHub generates from the headings of `page`."""
    headings = [
        title.content
        for opening, title in pairwise(parse_markdown(page))
        if opening.type == "heading_open"
    ]
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def is_valid_link(link, page):
    """Return whether `link` on `page` is external, or points to an existing file and anchor."""
    url = urlsplit(link)
    if url.scheme:
        return True
    target = page.parent / url.path if url.path else page
    return target.exists() and (not url.fragment or url.fragment in get_anchors(target))


def run_shell_command(command):
    """Run `command` and return its output. scenefold runs in-process, to avoid its startup time."""
    if not command.startswith("scenefold "):
        command = re.sub(r"^python\b", lambda _: shlex.quote(sys.executable), command)
        return subprocess.check_output(command, shell=True, text=True)
    command, _, output_file = command.partition(" > ")
    result = run_cli(*shlex.split(command)[1:])
    assert result.exit_code == 0, result.output
    if output_file:
        Path(output_file).write_text(result.stdout, "utf-8")
    return result.output


def run_page_commands(page):
    """Run the shell commands of `page`, and check that each prints its trailing comment."""
    for line in COMMAND_PATTERN.findall("".join(get_code_blocks(page, "sh"))):
        command, _, expected = line.partition("  # ")
        assert expected in run_shell_command(command), command


@pytest.mark.usefixtures("demo_without_videos")
def test_campaign_guide_output_matches_comments(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    run_page_commands(DOCS / "campaign.md")
    status = json.loads(run_cli("status", "campaign", "--json").stdout)
    assert {
        row["annotator"]: row["diagnoses"] for row in status["annotators"] if row["diagnoses"]
    } == {
        "annotator-d": ["partial_work"],
        "annotator-e": ["misses_actions"],
    }


@pytest.mark.usefixtures("demo_without_videos")
def test_formula_guide_output_is_as_printed(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    transcript = "".join(get_code_blocks(DOCS / "formulas.md", "console"))
    examples = re.findall(r"(?m)^\$ (scenefold .*)\n((?:(?!\$ ).*\n)*)", transcript)
    assert any(expected for _, expected in examples)
    for command, expected in examples:
        assert run_shell_command(command).startswith(expected), command


def test_tutorial_output_matches_comments_and_python_example_runs(program, tmp_path, monkeypatch):
    program("ffprobe")
    monkeypatch.chdir(tmp_path)
    run_page_commands(DOCS / "tutorial.md")
    assert "Sample household actions" in Path("campaign/releases/2.0.0/README.md").read_text(
        "utf-8"
    )

    (example,) = get_code_blocks(DOCS / "python.md", "python")
    exec(example, {})


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_and_anchor_resolves(page):
    assert [link for link in get_links(page) if not is_valid_link(link, page)] == []


def test_doc_paths_referenced_in_source_exist():
    files = [
        file
        for directory in ("src", "expectations", "schemas", "dags", "plugins")
        for file in (REPOSITORY / directory).rglob("*")
        if file.suffix in {".py", ".json", ".toml", ".md", ".html", ".js"}
    ]
    text = "\n".join(file.read_text("utf-8") for file in files)
    doc_paths = set(re.findall(r"\bdocs/[\w-]+\.md(?:#[\w-]+)?", text))
    assert doc_paths
    assert [link for link in doc_paths if not is_valid_link(link, README)] == []


def test_readme_links_to_every_page():
    assert {f"docs/{page.name}" for page in DOCS.glob("*.md")} <= set(get_links(README))


def test_readme_and_help_list_every_command_by_task():
    expected = [
        name
        for task, commands in COMMANDS_BY_TASK.items()
        for name in (task, *(command.name for command in commands))
    ]
    table = README.read_text("utf-8").partition("| Task | Command |")[2].partition("\n\n")[0]
    cells = " ".join(re.findall(r"^\|.*?\|.*?\|", table, re.MULTILINE))
    assert re.findall(r"(?<=\*\*)\w[\w ]+|(?<= `)\w+", cells) == expected

    listing = run_cli("--help").stdout.partition("Show this message and exit.")[2].split("Exit")[0]
    assert re.findall(r"(?m)^[\w ]+(?=:$)|(?<=^  )[a-z]+", listing) == expected
    assert "..." not in listing


def test_training_guide_output_matches_comments(program, torch_python, tmp_path, monkeypatch):
    program("ffmpeg")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HF_HOME", str(tmp_path / "cache"))
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    run_page_commands(DOCS / "training.md")
    (example,) = get_code_blocks(DOCS / "training.md", "python")
    output = subprocess.check_output([torch_python, "-c", example], text=True)
    assert output.splitlines() == re.findall(r"^print.*  # (.*)", example, re.MULTILINE)
