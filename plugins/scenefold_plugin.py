"""Registers the plugin with Airflow.

Airflow imports each file here as a top-level module, so the implementation is in the library.
"""

from scenefold.orchestration.plugin import ScenefoldPlugin

__all__ = ["ScenefoldPlugin"]
