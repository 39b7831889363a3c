"""Test the package as users install it: outside the checkout, with only its dependencies.

One environment serves both kinds of install, because compiling the libraries' bytecode takes most
of the time. It has the lowest supported versions; every other test uses the locked ones.
"""

import ast
import os
import shutil
import sys
import tomllib
from importlib.metadata import packages_distributions

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from airflow_processes import build_environment, build_make_command, run_checked
from campaigns import REPOSITORY, Campaign


def run_isolated(*command, cwd):
    """Run `command` in `cwd` without access to the checkout's source, and return its output."""
    environment = build_environment()
    environment.pop("PYTHONPATH", None)
    return run_checked(list(map(os.fspath, command)), environment, cwd=cwd)


def list_imported_modules(path):
    """Yield the module of each import statement in the Python file `path`."""
    for node in ast.walk(ast.parse(path.read_bytes())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield node.module


@pytest.fixture
def directory(tmp_path, program):
    """Return a directory with an empty `env`, a wheel, a git `repository` and `lowest.txt`."""
    directory, uv = tmp_path, program("uv")
    source = directory / "source"
    for name in ("src", "schemas", "expectations"):
        shutil.copytree(REPOSITORY / name, source / name)
    for name in ("pyproject.toml", "README.md", ".gitignore"):
        shutil.copy(REPOSITORY / name, source)
    git = (program("git"), "-c", "user.name=test", "-c", "user.email=test@example.org")
    for arguments in ("init", "add .", "commit -m.", "clone --bare . ../repository"):
        run_isolated(*git, *arguments.split(), cwd=source)
    run_isolated(uv, "build", "--wheel", "--out-dir", directory, cwd=source)
    # uv applies `lowest-direct` only to requirements passed to it, so compile them first.
    options = ("--resolution", "lowest-direct", "--extra", "airflow", "-o", "../lowest.txt")
    run_isolated(uv, "pip", "compile", "pyproject.toml", *options, cwd=source)
    shutil.rmtree(source)
    run_isolated(uv, "venv", "--python", sys.executable, "env", cwd=directory)
    return directory


def test_every_library_imported_outside_airflow_integration_is_declared():
    project = tomllib.loads((REPOSITORY / "pyproject.toml").read_text("utf-8"))["project"]
    requirements = project["dependencies"] + project["optional-dependencies"]["model"]
    declared = {canonicalize_name(Requirement(text).name) for text in requirements}
    imported = {
        name.partition(".")[0]
        for path in (REPOSITORY / "src/scenefold").rglob("*.py")
        if path.parent.name != "orchestration"
        for name in list_imported_modules(path)
    }
    undeclared = {
        name
        for name, distributions in packages_distributions().items()
        if name in imported and declared.isdisjoint(map(canonicalize_name, distributions))
    }
    assert undeclared - {"scenefold", "pydantic_core"} == set()  # pydantic pins its core.


def test_demo_runs_from_wheel_and_then_on_airflow_from_git_install(directory, program):
    install = (program("uv"), "pip", "install", "--python", "env", "--constraints", "lowest.txt")
    run_isolated(*install, *directory.glob("*.whl"), cwd=directory)
    bin_directory, demo = directory / "env/bin", Campaign(directory / "my demo")
    assert not (bin_directory / "airflow").exists()

    def run_scenefold(*arguments):
        return run_isolated(bin_directory / "scenefold", *arguments, cwd=directory)

    assert "Published 1.0.0" in run_scenefold("demo", demo.root)
    run_scenefold("verify", demo.root)
    run_scenefold("verify", REPOSITORY / "tests/format-1/1.0.0")
    run_scenefold("query", demo.root, "exists s x. walk(s,x)")
    run_scenefold("entailment", demo.root, "--out", "pairs")
    assert "LIV02  true" in run_scenefold(
        "judge", demo.root, "Someone holds a cup.", "--translations", "en-ja"
    )
    assert "not in the language" in run_scenefold("judge", demo.root, "誰かが歩く。")

    requirement = f"scenefold[airflow] @ git+{(directory / 'repository').as_uri()}"
    run_isolated(*install, "--reinstall-package", "scenefold", requirement, cwd=directory)
    demo.configure(release={"title": "Built by Airflow"})
    variables = {"WORKSPACE": demo.root, "AIRFLOW_DIRECTORY": directory, "BIN": bin_directory}
    program("make")
    output = run_isolated(*build_make_command("demo", **variables), cwd=directory)
    assert "Published 1.0.1" in output
    assert len(output.splitlines()) < 40
    assert "Traceback" not in output
