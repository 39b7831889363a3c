"""A stand-in for the Hugging Face Hub on loopback, written from huggingface_hub's source.

It has dataset repositories with commits, branches, tags and LFS objects, but not Xet storage:

    with HubServer() as hub:
        subprocess.run(["scenefold", "push", directory], env=os.environ | hub.environment)
        hub.repositories["lab/actions"].read_files("1.0.0")
"""

import base64
import hashlib
import json
import re
import threading
from contextlib import contextmanager
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from tempfile import TemporaryDirectory
from urllib.parse import unquote, urlsplit
from uuid import uuid4

TOKEN = "hf_stand_in_token"
_API = r"/api/datasets/(?P<repository>[^/]+/[^/]+)"
_ROUTES = {
    "create_repo": ("POST", "/api/repos/create"),
    "validate_yaml": ("POST", "/api/validate-yaml"),
    "get_info": ("GET", rf"{_API}(/revision/(?P<revision>[^/]+))?"),
    "list_refs": ("GET", rf"{_API}/refs"),
    "list_commits": ("GET", rf"{_API}/commits/(?P<revision>[^/]+)"),
    "list_tree": ("GET", rf"{_API}/tree/(?P<revision>[^/]+)"),
    "preupload": ("POST", rf"{_API}/preupload/(?P<revision>[^/]+)"),
    "create_commit": ("POST", rf"{_API}/commit/(?P<revision>[^/]+)"),
    "create_tag": ("POST", rf"{_API}/tag/(?P<revision>[^/]+)"),
    "create_branch": ("POST", rf"{_API}/branch/(?P<branch>[^/]+)"),
    "batch_lfs": ("POST", r"/datasets/(?P<repository>[^/]+/[^/]+)\.git/info/lfs/objects/batch"),
    "upload_lfs": ("PUT", r"/lfs/(?P<oid>\w+)"),
    "resolve_file": (
        "GET",
        r"/datasets/(?P<repository>[^/]+/[^/]+)/resolve/(?P<revision>[^/]+)/(?P<path>.+)",
    ),
}


class HubError(Exception):
    """An error response, whose arguments are the status, the message and an optional error code."""


@dataclass
class Commit:
    title: str
    files: dict[str, bytes]
    parent: "Commit | None" = None
    message: str = ""
    id: str = field(default_factory=lambda: hashlib.sha1(uuid4().bytes).hexdigest())


class Repository:
    """A dataset repository. As on the Hub, its initial commit has a `.gitattributes` file."""

    def __init__(self, private=True):
        self.private = private
        initial_commit = Commit("initial commit", {".gitattributes": b"*.parquet filter=lfs\n"})
        self.commits = {initial_commit.id: initial_commit}
        self.branches = {"main": initial_commit}
        self.tags = {}

    def get_commit(self, revision):
        """Return the commit that the branch, tag or commit id `revision` names."""
        if commit := (self.commits | self.tags | self.branches).get(revision):
            return commit
        raise HubError(404, f"Invalid rev id: {revision}", "RevisionNotFound")

    def list_commits(self, revision="main"):
        """Return the history of `revision`, newest first."""
        commits = [self.get_commit(revision)]
        while commits[-1].parent:
            commits.append(commits[-1].parent)
        return commits

    def read_files(self, revision="main"):
        """Return the content of each file of `revision` except `.gitattributes`, by path."""
        files = self.get_commit(revision).files
        return {path: content for path, content in files.items() if path != ".gitattributes"}

    def add_commit(self, title, changes, branch="main", message=""):
        """Commit `changes`, which map a path to its content or to None to delete it."""
        parent = self.branches[branch]
        files = {path: data for path, data in (parent.files | changes).items() if data is not None}
        commit = Commit(title, files, parent, message)
        self.branches[branch] = self.commits[commit.id] = commit
        return commit


class HubServer:
    """The server, as a context manager. Routes are named by the keys of `_ROUTES`."""

    def __init__(self):
        self.repositories = {}
        self.requests = []
        """The route (or the path, if there is none) and the user agent of each request."""
        self._lfs_objects, self._hooks, self._lock = {}, {}, threading.Lock()

    def __enter__(self):
        self._home = TemporaryDirectory()
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _RequestHandler)
        self._server.hub = self
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=[0.01], daemon=True).start()
        return self

    def __exit__(self, *exception_info):
        self._server.shutdown()
        self._server.server_close()
        self._home.cleanup()

    @property
    def environment(self):
        """The environment variables that direct huggingface_hub to this server."""
        return {
            "HF_ENDPOINT": self.url,
            "HF_TOKEN": TOKEN,
            "HF_HOME": self._home.name,
            "HF_HUB_DISABLE_XET": "1",
            "HF_HUB_OFFLINE": "0",
        }

    def call_before(self, route, function):
        """Call `function` before the next request to `route`. Repeated calls form a queue."""
        self._hooks.setdefault(route, []).append(function)

    def fail_next(self, route, status=500):
        """Answer the next request to `route` with the error `status`."""

        def raise_error():
            raise HubError(status, "Injected failure")

        self.call_before(route, raise_error)

    def handle_request(self, method, path, headers, body):
        """Return the response, as JSON data or as a tuple of status, headers and bytes."""
        matches = {
            route: match
            for route, (route_method, pattern) in _ROUTES.items()
            if route_method == method and (match := re.fullmatch(pattern, path))
        }
        route, match = next(iter(matches.items()), (path, None))
        self.requests.append((route, headers["User-Agent"]))
        if match is None:
            raise HubError(404, f"No route for {method} {path}")
        if route != "upload_lfs" and headers["Authorization"] != f"Bearer {TOKEN}":
            raise HubError(401, "Invalid credentials in Authorization header")
        if self._hooks.get(route):
            self._hooks[route].pop(0)()
        arguments = {name: unquote(value) for name, value in match.groupdict().items() if value}
        if name := arguments.get("repository"):
            if name not in self.repositories:
                raise HubError(404, "Repository not found", "RepoNotFound")
            arguments["repository"] = self.repositories[name]
        with self._lock:
            return getattr(self, f"_{route}")(**arguments, **({"body": body} if body else {}))

    def _create_repo(self, body):
        request = json.loads(body)
        name = f"{request['organization']}/{request['name']}"
        response = {"url": f"{self.url}/datasets/{name}"}
        if name in self.repositories:
            return 409, {}, json.dumps(response | {"error": "Repository exists"}).encode()
        self.repositories[name] = Repository(request.get("visibility") == "private")
        return response

    def _validate_yaml(self, body):
        return {"errors": [], "warnings": []}

    def _get_info(self, repository, revision="main"):
        commit = repository.get_commit(revision)
        return {
            "id": next(name for name, other in self.repositories.items() if other is repository),
            "sha": commit.id,
            "private": repository.private,
            "siblings": [{"rfilename": path} for path in commit.files],
        }

    def _list_refs(self, repository):
        def format_refs(kind, commits):
            return [
                {"name": name, "ref": f"refs/{kind}/{name}", "targetCommit": commit.id}
                for name, commit in commits.items()
            ]

        return {
            "branches": format_refs("heads", repository.branches),
            "tags": format_refs("tags", repository.tags),
            "converts": [],
        }

    def _list_commits(self, repository, revision):
        constants = {"authors": [], "date": "2020-01-01T00:00:00.000Z"}
        return [
            {"id": commit.id, "title": commit.title, "message": commit.message, **constants}
            for commit in repository.list_commits(revision)
        ]

    def _list_tree(self, repository, revision):
        entries = []
        for path, content in repository.get_commit(revision).files.items():
            entry = {"type": "file", "path": path, "size": len(content)}
            if _is_lfs_file(path):  # The blob of an LFS file is its pointer.
                lfs = {"oid": _compute_oid(path, content), "size": len(content), "pointerSize": 130}
                entries.append(entry | {"oid": _compute_oid("", lfs["oid"].encode()), "lfs": lfs})
            else:
                entries.append(entry | {"oid": _compute_oid(path, content)})
        return entries

    def _preupload(self, repository, revision, body):
        files = repository.get_commit(revision).files
        return {
            "files": [
                {
                    "path": path,
                    "uploadMode": "lfs" if _is_lfs_file(path) else "regular",
                    "shouldIgnore": False,
                    "oid": _compute_oid(path, files[path]) if path in files else None,
                }
                for path in (file["path"] for file in json.loads(body)["files"])
            ]
        }

    def _batch_lfs(self, repository, body):
        objects = json.loads(body)["objects"]
        for entry in objects:
            if entry["oid"] not in self._lfs_objects:
                entry["actions"] = {"upload": {"href": f"{self.url}/lfs/{entry['oid']}?sig=secret"}}
        return {"transfer": "basic", "objects": objects}

    def _upload_lfs(self, oid, body):
        if hashlib.sha256(body).hexdigest() != oid:
            raise HubError(400, "Checksum mismatch")
        self._lfs_objects[oid] = body
        return {}

    def _create_commit(self, repository, revision, body):
        header, *operations = map(json.loads, body.splitlines())
        header, head, changes = header["value"], repository.get_commit(revision), {}
        if header.get("parentCommit", head.id) != head.id:
            raise HubError(412, "A commit has happened since. Please refresh and try again.")
        for key, value in ((operation["key"], operation["value"]) for operation in operations):
            if key == "file":
                changes[value["path"]] = base64.b64decode(value["content"])
            elif key == "lfsFile":
                changes[value["path"]] = self._lfs_objects[value["oid"]]
            elif value["path"] in head.files:
                changes[value["path"]] = None
            else:
                raise HubError(404, "A file with this name doesn't exist", "EntryNotFound")
        commit = repository.add_commit(header["summary"], changes, revision, header["description"])
        name = self._get_info(repository)["id"]
        url = f"{self.url}/datasets/{name}/commit/{commit.id}"
        return {"commitOid": commit.id, "commitUrl": url}

    def _create_tag(self, repository, revision, body):
        return _create_ref(
            repository.tags, json.loads(body)["tag"], repository.get_commit(revision)
        )

    def _create_branch(self, repository, branch, body):
        commit = repository.get_commit(json.loads(body).get("startingPoint", "main"))
        return _create_ref(repository.branches, branch, commit)

    def _resolve_file(self, repository, revision, path):
        commit = repository.get_commit(revision)
        if path not in commit.files:
            raise HubError(404, "Entry not found", "EntryNotFound")
        etag = f'"{_compute_oid(path, commit.files[path])}"'
        return 200, {"X-Repo-Commit": commit.id, "ETag": etag}, commit.files[path]


@contextmanager
def serve_hub(monkeypatch):
    """Yield a running `HubServer`, and direct this process to it."""
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_DISABLE_XET", True)
    with HubServer() as server:
        for name, value in server.environment.items():
            monkeypatch.setenv(name, value)
        yield server


class _RequestHandler(BaseHTTPRequestHandler):
    def send_hub_response(self):
        body = self.rfile.read(int(self.headers["Content-Length"] or 0))
        method = "GET" if self.command == "HEAD" else self.command
        try:
            response = self.server.hub.handle_request(
                method, urlsplit(self.path).path, self.headers, body
            )
        except HubError as error:
            status, message, *code = error.args
            headers = {"X-Error-Message": message, "X-Error-Code": "".join(code)}
            response = status, headers, json.dumps({"error": message}).encode()
        if not isinstance(response, tuple):
            response = 200, {}, json.dumps(response).encode()
        status, headers, content = response
        self.send_response(status)
        for name, value in (headers | {"Content-Length": len(content)}).items():
            self.send_header(name, value)
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(content)

    do_GET = do_HEAD = do_POST = do_PUT = send_hub_response  # noqa: N815

    def log_message(self, *arguments):
        pass


def _create_ref(refs, name, commit):
    if name in refs:
        raise HubError(409, "Reference already exists")
    refs[name] = commit
    return {}


def _is_lfs_file(path):
    return path.endswith(".parquet")


def _compute_oid(path, content):
    """Return the SHA-256 of an LFS file, or the git blob id of any other."""
    if _is_lfs_file(path):
        return hashlib.sha256(content).hexdigest()
    return hashlib.sha1(b"blob %d\0%b" % (len(content), content)).hexdigest()
