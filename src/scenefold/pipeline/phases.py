"""The phases of a build, in order. Airflow imports this module whenever it parses a DAG."""

from enum import Enum, auto


class Partitioning(Enum):
    """How a phase divides its work into partitions, which can run in parallel."""

    FILE_BATCH = auto()
    VIDEO_BATCH = auto()
    SHARD = auto()
    TABLE_GROUP = auto()


class Phase(Enum):
    """A group of steps that run sequentially, once or for each partition. One Airflow task."""

    RANK = "Reading the catalog", None
    INGEST = "Reading submissions", Partitioning.FILE_BATCH
    SELECT = "Selecting videos", None
    PROBE = "Measuring videos", Partitioning.VIDEO_BATCH
    SPLIT = "Splitting into shards", None
    VALIDATE = "Validating rows", Partitioning.SHARD
    WORDS = "Building the vocabulary", None
    MERGE = "Merging", Partitioning.SHARD
    COLLECT = "Aggregating shards", None
    WRITE = "Writing tables", Partitioning.TABLE_GROUP
    STAGE = "Staging the release", None
    PUBLISH = "Publishing", None
    REPORT = "Reporting", None

    def __init__(self, description: str, partitioning: Partitioning | None) -> None:
        self.description, self.partitioning = description, partitioning

    @property
    def task_id(self) -> str:
        return self.name.lower()


def list_phases_through(last_phase: Phase) -> list[Phase]:
    """Return the phases from the first one up to and including `last_phase`."""
    phases = list(Phase)
    return phases[: phases.index(last_phase) + 1]
