"""The Airflow integration. No other package imports Airflow.

Airflow parses the DAG files and loads the plugin again for every task, so `deployment`, `tasks`,
`callbacks` and `plugin` import the rest of the library lazily, inside their functions.
"""

FAILURE_LOG_PREFIX = "scenefold stopped: "
"""The prefix of each failure reason in a task's log."""

BUILD_DAG_ID = "scenefold_build"
SELECTION_ASSET = "scenefold_selection"
