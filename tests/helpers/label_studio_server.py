"""Run a real Label Studio on loopback, and act as its users."""

import os
import shutil
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from uuid import uuid4

import httpx2

from airflow_processes import TIMEOUT_SECONDS, find_free_ports, run_service, wait_until

PASSWORD = "only-for-this-test-1"


class LabelStudioUser:
    """A logged-in account, which sends the same requests as Label Studio's pages."""

    def __init__(self, url, email, form="signup"):
        self.http = httpx2.Client(base_url=url, timeout=TIMEOUT_SECONDS, trust_env=False)
        csrf_token = self.http.get(f"/user/{form}/").cookies["csrftoken"]
        fields = {"email": email, "password": PASSWORD, "csrfmiddlewaretoken": csrf_token}
        assert self.http.post(f"/user/{form}/", data=fields).is_redirect
        self.id = self.request("GET", "current-user/whoami")["id"]

    def request(self, method, path, **body):
        """Request the API's `path` with the JSON `body`, and return the response's JSON."""
        response = self.http.request(method, f"/api/{path}", json=body or None)
        assert response.is_success, response.text
        return response.json() if response.content else None

    def list_tasks(self, project_id):
        """Return the tasks of a project, in order of creation."""
        return self.request("GET", f"tasks/?project={project_id}&page_size=1000&fields=all")[
            "tasks"
        ]

    def list_video_ids(self, project_id):
        """Return the sorted video ids of a project's tasks, including duplicates."""
        return sorted(task["data"]["video_id"] for task in self.list_tasks(project_id))

    def find_task_id(self, project_id, video_id):
        """Return the id of the project's only task for `video_id`."""
        [task] = (t for t in self.list_tasks(project_id) if t["data"]["video_id"] == video_id)
        return task["id"]

    def annotate(self, project_id, video_id, result):
        """Submit `result` for a video, and return the annotation's id."""
        task_id = self.find_task_id(project_id, video_id)
        return self.request("POST", f"tasks/{task_id}/annotations/", result=result)["id"]


def build_range_result(first_frame, last_frame, action, subject="d1"):
    """Return the results that a kit's template gives for one range."""
    region = {"id": uuid4().hex[:10], "to_name": "video", "origin": "manual"}
    ranges = [{"start": first_frame, "end": last_frame}]
    return [
        region | {"from_name": control, "type": type_name, "value": {"ranges": ranges, **value}}
        for control, type_name, value in [
            ("scenefold_subject", "timelinelabels", {"timelinelabels": [subject]}),
            ("scenefold_action", "textarea", {"text": [action]}),
        ]
    ]


@contextmanager
def run_label_studio(program_path, directory, document_root):
    """Start Label Studio with its data in `directory`, and yield its URL once it answers."""
    [port] = find_free_ports(1)
    url, log_path = f"http://127.0.0.1:{port}", directory / "log"
    # `make install-label-studio` has run the migrations, which take most of a first start.
    with suppress(FileNotFoundError):
        shutil.copyfile(Path(program_path).parents[1] / "migrated.sqlite3", directory / "database")
    environment = {
        "DATABASE_NAME": str(directory / "database"),
        "PATH": os.environ["PATH"],
        "HOME": str(directory),
        "COLLECT_ANALYTICS": "false",
        "LATEST_VERSION_CHECK": "false",
        "SENTRY_DSN": "",
        "FRONTEND_SENTRY_DSN": "",
        "LABEL_STUDIO_LOCAL_FILES_SERVING_ENABLED": "true",
        "LABEL_STUDIO_LOCAL_FILES_DOCUMENT_ROOT": str(document_root),
    }
    command = [program_path, "start", "--no-browser", "--internal-host=127.0.0.1", f"--port={port}"]
    with run_service(command, log_path, env=environment, cwd=directory) as process:

        def is_ready():
            assert process.poll() is None, log_path.read_text()
            try:
                return httpx2.get(
                    f"{url}/health/", timeout=TIMEOUT_SECONDS, trust_env=False
                ).is_success
            except httpx2.ConnectError:
                return False

        wait_until(is_ready)
        yield url


@contextmanager
def serve_proxy(target_url, intercept_request):
    """Serve a reverse proxy for `target_url` on loopback, and yield its URL.

    `intercept_request(request, forward)` returns the `httpx2.Response` to each `httpx2.Request`,
    and `forward()` returns the target's.
    """

    class Handler(BaseHTTPRequestHandler):
        def handle_request(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            request = httpx2.Request(
                self.command, target_url + self.path, headers=self.headers.items(), content=body
            )
            response = intercept_request(request, lambda: transport.handle_request(request))
            content = response.read()
            self.send_response(response.status_code)
            self.send_header("Location", response.headers.get("Location", ""))
            self.end_headers()
            self.wfile.write(content)

        do_GET = do_POST = do_PATCH = do_DELETE = handle_request  # noqa: N815

        def log_message(self, *arguments):
            pass

    with (
        httpx2.HTTPTransport() as transport,
        ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server,
    ):
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()
