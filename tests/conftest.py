"""Fixtures and Hypothesis settings shared by all tests."""

import gc
import sys
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from campaigns import Campaign, find_program, get_data_directory
from scenefold.pipeline import worker_pool
from validation_cache import install_validation_cache

# As in the CLI. Collecting the tests imports libraries that create millions of long-lived objects.
gc.set_threshold(100_000)
# In-process builds share one import of Great Expectations, unless a test passes `--workers`.
worker_pool.MAX_DEFAULT_WORKERS = 1
install_validation_cache()

SLOW_TESTS = tuple(
    f"tests/{prefix}"
    for prefix in (
        "cli/",
        "evaluate/test_entailment.py",
        "evaluate/test_harnesses.py",
        "export/",
        "formats/test_limits.py",
        "formats/test_sheet_formats.py",
        "formats/test_sheets.py::test_arbitrary_text",
        "logic/test_against_nltk_and_e_prover.py",
        "logic/test_vocabulary_and_consensus.py",
        "orchestration/",
        "pipeline/test_approval.py",
        "pipeline/test_cache.py",
        "pipeline/test_publishing_",
        "pipeline/test_sharding.py",
        "pipeline/test_worker_pool.py",
        "release/",
        "report/",
        "review/",
        "stages/test_decisions.py",
        "stages/test_redaction",
    )
)
"""Prefixes of tests that start Airflow or other processes, or run many builds each."""

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.hookimpl(tryfirst=True)  # Before `-m` deselects tests.
def pytest_collection_modifyitems(items):
    """Mark the external and slow tests, and schedule the slowest files first.

    That order lets the xdist workers finish at about the same time.
    """
    for item in items:
        if "program" in item.fixturenames:
            item.add_marker(pytest.mark.external)
        if item.nodeid.startswith(SLOW_TESTS):
            item.add_marker(pytest.mark.slow)
    slow_prefixes = (
        "tests/orchestration/",
        "tests/test_packaging.py",
        "tests/review/",
        "tests/pipeline/",
        "tests/test_docs.py",
        "tests/workspace/",
    )
    items.sort(key=lambda item: not item.nodeid.startswith(slow_prefixes))


@pytest.fixture
def campaign(tmp_path):
    """Return an empty workspace whose catalog has V1, V2, V3 and the unselected video OTHER."""
    return Campaign.create(tmp_path / "campaign")


@pytest.fixture
def demo_without_videos(monkeypatch):
    """Make `scenefold demo` skip its clips, as without ffmpeg. They take most of its time."""
    monkeypatch.setattr("scenefold.demo.has_ffmpeg", lambda: False)


@pytest.fixture(scope="session")
def data():
    """Return the directory of public test data."""
    return get_data_directory()


@pytest.fixture
def paper(tmp_path):
    """Return an unbuilt workspace with the Charades catalog and the paper's labels."""
    return Campaign.create_from_paper(tmp_path / "paper")


@pytest.fixture(scope="session")
def built_paper(tmp_path_factory):
    """Return a built workspace of the paper's data. Tests share it, and must not modify it."""
    campaign = Campaign.create_from_paper(tmp_path_factory.mktemp("built") / "paper")
    assert campaign.run("build").exit_code == 0
    return campaign


@pytest.fixture(scope="session")
def program():
    """Return a function that locates an external program, and skips or fails if it is missing."""
    return find_program


@pytest.fixture(scope="session")
def torch_python(program):
    """Return the interpreter of the environment that `make install-torch` creates."""
    return program(str(Path(sys.prefix, "torch", "bin", "python")))
