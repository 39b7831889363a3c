"""Decide which annotator each Label Studio account belongs to, from its email and name."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence

from scenefold.connectors.label_studio.api import Account
from scenefold.core.text import normalize_text
from scenefold.formats.label_studio.users import SHARED_ACCOUNT, resolve_annotator
from scenefold.formats.sheet import ToolUser


def match_accounts(accounts: Sequence[Account], annotators: Collection[str]) -> dict[int, str]:
    """Map the ids of `accounts` to the `annotators` whom they are named after, ignoring case.

    An account is named by its email, the part before the @, its first name and its full name.
    Ambiguous matches are omitted. A server's only account is shared, unless it has a match.
    """
    pairs = [
        (account.id, annotator)
        for account, names in zip(accounts, map(_get_names, accounts), strict=True)
        for annotator in annotators
        if annotator.casefold() in names
    ]
    if len(accounts) == 1 and not pairs:
        return {accounts[0].id: SHARED_ACCOUNT}
    match_counts = Counter(member for pair in pairs for member in pair)
    return dict(pair for pair in pairs if all(match_counts[member] == 1 for member in pair))


def list_credited_emails(
    accounts: Sequence[Account], annotators: Collection[str], configured_names: Mapping[str, str]
) -> dict[str, list[str]]:
    """Map each of `annotators` to the emails of the `accounts` that count as theirs in a build."""
    matches = match_accounts(accounts, annotators)

    def is_credited(account: Account, annotator: str) -> bool:
        aliases = (str(account.id), account.email)
        user = ToolUser(aliases, annotator, annotator=matches.get(account.id, ""))
        return resolve_annotator(user, configured_names) == annotator

    return {
        annotator: [account.email for account in accounts if is_credited(account, annotator)]
        for annotator in annotators
    }


def _get_names(account: Account) -> set[str]:
    full_name = f"{account.first_name} {account.last_name}"
    names = (account.email, account.email.partition("@")[0], account.first_name, full_name)
    return {normalize_text(name).casefold() for name in names}
