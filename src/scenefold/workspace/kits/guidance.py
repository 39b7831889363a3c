"""Load the campaign-specific content of a kit: custom instructions and suggested terms."""

from collections import Counter

from scenefold.core.errors import UsageError
from scenefold.core.text import parse_person_id
from scenefold.core.triplets import ROLES, Role
from scenefold.stages.decisions.decision import get_active_decisions
from scenefold.stages.decisions.redaction import RedactionMatcher
from scenefold.stages.vocabulary.vocabulary import Vocabulary
from scenefold.workspace import Workspace
from scenefold.workspace.decision_log import read_log

MAX_INSTRUCTIONS_LENGTH = 30_000
"""In characters; slightly below the limit of a workbook cell."""


def load_custom_instructions(workspace: Workspace) -> list[str]:
    """Return the non-blank lines of the `kits.instructions` file; empty if that is unset.

    Raises `UsageError` if the file is unreadable, not UTF-8 or too long.
    """
    if workspace.settings.kits.instructions is None:
        return []
    path = workspace.resolve_path(workspace.settings.kits.instructions)
    try:
        with path.open(encoding="utf-8-sig") as file:
            text = file.read(MAX_INSTRUCTIONS_LENGTH + 1)
    except OSError as error:
        raise UsageError(
            f"The instructions file {path} cannot be read ({error.strerror}). "
            "Set `instructions` under [kits] to the path of a text file."
        ) from error
    except UnicodeDecodeError as error:
        raise UsageError(f"{path} is not UTF-8 text. Save it as plain text in UTF-8.") from error
    if len(text) > MAX_INSTRUCTIONS_LENGTH:
        raise UsageError(f"{path} has over {MAX_INSTRUCTIONS_LENGTH:,} characters. Shorten it.")
    return [line.rstrip() for line in text.splitlines() if line.strip()]


def load_suggested_terms(workspace: Workspace) -> dict[Role, list[str]]:
    """Return, by role, the sorted terms that vocabulary decisions made canonical or related.

    Person ids and redacted terms are excluded. Beyond `kits.suggestions` terms, only the most
    frequently mentioned are returned.
    """
    mention_counts: dict[Role, Counter[str]] = {role: Counter() for role in ROLES}
    active_decisions = get_active_decisions(read_log(workspace.decisions))
    matcher = RedactionMatcher(active_decisions)
    for entry in Vocabulary.from_decisions(active_decisions).to_table().to_pylist():
        if entry["relation"] == "different":
            continue
        terms = [entry["target"]]
        if entry["relation"] == "kind":  # Unlike with `same`, labels still use both terms.
            terms.append(entry["word"])
        mention_counts[entry["role"]].update(
            term for term in terms if not (parse_person_id(term) or matcher.search(term))
        )
    limit = workspace.settings.kits.suggestions
    return {
        role: sorted((term for term, _ in counts.most_common(limit)), key=str.casefold)
        for role, counts in mention_counts.items()
    }
