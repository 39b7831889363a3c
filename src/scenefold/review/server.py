"""Create the web application of `scenefold review`.

It requires an access token, accepts only loopback host names, and refuses cross-origin writes.
"""

import threading
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator, Sequence
from contextlib import asynccontextmanager, contextmanager
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

from fastapi import APIRouter, FastAPI, Query, Request, Response
from fastapi.middleware.trustedhost import TrustedHostMiddleware
from fastapi.responses import JSONResponse
from fastapi.staticfiles import StaticFiles

from scenefold.review import bulk_decisions, media, release_routes, vocabulary_routes
from scenefold.review.authentication import require_token
from scenefold.review.decision_recorder import DecisionRequest, record_decisions
from scenefold.review.error_handlers import HANDLED_EXCEPTIONS, build_error_response
from scenefold.review.models import (
    BatchBody,
    DecisionsBody,
    ErrorResponse,
    HistoryEntry,
    HistoryPage,
    PageLimit,
    Queue,
    ReapplyBody,
    RedactionPreview,
    ReviewerBody,
    RowLocation,
    Video,
)
from scenefold.review.redaction_preview import preview_redaction
from scenefold.review.serializers import serialize_queue, serialize_video
from scenefold.review.session import ReviewSession, SessionProvider
from scenefold.review.stale_decisions import build_reapply_requests
from scenefold.workspace import Workspace

LOOPBACK = "127.0.0.1"

_RESPONSE_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; base-uri 'none'; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-cache",
}


def create_app(workspace: Workspace, default_reviewer: str, token: str) -> FastAPI:
    """Create the application that serves the review pages, API and videos of `workspace`.

    `default_reviewer` prefills the reviewer's name, and every request must have `token`. Raises
    UsageError without a complete build.
    """
    session, session_lock = ReviewSession(workspace), threading.Lock()
    transcode_directory = TemporaryDirectory(prefix="scenefold-", ignore_cleanup_errors=True)

    @asynccontextmanager
    async def clean_up_on_shutdown(app: FastAPI) -> AsyncIterator[None]:
        with transcode_directory:
            yield

    app = FastAPI(
        openapi_url=None,
        separate_input_output_schemas=False,
        lifespan=clean_up_on_shutdown,
        responses={"default": {"model": ErrorResponse}},
    )

    @contextmanager
    def acquire_session() -> Iterator[ReviewSession]:
        with session_lock:
            session.refresh()
            yield session

    @app.get("/api/reviewer")
    def get_default_reviewer() -> str:
        return default_reviewer

    @app.get("/api/changed-inputs")
    def get_changed_inputs() -> str:
        with acquire_session():
            snapshot = session.snapshot
        # This checks every input file, so it runs outside the lock.
        return snapshot.describe_changed_inputs()

    app.include_router(_create_read_router(acquire_session))
    app.include_router(_create_decision_router(acquire_session))
    app.include_router(vocabulary_routes.create_router(acquire_session))
    app.include_router(release_routes.create_router(workspace.root))
    app.include_router(
        media.create_router(
            lambda id: session.snapshot.video_paths.get(id), Path(transcode_directory.name)
        )
    )
    app.mount("/", StaticFiles(directory=Path(__file__).with_name("static"), html=True))
    for exception_type in HANDLED_EXCEPTIONS:
        app.add_exception_handler(exception_type, build_error_response)
    app.middleware("http")(partial(require_token, token))
    app.middleware("http")(_enforce_same_origin)
    app.add_middleware(TrustedHostMiddleware, allowed_hosts=[LOOPBACK, "localhost"])
    return app


def _create_read_router(acquire_session: SessionProvider) -> APIRouter:
    router = APIRouter(prefix="/api")

    @router.get("/revision")
    def get_revision() -> str:
        with acquire_session() as session:
            return session.revision

    @router.get("/queue")
    def get_queue(limit: PageLimit = 100, kind: str = "") -> Queue:
        with acquire_session() as session:
            return serialize_queue(session, limit, kind)

    @router.get("/video")
    def get_video(
        id: str = "",
        center_time: Annotated[float, Query(ge=-1e12, le=1e12)] = 0,
        file: str = "",
        sheet: str = "",
        row: Annotated[int, Query(ge=0, lt=2**31)] = 0,
        stale_id: str = "",
    ) -> Video:
        center_location = RowLocation(file=file, sheet=sheet or None, row=row) if file else None
        with acquire_session() as session:
            return serialize_video(session, id or None, center_time, center_location, stale_id)

    @router.get("/video-id")
    def find_video_id(query: str) -> str:
        with acquire_session() as session:
            return session.find_video_id(query)

    @router.get("/redaction")
    def get_redaction_preview(text: str, whole_word: bool = False) -> RedactionPreview:
        with acquire_session() as session:
            return preview_redaction(session, text, whole_word)

    @router.get("/decisions")
    def search_decisions(search: str = "", limit: PageLimit = 100) -> HistoryPage:
        with acquire_session() as session:
            return session.history.search(search, limit)

    return router


def _create_decision_router(acquire_session: SessionProvider) -> APIRouter:
    router = APIRouter(prefix="/api")

    def record_as_reviewer(
        session: ReviewSession, requests: Sequence[DecisionRequest], body: ReviewerBody
    ) -> HistoryEntry:
        requests = [{**request, "by": body.by} for request in requests]
        decisions = record_decisions(session, requests, body.last_seen_decision_time)
        return session.history.build_entry(decisions)

    @router.post("/decisions")
    def post_decisions(body: DecisionsBody) -> HistoryEntry:
        with acquire_session() as session:
            request = body.decisions[0]
            video_id = str(request["video_id"]) if request.get("video_id") else None
            if annotator := body.annotator_scope:
                request["rows"] = bulk_decisions.select_annotator_rows(session, video_id, annotator)
            if sheet := body.sheet_scope:
                request["rows"] = bulk_decisions.select_sheet_rows(session, video_id, sheet)
            if fingerprint := body.labels_fingerprint:
                request["rows"] = bulk_decisions.select_labelled_rows(
                    session, video_id, fingerprint
                )
            return record_as_reviewer(session, body.decisions, body)

    @router.post("/batch")
    def post_batch(body: BatchBody) -> HistoryEntry:
        with acquire_session() as session:
            requests = bulk_decisions.build_batch_requests(session, body.items, body.action)
            return record_as_reviewer(
                session, [{**request, "why": body.why} for request in requests], body
            )

    @router.post("/reapply")
    def post_reapplication(body: ReapplyBody) -> HistoryEntry:
        with acquire_session() as session:
            requests = build_reapply_requests(
                session, body.decision_id, body.replacements, body.why
            )
            return record_as_reviewer(session, requests, body)

    return router


async def _enforce_same_origin(
    request: Request, call_next: Callable[[Request], Awaitable[Response]]
) -> Response:
    """Reject cross-origin writes with status 403, and add security headers to other responses.

    Browsers send the Origin header with every write, and a page cannot forge it. Scripts omit it.
    """
    expected_origin = f"http://{request.headers['host']}"
    origin = request.headers.get("origin", expected_origin)
    if request.method not in ("GET", "HEAD") and origin != expected_origin:
        return JSONResponse(
            ErrorResponse(detail="Cross-origin write requests are not allowed.").model_dump(), 403
        )
    response = await call_next(request)
    response.headers.update(_RESPONSE_HEADERS)
    return response
