"""Imported by a worker at startup, so that its forked tasks inherit the loaded modules."""

import logging

from scenefold.orchestration import approval, runs, tasks, transfers  # noqa: F401
from scenefold.pipeline import executor  # noqa: F401
from scenefold.pipeline.plan import compute_code_hash
from scenefold.stages.validate import engine

logging.getLogger("great_expectations").setLevel(logging.WARNING)

compute_code_hash()  # Cache the hash of the loaded code, in case another version is installed.
engine.get_batch_definition()
