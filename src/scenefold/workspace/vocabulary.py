"""Computes a workspace's vocabulary proposals, and imports word lists as decisions."""

from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import pyarrow as pa
import pyarrow.parquet as pq
from pydantic import ValidationError

from scenefold.core.errors import DataError, UsageError
from scenefold.core.schemas import get_schema
from scenefold.formats.limits import FILE_TOO_LARGE_MESSAGE, MAX_FILE_BYTES
from scenefold.formats.word_list import COLUMNS, read_word_list
from scenefold.stages.decisions.decision import CampaignDecision, get_active_decisions
from scenefold.stages.validate.validator import Validator
from scenefold.stages.vocabulary.builder import apply_vocabulary_decisions, build_vocabulary
from scenefold.stages.vocabulary.contradictions import Contradiction, find_contradiction
from scenefold.stages.vocabulary.cooccurrence import CooccurrenceTables
from scenefold.stages.vocabulary.proposals import propose_relations
from scenefold.stages.vocabulary.term_validation import find_invalid_terms
from scenefold.stages.vocabulary.vocabulary import ContradictionError, Vocabulary, VocabularyEntry
from scenefold.workspace import Workspace, decision_log
from scenefold.workspace.embedding_model import load_embedding_model
from scenefold.workspace.expectations import load_custom_rules


class ImportCounts(NamedTuple):
    """The result of importing a word list."""

    recorded_count: int
    existing_count: int
    """The number of rows that were already in the vocabulary."""


def compute_pending_proposals(workspace: Workspace, model_name: str | None = None) -> pa.Table:
    """Return the vocabulary proposals for the last build's rows and the active decisions.

    `model_name` is an optional embedding model. Raises `UsageError` if there is no build yet.
    """
    try:
        with workspace.lock("finish"):
            term_counts, *evidence = (
                pq.ParquetFile(workspace.build / get_schema(name).file_name).read()
                for name in ("spellings", *CooccurrenceTables._fields)
            )
    except (OSError, ValueError) as error:
        raise UsageError(
            f"No build has counted the terms yet. Run `scenefold build {workspace.root}` first."
        ) from error
    active_decisions = get_active_decisions(decision_log.read_log(workspace.decisions))
    vocabulary = build_vocabulary(active_decisions, term_counts)
    return propose_relations(
        CooccurrenceTables(*evidence),
        vocabulary,
        load_embedding_model(model_name) if model_name else None,
    )


def import_word_list(workspace: Workspace, path: Path, by: str) -> ImportCounts:
    """Record the new rows of the word list at `path` as one batch of decisions by reviewer `by`.

    If any row is invalid or contradicts the vocabulary, this raises and records nothing.
    """
    try:
        with path.open("rb") as file:
            content = file.read(MAX_FILE_BYTES + 1)
        if len(content) > MAX_FILE_BYTES:
            raise DataError(FILE_TOO_LARGE_MESSAGE)
        rows = list(read_word_list(content, workspace.settings.reading.encoding))
    except DataError as error:
        raise DataError(f"{path}: {error} Nothing was recorded.") from error

    entries = {
        row_number: VocabularyEntry(*(row[name] for name in COLUMNS)) for row_number, row in rows
    }
    _validate_targets(workspace, path, entries)
    with workspace.lock("decisions"):
        history = decision_log.read_log(workspace.decisions)
        active_decisions = [
            d for d in get_active_decisions(history) if isinstance(d, CampaignDecision)
        ]
        new_entries = _select_new_entries(entries, apply_vocabulary_decisions(active_decisions))
        decision_requests = [
            {"kind": relation, "by": by, "role": role, "word": term, "target": target}
            for role, term, relation, target in new_entries.values()
        ]
        try:
            decisions = decision_log.assign_ids_and_timestamps(decision_requests, history)
        except ValidationError as error:
            cause = decision_log.format_validation_errors(error.errors()[:1])
            raise UsageError(f"Invalid decision ({cause}). Nothing was recorded.") from error
        if contradiction := find_contradiction(active_decisions, decisions):
            row_numbers = dict(zip((d.id for d in decisions), new_entries, strict=True))
            raise DataError(f"{path}, {_describe_contradiction(contradiction, row_numbers)}")
        if decisions:
            decision_log.append_decisions(workspace.decisions, decisions)
    return ImportCounts(len(decisions), len(rows) - len(decisions))


def _select_new_entries(
    entries: dict[int, VocabularyEntry], vocabulary: Vocabulary
) -> dict[int, VocabularyEntry]:
    """Add `entries` to `vocabulary`, and return those that it lacked, even contradictory ones."""
    new_entries = dict(entries)
    for row_number, entry in entries.items():
        with suppress(ContradictionError):
            if not vocabulary.add_entry(entry):
                del new_entries[row_number]
    return new_entries


def _describe_contradiction(contradiction: Contradiction, row_numbers: dict[str, int]) -> str:
    """Return the row, cause and remedy. `row_numbers` maps each new decision's id to its row."""
    decision, reason, earlier = contradiction
    if earlier is None:
        details = f"{reason}. Change or delete the row."
    elif earlier.id in row_numbers:
        details = f"{reason}. Change or delete it or row {row_numbers[earlier.id]}."
    else:
        details = (
            f"{contradiction.describe()} Change or delete the row, or undo that decision in "
            "`scenefold review`."
        )
    return f"row {row_numbers[decision.id]}: {details} Nothing was recorded."


def _validate_targets(
    workspace: Workspace, path: Path, entries: dict[int, VocabularyEntry]
) -> None:
    """Raise `DataError` if the target of a `same` or `kind` entry violates a rule.

    Such a target is published even if no row contains it, so row validation does not cover it.
    """
    targets = {n: (e.role, e.target) for n, e in entries.items() if e.relation != "different"}
    violations = find_invalid_terms(
        set(targets.values()), load_custom_rules(workspace.expectations), Validator()
    )
    for row_number, target in targets.items():
        if target in violations:
            raise DataError(
                f"{path}, row {row_number}: its target violates a rule. {violations[target]} "
                "Change or delete the row. Nothing was recorded."
            )
