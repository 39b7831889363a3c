"""Runs Airflow commands in one interpreter: `python -m ….launcher "db migrate" "dags test X"`.

Most of a short command's time is startup, which the commands then share. The scheduler preloads
the pipeline, so that the tasks that its LocalExecutor forks do not each import it.
"""

import shlex
import sys
from importlib import import_module

from scenefold.core.garbage_collection import reduce_garbage_collection


def run_commands(commands: list[str]) -> None:
    """Run each of `commands`, which are `airflow` arguments, and exit at the first failure."""
    reduce_garbage_collection()
    from airflow.__main__ import main

    for arguments in map(shlex.split, commands):
        if arguments[0] == "scheduler":
            import_module("scenefold.orchestration.preload")
        sys.argv = ["airflow", *arguments]
        main()  # type: ignore[no-untyped-call]


if __name__ == "__main__":
    run_commands(sys.argv[1:])
