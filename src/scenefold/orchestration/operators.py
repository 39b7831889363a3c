"""The operator of every scenefold task: clean failures, the link to Quality, and lineage."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from airflow.providers.standard.operators.python import PythonOperator
from airflow.sdk import BaseOperator, BaseOperatorLink, Context, conf
from airflow.sdk.bases.decorator import DecoratedOperator, task_decorator_factory

from scenefold.core.errors import ScenefoldError
from scenefold.orchestration.callbacks import log_reasons
from scenefold.orchestration.errors import TaskExit
from scenefold.orchestration.lineage import LineageDataset, create_operator_lineage


class QualityLink(BaseOperatorLink):
    """The button on a task's page that opens the plugin's Quality page."""

    name = "Quality"

    def get_link(self, operator: BaseOperator, *, ti_key: Any) -> str:
        return f"{(conf.get('api', 'base_url', fallback='') or '').rstrip('/')}/plugin/dashboard"


class ScenefoldOperator(DecoratedOperator, PythonOperator):
    """Calls a function like `@task`. The function may set `input_datasets`, `output_datasets`."""

    custom_operator_name = "scenefold"
    ui_color = "#f4f4f5"  # PythonOperator's is pink, which suggests a failure.
    operator_extra_links = (QualityLink(),)
    input_datasets: Sequence[LineageDataset] = ()
    output_datasets: Sequence[LineageDataset] = ()

    def __init__(
        self, *, python_callable: Any, op_args: Any, op_kwargs: Any, **options: Any
    ) -> None:
        call = {"python_callable": python_callable, "op_args": op_args, "op_kwargs": op_kwargs}
        super().__init__(kwargs_to_upstream=call, **call, **options)

    def execute(self, context: Context) -> Any:
        """Call the function. Log a `ScenefoldError` as its message, without a traceback."""
        try:
            return super().execute(context)
        except ScenefoldError as error:
            log_reasons(error)
            raise TaskExit(error) from None

    def get_openlineage_facets_on_complete(self, task_instance: Any) -> Any:
        """Return the task's datasets. The OpenLineage provider calls this if it is enabled."""
        return create_operator_lineage(self.input_datasets, self.output_datasets)


scenefold_task: Callable[..., Callable[[Callable[..., Any]], Any]] = partial(
    task_decorator_factory, decorated_operator_class=ScenefoldOperator
)
"""Like Airflow's `task` decorator, for a `ScenefoldOperator`."""
