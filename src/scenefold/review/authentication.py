"""Require the review server's access token on every request."""

import secrets
from collections.abc import Awaitable, Callable
from pathlib import Path

from fastapi import Request, Response
from fastapi.responses import HTMLResponse, JSONResponse, RedirectResponse

from scenefold.review.models import ErrorResponse

_PUBLIC_PATHS = ("/base.css", "/icon.svg")
"""The assets of the page that asks for the token."""


async def require_token(
    token: str, request: Request, call_next: Callable[[Request], Awaitable[Response]]
) -> Response:
    """Respond with status 401 unless `request` has `token` in a cookie or an Authorization header.

    A GET request with a valid `token` parameter receives the cookie, and a redirect that removes
    the parameter from the address bar.
    """

    def is_valid(candidate: str) -> bool:
        return secrets.compare_digest(candidate.strip().encode(), token.encode())

    # Browsers share cookies between ports. The Host header has the port at the end of a tunnel.
    cookie_name = f"scenefold-token-{request.url.port or 80}"
    query_token = request.query_params.get("token")
    if request.method == "GET" and is_valid(query_token or ""):
        response = RedirectResponse(request.url.remove_query_params("token"), 303)
        # With "strict", a browser would omit the cookie after a redirect from a local file.
        response.set_cookie(cookie_name, token, httponly=True, samesite="lax")
        return response
    scheme, _, credentials = request.headers.get("authorization", "").partition(" ")
    if (
        is_valid(request.cookies.get(cookie_name, ""))
        or (scheme.lower() == "bearer" and is_valid(credentials))
        or request.url.path in _PUBLIC_PATHS
    ):
        return await call_next(request)
    headers = {"WWW-Authenticate": "Bearer"}
    if "text/html" in request.headers.get("accept", ""):
        page = Path(__file__).with_name("static") / "token.html"
        return HTMLResponse(page.read_bytes(), 401, headers)
    detail = (
        "The access token is missing or has expired. Open the URL that `scenefold review` "
        "printed when it last started. Scripts send its token as `Authorization: Bearer TOKEN`."
    )
    return JSONResponse(ErrorResponse(detail=detail).model_dump(), 401, headers)
