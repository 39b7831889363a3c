"""Describes a task's inputs and outputs to the OpenLineage provider, which is imported lazily."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple
from urllib.parse import unquote, urlsplit

from airflow.sdk import get_current_context

from scenefold.orchestration.assets import list_assets

if TYPE_CHECKING:
    from scenefold.core.schemas import TableSchema
    from scenefold.pipeline.run import Run
    from scenefold.workspace import Workspace


class LineageDataset(NamedTuple):
    """A dataset that a task read or wrote, with whatever the task knows about it."""

    uri: str
    row_count: int | None = None
    file_count: int | None = None
    schema: "TableSchema | None" = None
    version: str | None = None


def record_lineage(inputs: Sequence[LineageDataset], outputs: Sequence[LineageDataset]) -> None:
    """Set the datasets of the event that the provider sends when the current task completes."""
    task: Any = get_current_context()["task"]
    task.input_datasets, task.output_datasets = inputs, outputs


def record_selection_lineage(
    workspace: "Workspace", catalog_size: int, selected_count: int
) -> None:
    """Record that the current task selected `selected_count` of the catalog's videos."""
    from scenefold.core.schemas import get_schema

    schema = get_schema("selection")
    uri = (workspace.build / schema.file_name).as_uri()
    inputs = [LineageDataset(asset.uri, catalog_size) for asset in list_assets(workspace).catalog]
    record_lineage(inputs, [LineageDataset(uri, selected_count, schema=schema)])


def record_release_lineage(run: "Run") -> None:
    """Record that the current task published the release of `run`.

    A table's dataset is `<releases>/<table>`, so that each release is a new version of it.
    """
    from scenefold.core.schemas import get_schema
    from scenefold.pipeline.tables import Table
    from scenefold.release.storage import LocalDirectory
    from scenefold.release.store import read_manifest

    manifest, assets = (
        read_manifest(LocalDirectory(run.staging_directory)),
        list_assets(run.workspace),
    )
    counts, version, releases_uri = manifest.counts, manifest.version, assets.releases[0].uri
    catalog_size = len(run.read_table(Table.CATALOG))
    inputs = [LineageDataset(asset.uri, catalog_size) for asset in assets.catalog]
    inputs.append(
        LineageDataset(assets.submissions[0].uri, counts.submitted - counts.added, counts.files)
    )
    tables = [
        LineageDataset(f"{releases_uri}/{name}", entry.rows, None, get_schema(name), version)
        for name, entry in manifest.tables.items()
    ]
    record_lineage(inputs, [LineageDataset(releases_uri, version=version), *tables])


def create_operator_lineage(
    inputs: Sequence[LineageDataset], outputs: Sequence[LineageDataset]
) -> Any:
    """Return the provider's `OperatorLineage` for `inputs` and `outputs`."""
    from airflow.providers.openlineage.extractors import OperatorLineage
    from openlineage.client.event_v2 import InputDataset, OutputDataset
    from openlineage.client.facet_v2 import input_statistics_input_dataset as input_statistics
    from openlineage.client.facet_v2 import output_statistics_output_dataset as output_statistics

    def create_statistics(dataset: LineageDataset, name: str, facet_class: Any) -> dict[str, Any]:
        if dataset.row_count is None and dataset.file_count is None:
            return {}
        return {name: facet_class(rowCount=dataset.row_count, fileCount=dataset.file_count)}

    input_facet = ("inputStatistics", input_statistics.InputStatisticsInputDatasetFacet)
    output_facet = ("outputStatistics", output_statistics.OutputStatisticsOutputDatasetFacet)
    return OperatorLineage(
        inputs=[
            InputDataset(
                **_describe_dataset(dataset), inputFacets=create_statistics(dataset, *input_facet)
            )
            for dataset in inputs
        ],
        outputs=[
            OutputDataset(
                **_describe_dataset(dataset), outputFacets=create_statistics(dataset, *output_facet)
            )
            for dataset in outputs
        ],
    )


def _describe_dataset(dataset: LineageDataset) -> dict[str, Any]:
    """Return the namespace, name and facets of `dataset`, by OpenLineage's naming convention."""
    from openlineage.client.facet_v2 import dataset_version_dataset, schema_dataset

    facets: dict[str, Any] = {}
    if dataset.schema:
        fields = [
            schema_dataset.SchemaDatasetFacetFields(name, column.type, column.description)
            for name, column in dataset.schema.columns.items()
        ]
        facets["schema"] = schema_dataset.SchemaDatasetFacet(fields)
    if dataset.version:
        facets["version"] = dataset_version_dataset.DatasetVersionDatasetFacet(dataset.version)
    uri = urlsplit(dataset.uri)
    if uri.scheme == "file":
        return {"namespace": "file", "name": unquote(uri.path), "facets": facets}
    name = uri.path.strip("/") or "/"
    return {"namespace": f"{uri.scheme}://{uri.netloc}", "name": name, "facets": facets}
