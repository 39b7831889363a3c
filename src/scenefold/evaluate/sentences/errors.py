"""Define the reasons for which a reading of a sentence has no verdict."""

from collections.abc import Callable


class ReadingError(Exception):
    """A reading cannot be judged. The message is the reason that the user sees."""


class UnsupportedSyntaxError(ReadingError):
    """A reading uses `construction`, which is outside the fragment."""

    def __init__(self, construction: str) -> None:
        super().__init__(f"The grammar does not cover {construction}.")


class UnknownTermError(ReadingError):
    """A reading has a word that the release lacks. Few are shown, so the message is lazy."""

    def __init__(self, build_message: Callable[[], str]) -> None:
        self._build_message = build_message

    def __str__(self) -> str:
        return self._build_message()
