"""Convert the exceptions of a request to JSON responses with messages that the page can show."""

from collections.abc import Mapping
from typing import Any

from fastapi import Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from pydantic import ValidationError

from scenefold.core.errors import DataError, DecisionsChangedError, ScenefoldError
from scenefold.review.models import DecisionConflict, ErrorResponse

HANDLED_EXCEPTIONS = (ScenefoldError, OSError, ValidationError, RequestValidationError)

_REMEDY_BY_FIELD = {
    "by": "Enter your name in the “Reviewer” field at the top of the page.",
    "subject": "The subject must be a person id (d1, d2, …).",
    "predicate": "Enter a predicate.",
    "people": "Enter person ids (d1, d2, …).",
    "to_video": "Enter a video id.",
    "rows": "The decision applies to no rows.",
    "spans": "Enter a start and an end time within the video.",
    "text": "Enter the text to redact.",
    "word": "Enter a term.",
    "target": "Enter the target term.",
}


class StaleViewError(DataError):
    """The request is based on data that has changed since the page loaded it."""


class DecisionConflictError(StaleViewError):
    """The request conflicts with a logged decision, which `conflict` identifies."""

    def __init__(self, message: str, conflict: DecisionConflict) -> None:
        super().__init__(message)
        self.conflict = conflict


def build_error_response(request: Request, error: Exception) -> Response:
    """Return `error` as JSON: status 422 for invalid input, 500 for an OSError, otherwise 409."""
    if isinstance(error, ValidationError | RequestValidationError):
        messages = dict.fromkeys(map(_format_validation_error, error.errors()))
        return JSONResponse(ErrorResponse(detail=" ".join(list(messages)[:2])).model_dump(), 422)
    is_stale_view = isinstance(error, StaleViewError | DecisionsChangedError)
    conflict = error.conflict if isinstance(error, DecisionConflictError) else None
    body = ErrorResponse(detail=str(error), is_stale_view=is_stale_view, conflict=conflict)
    return JSONResponse(body.model_dump(), 500 if isinstance(error, OSError) else 409)


def _format_validation_error(error: Mapping[str, Any]) -> str:
    """Return a user-facing sentence for one entry of a pydantic error's `errors()`."""
    field = next((part for part in reversed(error["loc"]) if isinstance(part, str)), "")
    message = str(error["msg"])
    if error["type"] == "string_too_long":
        return "The text is too long."
    # A validator of a span or of a whole decision gives a complete message. A validator of a text
    # value is shared between fields, so its message cannot name the field.
    if error["type"] == "decision" and not isinstance(error["input"], str):
        return f"{message[0].upper()}{message[1:]}."
    return _REMEDY_BY_FIELD.get(field, f"The request field “{field}” is invalid: {message}.")
