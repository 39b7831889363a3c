"""Declare a step's inputs and outputs, and derive the order of steps from the declarations."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from graphlib import TopologicalSorter
from typing import TYPE_CHECKING, Any, get_args, get_type_hints

import pyarrow as pa

from scenefold.pipeline.phases import Phase, list_phases_through
from scenefold.pipeline.tables import OutputFile, Table

if TYPE_CHECKING:
    from scenefold.pipeline.resources import StepContext


@dataclass(frozen=True)
class ShardRows:
    """Selects the rows of `table` that belong to the shard's videos, sorted by `sort_by`."""

    table: Table
    sort_by: tuple[str, ...] = ("video_id",)


@dataclass(frozen=True)
class Resource:
    """An input that is not a table, such as a settings section or the release store."""

    load: Callable[["StepContext"], object]
    get_fingerprint: Callable[["StepContext"], object] | None = None
    """Returns JSON data that changes with the value. Without it, the step is never cached."""


@dataclass(frozen=True)
class Input:
    """A step's parameter, as declared by `Annotated[type, source]`."""

    type: object
    source: Table | tuple[Table, ...] | ShardRows | Resource

    @property
    def tables(self) -> tuple[Table, ...]:
        match self.source:
            case (Table() as table) | ShardRows(table):
                return (table,)
            case Resource():
                return ()
        return self.source


Outputs = Mapping[Any, Any]
"""Maps each `Table` of a step to an Arrow table, and each `OutputFile` to its text."""


@dataclass(frozen=True)
class Step:
    """A function of `inputs`, keyed by parameter name, that returns `outputs`."""

    name: str
    function: Callable[..., Outputs]
    phase: Phase
    inputs: Mapping[str, Input]
    outputs: Sequence[Table | OutputFile]


def step(
    phase: Phase, outputs: Sequence[Table | OutputFile]
) -> Callable[[Callable[..., Outputs]], Step]:
    """Declare the decorated function as a step of `phase` that returns `outputs`.

    Each parameter's annotation names its source. The function receives nothing else, so the
    fingerprints of those sources are a complete cache key. `inputs.py` lists the possible forms.
    """

    def declare_step(function: Callable[..., Outputs]) -> Step:
        annotations = get_type_hints(function, include_extras=True)
        del annotations["return"]
        inputs = {name: Input(*get_args(annotation)) for name, annotation in annotations.items()}
        return Step(function.__name__, function, phase, inputs, outputs)

    return declare_step


class StepGraph:
    """Steps linked by their tables. Raises `ValueError` if no order satisfies the links."""

    def __init__(self, steps: Iterable[Step]) -> None:
        steps_by_name: dict[str, Step] = {}
        self.producers: dict[str, Step] = {}
        for step in steps:
            if steps_by_name.setdefault(step.name, step) is not step:
                raise ValueError(f"Two steps are named {step.name}.")
            for table in (output for output in step.outputs if isinstance(output, Table)):
                if self.producers.setdefault(table, step) is not step:
                    raise ValueError(f"Table {table} has a second producer, {step.name}.")
        sorter = TopologicalSorter[str]()
        for name, step in steps_by_name.items():
            sorter.add(name)
            for parameter in step.inputs.values():
                sorter.add(
                    name, *(self._get_producer(t, step, parameter).name for t in parameter.tables)
                )
        self.sharded_tables = {
            parameter.source.table
            for step in steps_by_name.values()
            for parameter in step.inputs.values()
            if isinstance(parameter.source, ShardRows)
        }
        """The tables of which some step reads only the rows of its shard."""
        self.steps = [steps_by_name[name] for name in sorter.static_order()]

    def get_steps(self, phase: Phase) -> list[Step]:
        """Return the steps of `phase`, each after the producers of its inputs."""
        return [step for step in self.steps if step.phase is phase]

    def _get_producer(self, table: Table, consumer: Step, parameter: Input) -> Step:
        phases = list_phases_through(consumer.phase)
        if consumer.phase.partitioning and parameter != Input(pa.Table, table):
            phases.pop()  # The other partitions of the consumer's phase may still be running.
        producer = self.producers.get(table)
        if producer is None or producer.phase not in phases:
            raise ValueError(f"Step {consumer.name} reads {table}, which no earlier step produces.")
        return producer
