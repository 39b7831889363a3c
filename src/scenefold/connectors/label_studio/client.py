"""Send authenticated requests to a Label Studio server, and retry those that are safe to repeat."""

import os
import re
from collections.abc import Collection
from typing import Any, TypeVar

import httpx2
from pydantic import BaseModel, Field, TypeAdapter, ValidationError
from tenacity import Retrying, retry_if_exception_type, stop_after_attempt, wait_exponential

from scenefold.core.errors import ScenefoldError, UsageError

TOKEN_VARIABLE = "LABEL_STUDIO_API_KEY"
RETRYING = Retrying(stop=stop_after_attempt(5), wait=wait_exponential(0.5), reraise=True)
"""Five attempts, after delays of 0.5, 1, 2 and 4 seconds."""

_TIMEOUT = httpx2.Timeout(120, connect=10)
_TRANSIENT_STATUSES = (408, 429, 500, 502, 503, 504)
_REFRESH_PATH = "api/token/refresh/"
_LOOPBACK_PREFIXES = ("http://127.", "http://localhost", "http://[::1]")
_TOKEN_PATTERN = re.compile(r"[\w.-]+", re.ASCII)
_TOKEN_REMEDY = (
    f"Set {TOKEN_VARIABLE} to a personal access token from Account & Settings in Label Studio."
)

_Model = TypeVar("_Model")


class LabelStudioError(ScenefoldError):
    """Label Studio is unavailable, or rejected a request. The message contains no token."""


class UnconfirmedRequestError(LabelStudioError):
    """A POST failed, but may have taken effect. Read the server's state before repeating it."""


class _TransientError(Exception):
    """A request failed for a reason that may not persist."""


class LabelStudioClient:
    """A session with the server at `url`. `token` defaults to `LABEL_STUDIO_API_KEY`."""

    def __init__(self, url: str, token: str | None = None) -> None:
        self.url = url.rstrip("/")
        self._token = (token or os.environ.get(TOKEN_VARIABLE, "")).strip()
        if not _TOKEN_PATTERN.fullmatch(self._token):
            reason = "is malformed" if self._token else "is missing"
            raise UsageError(f"The token for {self.url} {reason}. {_TOKEN_REMEDY}")
        self._access_token: str | None = None
        self._http = httpx2.Client(
            base_url=self.url,
            timeout=_TIMEOUT,
            follow_redirects=False,
            # A proxy from the environment must not receive the token of a local server.
            trust_env=not self.url.startswith(_LOOPBACK_PREFIXES),
        )

    def close(self) -> None:
        """Close the open connections."""
        self._http.close()

    def get(self, path: str, model: type[_Model], **params: str | int) -> _Model:
        """Return the response to a GET of `path` with the query `params`, parsed as `model`."""
        return self.parse_response(self.request("GET", path, params=params), model)

    def request(
        self, method: str, path: str, allowed_statuses: Collection[int] = (), **options: Any
    ) -> httpx2.Response:
        """Send a request with httpx2's `options`. Retry transient failures, except those of a POST.

        Raises `LabelStudioError` unless the status is 2xx or one of `allowed_statuses`.
        """
        retrying = RETRYING.copy(retry=retry_if_exception_type(_TransientError))
        send = self._send_authenticated
        try:
            response = (send if method == "POST" else retrying.wraps(send))(method, path, **options)
        except _TransientError as error:
            raise (UnconfirmedRequestError if method == "POST" else LabelStudioError)(
                f"Label Studio at {self.url} is unavailable ({error}). "
                "Check that it is running at that URL, and run the command again."
            ) from None
        if response.status_code not in allowed_statuses:
            self._check_status(response)
        return response

    def parse_response(self, response: httpx2.Response, model: type[_Model]) -> _Model:
        """Parse the JSON of `response` as `model`, or raise `LabelStudioError`."""
        try:
            return TypeAdapter(model).validate_json(response.content)
        except ValidationError:  # Its message quotes the body, which may contain a token.
            raise LabelStudioError(
                f"{self.url} did not answer {response.request.url.path} as Label Studio does. "
                "Set `label_studio` under [[sources]] to the URL of Label Studio's home page."
            ) from None

    def format_rejection(self, response: httpx2.Response) -> str:
        """Return the server's explanation in an error `response`, without any token."""
        try:
            body = response.json()
            text = str(body.get("validation_errors") or body["detail"])
        except (ValueError, KeyError, AttributeError):
            return f"HTTP {response.status_code}"
        return f"HTTP {response.status_code}: {self._redact_tokens(text)[:500]}"

    def _redact_tokens(self, text: str) -> str:
        return text.replace(self._token, "***").replace(self._access_token or self._token, "***")

    def _send_authenticated(self, method: str, path: str, **options: Any) -> httpx2.Response:
        """Send a request, and repeat it with a new access token if that expired."""
        headers = options.pop("headers", {})

        def send_with_header(authorization: str) -> httpx2.Response:
            all_headers = headers | {"Authorization": authorization}
            return self._send(method, path, headers=all_headers, **options)

        if "." not in self._token:  # A legacy token. A personal access token is a JWT.
            return send_with_header(f"Token {self._token}")
        if self._access_token:
            response = send_with_header(f"Bearer {self._access_token}")
            if response.status_code != httpx2.codes.UNAUTHORIZED:
                return response
        refreshed = self._send("POST", _REFRESH_PATH, json={"refresh": self._token})
        self._check_status(refreshed)
        self._access_token = self.parse_response(refreshed, _RefreshedToken).access
        return send_with_header(f"Bearer {self._access_token}")

    def _send(self, method: str, path: str, **options: Any) -> httpx2.Response:
        try:
            response = self._http.request(method, path, **options)
        except httpx2.RequestError as error:
            raise _TransientError(self._redact_tokens(str(error) or type(error).__name__)) from None
        if response.status_code in _TRANSIENT_STATUSES:
            raise _TransientError(self.format_rejection(response))
        return response

    def _check_status(self, response: httpx2.Response) -> None:
        if response.is_success:
            return
        if response.status_code in (httpx2.codes.UNAUTHORIZED, httpx2.codes.FORBIDDEN):
            remedy = _TOKEN_REMEDY
        elif response.status_code == httpx2.codes.BAD_REQUEST:
            remedy = "Correct that in Label Studio or in the settings, and run the command again."
        else:
            remedy = (
                "Set `label_studio` under [[sources]] to the URL of Label Studio's home page, "
                "after any redirect."
            )
        raise LabelStudioError(
            f"{self.url} rejected {response.request.method} {response.request.url.path} "
            f"({self.format_rejection(response)}). {remedy}"
        )


class _RefreshedToken(BaseModel):
    access: str = Field(pattern=r"^[A-Za-z0-9_.-]+$")
