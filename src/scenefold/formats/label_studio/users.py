"""Credit the annotations in a pulled file to annotators, by the account that made them."""

from collections.abc import Iterable, Iterator, Mapping

from scenefold.core.text import normalize_text
from scenefold.formats.label_studio.tasks import TaskAnnotation
from scenefold.formats.regions import format_truncated_list
from scenefold.formats.sheet import ToolUser

SHARED_ACCOUNT = "*"
"""The annotator of an account whose work counts as that of each task's assignee."""


def get_configured_name(aliases: Iterable[str], configured_names: Mapping[str, str]) -> str:
    """Return the name that `reading.tools.annotators` gives a user with `aliases`, or ""."""
    names = (normalize_text(configured_names.get(alias, "")) for alias in sorted(aliases))
    return next(filter(None, names), "")


def resolve_annotator(user: ToolUser, configured_names: Mapping[str, str]) -> str:
    """Return the annotator of `user` in a pulled file, or "" if the account is nobody's."""
    name = get_configured_name(user.aliases, configured_names) or user.annotator or ""
    return user.assignee if name == SHARED_ACCOUNT else name


def check_editor(annotation: TaskAnnotation, configured_names: Mapping[str, str]) -> str | None:
    """Return a quarantine reason if someone other than its author last edited `annotation`."""
    author, editor = annotation.user, annotation.editor
    if not (author and editor) or (
        resolve_annotator(editor, configured_names) == resolve_annotator(author, configured_names)
    ):
        return None
    return (
        f"Label Studio's {editor.aliases[-1]} edited this annotation by {author.aliases[-1]}. "
        "Its author must correct it and press Update, or the lab must accept that account's edits "
        f"under [reading.tools]: {_format_shared_setting(editor.aliases[-1])}"
    )


def iter_account_warnings(
    annotations: Iterable[TaskAnnotation], configured_names: Mapping[str, str]
) -> Iterator[str]:
    """Yield warnings for pulled `annotations` that the assignee's own account did not make."""
    users = [entry.user for entry in annotations if entry.user and entry.user.annotator is not None]
    if shared_emails := {
        user.aliases[-1]
        for user in users
        if user.annotator == SHARED_ACCOUNT
        and not get_configured_name(user.aliases, configured_names)
    }:
        yield (
            f"{min(shared_emails)} is Label Studio's only account, so its annotations count as "
            "those of each project's annotator. Give each annotator an account, or confirm that it "
            f"is shared under [reading.tools]: {_format_shared_setting(min(shared_emails))}"
        )
    if other_names := [
        name
        for user in users
        if (name := resolve_annotator(user, configured_names)) not in ("", user.assignee)
    ]:
        yield (
            f"Annotations in this project were made by {format_truncated_list(other_names)}, and "
            "count as theirs. The project's annotator must still annotate those videos."
        )


def _format_shared_setting(email: str) -> str:
    return f'annotators = {{ "{email}" = "{SHARED_ACCOUNT}" }}'
