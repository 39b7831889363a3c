"""The tables and files that steps produce. A table named like a schema is written to Parquet."""

from enum import StrEnum, auto

from scenefold.core.summary import SUMMARY_FILE
from scenefold.report.status import DASHBOARD_FILE, METRICS_FILE


class Table(StrEnum):
    """An Arrow table that one step produces. That step's docstring describes it."""

    # Videos
    CATALOG = auto()
    RANKED_VIDEOS = auto()
    SELECTED_VIDEOS = auto()
    VIDEO_BATCHES = auto()
    PROBE_RESULTS = auto()
    DURATIONS = auto()
    SHARDS = auto()
    # Rows
    RAW_ROWS = auto()
    PARSED_ROWS = auto()
    ROW_TOTALS = auto()
    ANNOTATOR_NAMES = auto()
    LENGTH_OUTLIERS = auto()
    SIMILAR_FILES = auto()
    VERSION_CONFLICTS = auto()
    VALIDATED_ROWS = auto()
    PSEUDONYMS = auto()
    # Decisions
    ACTIVE_DECISIONS = auto()
    VIDEO_DECISIONS = auto()
    SHARED_DECISIONS = auto()
    CROSS_SHARD_ROWS = auto()
    STALE_DECISIONS = auto()
    VIDEO_QUEUE_ITEMS = auto()
    # Vocabulary
    SHARD_TERM_COUNTS = auto()
    FULL_VOCABULARY = auto()
    SHARD_WORDINGS = auto()
    SHARD_HABITS = auto()
    INVALID_TERMS = auto()
    VOCABULARY_QUEUE_ITEMS = auto()
    # References
    REFERENCE_CLASSES = auto()
    REFERENCE_VIDEOS = auto()
    SCORED_ROWS = auto()
    TABLE_RULE_ROWS = auto()
    REFERENCE_PAIRS = auto()
    REFERENCE_EXAMPLES = auto()
    # Comparison with the latest release
    LATEST_RELEASE = auto()
    LOST_ROWS = auto()
    # Counts
    SHARD_COUNTS = auto()
    VIDEO_MATCHES = auto()
    RAW_VIDEO_MATCHES = auto()
    UNSHIFTED_VIDEO_MATCHES = auto()
    PAIR_MATCHES = auto()
    ANNOTATOR_MATCHES = auto()
    ANNOTATION_SIZES = auto()
    PAIR_TRIALS = auto()
    PREDICATE_TRIALS = auto()
    EXAMPLE_CANDIDATES = auto()
    # Findings
    LOG_FINDINGS = auto()
    STALE_FINDINGS = auto()
    REDACTION_FINDINGS = auto()
    TABLE_RULE_FINDINGS = auto()
    FILE_FINDINGS = auto()
    DURATION_FINDINGS = auto()
    SPLIT_FINDINGS = auto()
    VALIDATION_FINDINGS = auto()
    ROW_FINDINGS = auto()
    AUDIT_FINDINGS = auto()
    GATE_FINDINGS = auto()
    # Output
    PARQUET_FILES = auto()
    DASHBOARD_DATA = auto()
    FRAME_TIMES = auto()
    FRAMES = auto()
    # Tables of `build/`, declared in `schemas/`
    AGREEMENT_ANNOTATORS = auto()
    AGREEMENT_CAMPAIGN = auto()
    AGREEMENT_PAIRS = auto()
    AGREEMENT_VIDEOS = auto()
    ANNOTATOR_EXAMPLES = auto()
    ANNOTATOR_QUALITY = auto()
    ASSIGNMENTS = auto()
    COMPLETENESS_CAMPAIGN = auto()
    COMPLETENESS_PREDICATES = auto()
    COMPLETENESS_VIDEOS = auto()
    DECISIONS = auto()
    FILES = auto()
    HABITS = auto()
    LENGTHS = auto()
    NEW_ROWS = auto()
    PARTIAL_ANNOTATIONS = auto()
    QUEUE = auto()
    REFERENCE_COVERAGE = auto()
    REFERENCE_FILES = auto()
    REFERENCE_FINDINGS = auto()
    REFERENCE_ROWS = auto()
    REFERENCE_SCORES = auto()
    ROWS = auto()
    SELECTION = auto()
    SHIFTS = auto()
    SPELLINGS = auto()
    WORD_PAIRS = auto()
    WORDINGS = auto()
    # Tables of a release, declared in `schemas/`
    ENTITIES = auto()
    FACTS = auto()
    LABELS = auto()
    PROVENANCE = auto()
    SCENES = auto()
    VIDEOS = auto()
    VOCABULARY = auto()


FINDING_TABLES = (
    Table.LOG_FINDINGS,
    Table.STALE_FINDINGS,
    Table.REDACTION_FINDINGS,
    Table.TABLE_RULE_FINDINGS,
    Table.FILE_FINDINGS,
    Table.DURATION_FINDINGS,
    Table.SPLIT_FINDINGS,
    Table.ROW_FINDINGS,
    Table.AUDIT_FINDINGS,
)
"""The tables that follow `GATE_FINDINGS` in `findings.parquet`, in this order."""


class OutputFile(StrEnum):
    """A text file of `build/` that a step produces. Such a step is never cached.

    Files do not order steps. At most one step of a phase writes the summary, for later phases.
    """

    SUMMARY = SUMMARY_FILE
    METRICS = METRICS_FILE
    DASHBOARD = DASHBOARD_FILE
