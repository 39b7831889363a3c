"""The `review` command, which serves the review page."""

import secrets
import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path
from tempfile import NamedTemporaryFile

import click

from scenefold.cli.terminal import reviewer_option, workspace_argument
from scenefold.core.errors import UsageError

_REDIRECT_FILE_LIFETIME_SECONDS = 60


@click.command()
@workspace_argument
@click.option(
    "--port",
    type=click.IntRange(0, 65535),
    default=8765,
    show_default=True,
    help="0 selects any free port.",
)
@reviewer_option
@click.option("--open", "open_browser", is_flag=True, help="Open the page in a browser.")
def review(directory: Path, port: int, by: str, open_browser: bool) -> None:
    """Resolve the review queue in your browser.

    Serves the queue of DIR's last build on the loopback interface only, and requires the access
    token in the printed URL. Each decision is saved immediately in DIR/decisions/, can be undone,
    and is applied by every later build.
    """
    import uvicorn

    from scenefold.review.server import LOOPBACK, create_app
    from scenefold.stages.validate.engine import get_batch_definition
    from scenefold.workspace import Workspace

    token = secrets.token_hex(24)
    app = create_app(Workspace.open(directory), by, token)
    try:
        listener = socket.create_server((LOOPBACK, port))
    except OSError as error:
        raise UsageError(f"Port {port} cannot be used. Choose another with --port.") from error
    url = f"http://{LOOPBACK}:{listener.getsockname()[1]}/?token={token}"
    click.echo(f"Reviewing {directory} at {url}\nPress Ctrl+C to stop.")
    # Preload Great Expectations: validating a fix needs it, and it takes seconds to import.
    threading.Thread(target=get_batch_definition, daemon=True).start()
    config = uvicorn.Config(app, log_level="warning", access_log=False, timeout_graceful_shutdown=2)
    browser = _open_browser(url) if open_browser else nullcontext()
    with listener, browser, suppress(KeyboardInterrupt):
        uvicorn.Server(config).run([listener])


@contextmanager
def _open_browser(url: str) -> Iterator[None]:
    """Open `url` through a private redirect file, because all accounts can read a command line."""
    import webbrowser

    # A browser that is installed as a snap, as on Ubuntu, cannot read the temporary directory.
    directory = Path.home() if (Path.home() / "snap").is_dir() else None
    with NamedTemporaryFile(
        "w", prefix="scenefold-review-", suffix=".html", dir=directory, delete=False
    ) as file:
        file.write(f'<!doctype html><meta http-equiv="refresh" content="0; url={url}">')
    path = Path(file.name)
    # `webbrowser.open` may block until the browser exits.
    threading.Thread(target=webbrowser.open, args=[path.as_uri()], daemon=True).start()
    timer = threading.Timer(_REDIRECT_FILE_LIFETIME_SECONDS, path.unlink, [True])
    timer.start()
    try:
        yield
    finally:
        timer.cancel()
        path.unlink(missing_ok=True)
