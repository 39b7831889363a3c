"""Decide which annotator each user of an annotation tool is, from all files of their directory.

A user is named after a kit that is theirs, or else after their account. The exception is the
directory's owner, who is named after the directory. No name depends on a single file. A pulled
file states each user's annotator, so nothing is inferred for it.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from math import inf

from scenefold.core.settings.reading import format_settings_section
from scenefold.formats.label_studio.users import (
    SHARED_ACCOUNT,
    get_configured_name,
    resolve_annotator,
)
from scenefold.formats.sheet import Sheet
from scenefold.stages.ingest.annotator_columns import format_unmapped_name
from scenefold.stages.ingest.files import ParsedFile

_OWNER_VIDEO_RATIO = 2
"""A user with this many times the videos of all other users together owns the directory."""


@dataclass(eq=False)
class _User:
    """One user's work in one directory."""

    aliases: set[str] = field(default_factory=set)
    """Their id and email. An export has either, and a storage file has both."""
    first_annotation_id: float = inf
    videos_by_assignee: dict[str, set[str | None]] = field(default_factory=dict)
    """The videos that they annotated, by kit. Tasks that are not from a kit have the key ""."""

    @property
    def video_count(self) -> int:
        return len(set().union(*self.videos_by_assignee.values()))

    @property
    def account_names(self) -> list[str]:
        """The email, if known, and then the id as `user 3`."""
        aliases = sorted(self.aliases, key=lambda alias: (alias.isdigit(), alias))
        return [f"user {alias}" if alias.isdigit() else alias for alias in aliases]


def assign_annotators(
    files: Sequence[ParsedFile], configured_names: Mapping[str, str], known_names: Collection[str]
) -> list[ParsedFile]:
    """Return `files` with `annotator` set on each sheet that has a `user`.

    `files` must include all such files of a directory. `configured_names` maps a user's id or email
    to a name. `known_names` are the annotators that have a pseudonym; they keep their names. The
    rows of a user who worked on another annotator's tasks are quarantined until it is configured.
    """
    sheets_by_directory = defaultdict[str | None, list[Sheet]](list)
    for file in files:
        sheets_by_directory[file.annotator] += [sheet for sheet in file.sheets if sheet.user]
    identities: dict[tuple[str | None, str], tuple[_User, str | None]] = {}
    for directory, sheets in sheets_by_directory.items():
        users = _group_users(sheets)
        names = _infer_names(users, directory, known_names)
        for user in users:
            name = get_configured_name(user.aliases, configured_names) or names.get(user, "")
            for alias in user.aliases:
                identities[directory, alias] = user, directory if name == SHARED_ACCOUNT else name

    def assign_sheet(sheet: Sheet, directory: str | None) -> Sheet:
        if not sheet.user:
            return sheet
        (user, name), reason = identities[directory, sheet.user.aliases[0]], None
        if is_pulled := sheet.user.annotator is not None:
            name = resolve_annotator(sheet.user, configured_names)
        if name == "":
            name, reason = _format_unmapped_name(user, directory), _format_reason(user, is_pulled)
        reasons = dict.fromkeys(sheet.row_numbers, reason) if reason else sheet.quarantine_reasons
        return replace(sheet, annotator=name, quarantine_reasons=reasons)

    return [
        file._replace(sheets=[assign_sheet(sheet, file.annotator) for sheet in file.sheets])
        if sheets_by_directory[file.annotator]
        else file
        for file in files
    ]


def _group_users(sheets: Iterable[Sheet]) -> list[_User]:
    """Return the distinct users of `sheets`, in the order of their first annotations."""
    users: dict[str, _User] = {}
    authored_sheets = [(sheet.user, sheet.name) for sheet in sheets if sheet.user]
    # A record with both the id and the email comes first, because it links the two.
    for author, video in sorted(authored_sheets, key=lambda entry: -len(entry[0].aliases)):
        user = next(filter(None, map(users.get, author.aliases)), None) or _User()
        users |= dict.fromkeys(author.aliases, user)
        user.aliases.update(author.aliases)
        user.first_annotation_id = min(user.first_annotation_id, author.annotation_id or inf)
        user.videos_by_assignee.setdefault(author.assignee, set()).add(video)
    return sorted(
        set(users.values()), key=lambda user: (user.first_annotation_id, user.account_names)
    )


def _infer_names(
    users: list[_User], directory: str | None, known_names: Collection[str]
) -> dict[_User, str | None]:
    """Return the names of `users`, omitting those who only worked on another annotator's tasks."""
    if len(users) <= 1:
        return dict.fromkeys(users, directory)
    # A user who was quarantined stays so, however many videos they annotate later.
    users = [user for user in users if _format_unmapped_name(user, directory) not in known_names]
    if not users:
        return {}
    established_names: dict[_User, str | None] = {
        user: name for user in users for name in user.account_names[::-1] if name in known_names
    }
    # A kit belongs to the user who annotated most of its videos.
    kit_owners = {
        assignee: max(users, key=lambda user: len(user.videos_by_assignee.get(assignee, ())))
        for assignee in {name for user in users for name in user.videos_by_assignee if name}
    }
    if kit_owners:
        names: dict[_User, str | None] = {}
        for user in users:
            kits = [assignee for assignee, owner in kit_owners.items() if owner is user]
            if len(kits) == 1 or directory in kits:
                is_only_kit = len(kit_owners) == 1 and directory in known_names
                names[user] = directory if is_only_kit or directory in kits else kits[0]
            elif kits or "" in user.videos_by_assignee:
                names[user] = user.account_names[0]
        return names | established_names

    main_user = max(users, key=lambda user: user.video_count)
    other_video_count = sum(user.video_count for user in users if user is not main_user)
    if (
        main_user not in established_names
        and main_user.video_count >= _OWNER_VIDEO_RATIO * other_video_count
    ):
        return {main_user: directory} | established_names
    # The project is shared. If the directory is already an annotator, that is its first user.
    names = {user: user.account_names[0] for user in users}
    return names | ({users[0]: directory} if directory in known_names else {}) | established_names


def _format_unmapped_name(user: _User, directory: str | None) -> str:
    return format_unmapped_name(user.account_names[-1], directory)


def _format_reason(user: _User, is_pulled: bool) -> str:
    """Return the quarantine reason for the rows of an unmapped `user`."""
    key = user.account_names[0].removeprefix("user ")
    setting = format_settings_section("reading.tools", {"annotators": {key: ""}})
    cause = (
        "made this annotation, and is not named after an annotator. Delete it in Label Studio and "
        "run `scenefold pull --delete`"
        if is_pulled
        else "made this annotation among another annotator's tasks. Delete it in Label Studio"
    )
    return (
        f"Label Studio's {user.account_names[0]} {cause}, or have the lab fill in that user's name "
        "under " + setting.replace("\n", ": ")
    )
