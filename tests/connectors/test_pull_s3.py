"""Test `scenefold pull` on a real S3-compatible server (SeaweedFS), and against a model."""

import os
import random
import shutil
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread
from uuid import uuid4

import pytest

from pulls import read_tree, run_pull, write_tree
from scenefold.connectors import object_store
from scenefold.connectors.pull import pull_sources
from scenefold.release.bucket import open_bucket
from scenefold.workspace import Workspace
from seaweedfs import serve_s3


@pytest.fixture(scope="module")
def store(program):
    with serve_s3(program("weed")):
        yield open_bucket("s3://lab")


@pytest.fixture(autouse=True)
def disable_delays(monkeypatch):
    monkeypatch.setattr(object_store, "QUIET_SECONDS", 0)
    monkeypatch.setitem(object_store._RETRY_CONFIG, "max_retries", 0)


def test_prefix_is_mirrored_and_only_changes_are_downloaded(campaign, store, monkeypatch):
    files = {"ann/V1.csv": "1", "ann/50% é+#?.csv": "2", "bob/sub/V1.csv": "3"}
    for key, text in files.items():
        store.put(f"round 1/{key}", text.encode())
    store.put("round 10/cho/V1.csv", b"another prefix")
    store.put("round 1/cho", b"")
    campaign.configure(sources=[{"url": "s3://lab/round 1/"}])
    assert "s3://lab/round 1: 3 copied, 0 unchanged copied" in run_pull(campaign)
    assert read_tree(campaign.root / "submissions") == files

    read_keys, read_file = [], object_store.BucketSource.read_file

    def record_read(source, file):
        read_keys.append(file.key)
        if len(read_keys) == 1:
            store.put("round 1/ann/V1.csv", b"5")
        return read_file(source, file)

    monkeypatch.setattr(object_store.BucketSource, "read_file", record_read)
    store.put("round 1/ann/V1.csv", b"4")
    assert "0 copied, 2 unchanged, 1 deferred" in run_pull(campaign)
    assert "1 copied, 2 unchanged" in run_pull(campaign)
    assert read_keys == ["ann/V1.csv"] * 2

    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "wrong-secret")
    output = run_pull(campaign, "--delete", exit_code=1)
    assert "AWS_SECRET_ACCESS_KEY" in output
    assert "wrong-secret" not in output
    assert read_tree(campaign.root / "submissions") == files | {"ann/V1.csv": "5"}


@contextmanager
def serve_fake_s3(monkeypatch, keys, object_status):
    """List `keys`, which SeaweedFS may be unable to store, and send `object_status` for each."""
    entries = "".join(
        f"<Contents><Key>{key}</Key><Size>1</Size><ETag>1</ETag>"
        "<LastModified>2020-01-01T00:00:00Z</LastModified></Contents>"
        for key in keys
    )

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            token = self.headers["x-amz-security-token"]
            status, body = object_status, f"<Error><Message>No</Message><Request>{token}</Request>"
            if "list-type" in self.path:
                status, body = 200, f"<ListBucketResult>{entries}</ListBucketResult>"
            self.send_response(status)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body.encode())

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        Thread(target=server.serve_forever, args=[0.01]).start()
        monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("AWS_SESSION_TOKEN", "session-secret")
        try:
            yield
        finally:
            server.shutdown()


@pytest.mark.parametrize(
    ("key", "object_status", "message"),
    [
        ("ann/../../../V2.csv", 400, "ann/../../../V2.csv"),
        ("/ann//V2.csv", 400, "ann//V2.csv"),
        ("ann/V2.csv", 400, "error s3://lab/renamed/ann/V2.csv cannot be accessed"),
        ("ann/V2.csv", 503, "error s3://lab/renamed/ann/V2.csv cannot be accessed"),
    ],
)
def test_invalid_key_or_outage_after_listing_changes_nothing(
    campaign, store, monkeypatch, key, object_status, message
):
    store.put("renamed/ann/V1.csv", b"1")
    campaign.configure(sources=[{"url": "s3://lab/renamed"}])
    run_pull(campaign)
    files = read_tree(campaign.root.parent)
    with serve_fake_s3(monkeypatch, [f"renamed/{key}"], object_status):
        output = run_pull(campaign, "--delete", exit_code=1)
    assert message in output
    assert "session-secret" not in output
    assert read_tree(campaign.root.parent) == files


class Model:
    """The documented rules of a pull, on dictionaries from a path to its text."""

    def __init__(self):
        self.submissions, self.owners, self.pulled_texts = {}, {}, {}

    def pull(self, sources, delete):
        """Pull `sources`, a map from a URL to its files, or to None during an outage."""
        readable_sources = {url: files for url, files in sources.items() if files}

        def is_missing(path):
            return path not in readable_sources.get(self.owners[path], [path])

        for path in list(filter(is_missing, self.owners)) if delete else ():
            if self.submissions.get(path) == self.pulled_texts[path]:
                del self.submissions[path]
            del self.owners[path]
        previous_paths, new_paths = {*self.submissions, *self.owners}, []
        entries = [
            (url, *entry) for url, files in readable_sources.items() for entry in files.items()
        ]
        for url, path, text in sorted(
            entries, key=lambda item: self.owners.get(item[1]) != item[0]
        ):
            owner, local_text = self.owners.get(path), self.submissions.get(path)
            is_update = owner == url and local_text in (text, self.pulled_texts[path])
            is_adopted = local_text == text and (owner not in sources or is_missing(path))
            if owner == url and local_text and text == self.pulled_texts[path]:
                continue  # A local edit lasts until the source changes.
            if local_text is None or is_update or is_adopted:
                self.submissions[path] = self.pulled_texts[path] = text
                self.owners[path] = url
                new_paths += [] if path in previous_paths else [path]
        for new_path in new_paths:
            old_paths = [
                path
                for path in sorted(filter(is_missing, self.owners))
                if self.owners[path] == self.owners[new_path]
                and self.submissions.get(path)
                == self.pulled_texts[path]
                == self.submissions[new_path]
            ]
            for path in old_paths[:1]:
                del self.submissions[path]
        self.owners = {path: url for path, url in self.owners.items() if path in self.submissions}


@pytest.mark.parametrize("seed", range(3))
def test_random_operations_match_model(campaign, store, tmp_path, seed):
    generator, model, prefix = random.Random(seed), Model(), uuid4().hex
    submissions, bucket_url = campaign.root / "submissions", f"s3://lab/{prefix}"
    trees = {bucket_url: {}, str(tmp_path / "a"): {}, str(tmp_path / "b"): {}}
    for _ in range(30):
        for _ in range(generator.randint(1, 4)):
            url = generator.choice([*trees, str(submissions)])
            files = trees.get(url, model.submissions)
            path = generator.choice(["ann/V1.csv", "ann/V2.csv", "bob/V1.csv", "bob/x/V1.csv"])
            if path in files and generator.random() < 0.5:
                del files[path]
                store.delete(f"{prefix}/{path}") if url == bucket_url else os.remove(
                    f"{url}/{path}"
                )
            elif url == bucket_url:
                files[path] = generator.choice("123")
                store.put(f"{prefix}/{path}", files[path].encode())
            else:
                files[path] = generator.choice("123")
                write_tree(tmp_path / url, {path: files[path]})
        urls = generator.sample(list(trees), generator.choice([2, 3, 3]))
        sources, delete = {url: trees[url] for url in urls}, generator.random() < 0.4
        campaign.configure(sources=[{"url": url} for url in urls])
        shutil.rmtree(campaign.root / "build", ignore_errors=True)
        unmounted = tmp_path / "a"
        if has_outage := sources.get(str(unmounted)) and generator.random() < 0.2:
            sources[str(unmounted)] = None
            unmounted.rename(tmp_path / "unmounted")
        report = pull_sources(Workspace.open(campaign.root), delete=delete)
        model.pull(sources, delete)
        assert read_tree(submissions) == model.submissions, report.format_text()
        if has_outage:
            assert report.has_failed
            (tmp_path / "unmounted").rename(unmounted)
