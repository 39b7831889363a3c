"""Test publishing to a bucket, using a real S3-compatible server (SeaweedFS) on loopback."""

import os
import shutil
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import count
from threading import Barrier, Thread
from uuid import uuid4

import pytest
import yaml

from campaigns import REPOSITORY, Campaign, run_cli
from hub_server import serve_hub
from releases import SAMPLE_ROWS, diff_releases, publish_rows, read_directory_files, run_until_phase
from scenefold import UsageError, open_release
from scenefold.core.errors import InterruptedBuildError
from scenefold.core.settings import Settings
from scenefold.release import bucket
from scenefold.release.bucket import BucketDirectory
from scenefold.release.publisher import create_publisher
from scenefold.release.store import read_all_manifests
from scenefold.workspace import Workspace
from seaweedfs import READER_CREDENTIALS, serve_s3


@pytest.fixture(scope="module", autouse=True)
def s3_server(program):
    with serve_s3(program("weed")):
        yield


@pytest.fixture
def store_url():
    return f"s3://lab/{uuid4().hex}/releases"


@pytest.fixture(scope="module")
def releases(tmp_path_factory):
    """Return 1.0.0 and three different releases, each staged as its successor."""
    campaign = Campaign.create(tmp_path_factory.mktemp("bucket") / "campaign")
    publish_rows(campaign, *SAMPLE_ROWS)
    opened_releases = [open_release(campaign.root)]
    for rows in ([*SAMPLE_ROWS, "1,2,d1,nod,"], [*SAMPLE_ROWS, "1,2,d1,wave,"], SAMPLE_ROWS[1:]):
        campaign.submit("ann/V1.csv", *rows)
        opened_releases.append(
            open_release(run_until_phase("publish", campaign).directory / "release")
        )
    return opened_releases


def create_workspace(store_url):
    return Workspace(None, Settings(catalog="", release={"store": store_url}))


def create_bucket_publisher(store_url):
    return create_publisher(create_workspace(store_url))


def assert_releases_valid(store_url):
    """Assert that LATEST names a release and that none is corrupt, and return the versions."""
    versions = [manifest.version for manifest in read_all_manifests(create_workspace(store_url))]
    assert BucketDirectory.from_url(store_url).read_file("LATEST").decode().strip() in versions
    for version in versions:
        assert open_release(f"{store_url}/{version}").find_integrity_errors() == []
    return versions


def test_paper_data_can_be_published_verified_diffed_and_opened(
    paper, built_paper, store_url, tmp_path
):
    paper.configure(release={"store": store_url})
    assert f"Published 1.0.0: {store_url}/1.0.0" in paper.run("build").stdout
    assert "Nothing changed" in paper.run("build").stdout
    assert "1.1.0" in publish_rows(paper, "1,2,d1,nod,", name="paper/CC0PK.csv")
    assert not (paper.root / "releases").exists()

    assert "1.1.0 is valid" in run_cli("verify", store_url).stdout
    assert diff_releases(built_paper.root, f"{store_url}/1.0.0/")["level"] is None
    assert diff_releases(f"{store_url}/1.0.0", store_url)["counts"]["added"] == 1
    assert len(open_release(paper.root).pandas("labels")) == 5239
    assert run_cli("export", store_url, "--format", "csv", "--out", tmp_path / "out").exit_code == 0
    assert (BucketDirectory.from_url(store_url) / ".drafts").compute_fingerprint() == "[]"

    (tmp_path / "facts.parquet").write_bytes(
        large_content := os.urandom(6 << 20)
    )  # Multipart upload.
    BucketDirectory.from_url(f"{store_url}/1.1.0").upload_file(tmp_path / "facts.parquet")
    assert (
        BucketDirectory.from_url(f"{store_url}/1.1.0").read_file("facts.parquet") == large_content
    )
    assert "facts.parquet has changed" in run_cli("verify", store_url).stdout
    assert "facts.parquet has changed" in paper.run("build").stderr


@pytest.mark.parametrize("competitor_index", [2, 3], ids=["same version", "another version"])
def test_only_one_concurrent_publisher_succeeds(releases, store_url, competitor_index, monkeypatch):
    create_bucket_publisher(store_url).publish(releases[0])
    barrier, original_create = Barrier(2, timeout=60), BucketDirectory.create_if_absent

    def create_after_barrier(directory, name, content):
        if name.startswith("after-"):
            barrier.wait()
        return original_create(directory, name, content)

    monkeypatch.setattr(BucketDirectory, "create_if_absent", create_after_barrier)
    with ThreadPoolExecutor() as executor:
        futures = {
            index: executor.submit(create_bucket_publisher(store_url).publish, releases[index])
            for index in (1, competitor_index)
        }
    winner_index, loser_index = sorted(futures, key=lambda index: bool(futures[index].exception()))
    assert futures[winner_index].exception() is None
    assert isinstance(futures[loser_index].exception(), InterruptedBuildError)
    assert assert_releases_valid(store_url) == ["1.0.0", releases[winner_index].version]
    assert open_release(store_url).manifest == releases[winner_index].manifest


class SimulatedKill(BaseException):
    pass


def kill_after_writes(allowed_write_count, patch):
    write_counter = count()
    for name in ("upload_file", "create_if_absent", "update_atomically", "delete_all"):

        def write_or_kill(*arguments, original=getattr(BucketDirectory, name)):  # noqa: B008
            if next(write_counter) >= allowed_write_count:
                raise SimulatedKill
            return original(*arguments)

        patch.setattr(BucketDirectory, name, write_or_kill)


def test_next_publisher_recovers_from_kill_before_any_write(releases, store_url, monkeypatch):
    """The next publisher has different content: it completes or replaces the killed release."""
    first_release, killed_release, next_release, _ = releases
    winner_indices = []
    for allowed_write_count in count():
        attempt_url = f"{store_url}-{allowed_write_count}"
        create_bucket_publisher(attempt_url).publish(first_release)
        with monkeypatch.context() as patch, suppress(SimulatedKill):
            kill_after_writes(allowed_write_count, patch)
            create_bucket_publisher(attempt_url).publish(killed_release)
            break
        assert_releases_valid(attempt_url)
        with suppress(InterruptedBuildError):
            create_bucket_publisher(attempt_url).publish(next_release)
        assert assert_releases_valid(attempt_url) == ["1.0.0", "1.1.0"]
        winner_indices.append(
            [killed_release.manifest, next_release.manifest].index(
                open_release(attempt_url).manifest
            )
        )
        assert (BucketDirectory.from_url(attempt_url) / ".drafts").compute_fingerprint() == "[]"
    assert winner_indices == sorted(winner_indices, reverse=True)
    assert min(winner_indices.count(0), winner_indices.count(1)) > len(
        killed_release.manifest.files
    )


def test_guard_encloses_only_the_claim_and_can_prevent_it(releases, store_url):
    directory, listings = BucketDirectory.from_url(store_url), []

    @contextmanager
    def guard_commit(error=None):
        assert (directory / ".drafts").compute_fingerprint().count("manifest.json") == 1
        if error:
            raise error
        yield
        listings.append(directory.list_names())

    with pytest.raises(InterruptedBuildError):
        create_bucket_publisher(store_url).publish(releases[0], guard_commit(InterruptedBuildError))
    assert (directory / ".drafts").compute_fingerprint() == "[]"
    create_bucket_publisher(store_url).publish(releases[0], guard_commit())
    assert (listings, assert_releases_valid(store_url)) == ([[".claims", ".drafts"]], ["1.0.0"])


def test_server_without_conditional_writes_is_rejected(releases, store_url, monkeypatch):
    monkeypatch.setattr(BucketDirectory, "create_if_absent", lambda *arguments: True)
    with pytest.raises(UsageError, match="ignores conditional writes"):
        create_bucket_publisher(store_url).publish(releases[0])
    assert BucketDirectory.from_url(store_url).list_names() == []


@pytest.fixture
def injected_statuses(monkeypatch):
    """Start a proxy, and return a list of HTTP error statuses that it sends for claim requests."""
    statuses, upstream = [], os.environ["AWS_ENDPOINT_URL"].removeprefix("http://")

    class Proxy(BaseHTTPRequestHandler):
        def forward_request(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            if statuses and self.command == "PUT" and "/.claims/first" in self.path:
                return self.send_error(statuses.pop())
            with closing(HTTPConnection(upstream)) as connection:
                connection.request(self.command, self.path, body, self.headers)
                response = connection.getresponse()
                self.send_response_only(response.status)
                for name, value in response.getheaders():
                    if name != "Transfer-Encoding":
                        self.send_header(name, value)
                self.end_headers()
                return self.wfile.write(response.read())

        do_GET = do_PUT = do_POST = do_DELETE = forward_request  # noqa: N815

    with ThreadingHTTPServer(("127.0.0.1", 0), Proxy) as proxy:
        Thread(target=proxy.serve_forever).start()
        monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{proxy.server_port}")
        yield statuses
        proxy.shutdown()


def test_http_409_and_503_are_retried(releases, store_url, injected_statuses):
    injected_statuses += [409, 409, 503, 409]
    start_time = time.monotonic()
    create_bucket_publisher(store_url).publish(releases[0])
    assert time.monotonic() - start_time >= 1
    assert (injected_statuses, assert_releases_valid(store_url)) == ([], ["1.0.0"])


def test_failed_claim_does_not_block_next_publish(
    releases, store_url, injected_statuses, monkeypatch
):
    monkeypatch.setattr(bucket, "_CONFLICT_BACKOFF_SECONDS", (0, 0))
    injected_statuses += [409, 409]
    with pytest.raises(OSError, match="conflicting writes"):
        create_bucket_publisher(store_url).publish(releases[0])
    assert (BucketDirectory.from_url(store_url) / ".drafts").list_names() == ["first"]
    create_bucket_publisher(store_url).publish(releases[0])
    assert assert_releases_valid(store_url) == ["1.0.0"]


def test_verify_works_without_list_permission(releases, store_url, monkeypatch):
    create_bucket_publisher(store_url).publish(releases[0])
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", READER_CREDENTIALS["accessKey"])
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", READER_CREDENTIALS["secretKey"])
    with pytest.raises(PermissionError):
        BucketDirectory.from_url(store_url).list_names()
    for location in (store_url, f"{store_url}/1.0.0"):
        assert "1.0.0 is valid" in run_cli("verify", location).stdout


def test_compose_forwards_all_credential_variables():
    compose = yaml.safe_load((REPOSITORY / "docker-compose.yml").read_bytes())
    required_variables = {*bucket._CREDENTIAL_VARIABLES, "AWS_SESSION_TOKEN", "AWS_ROLE_ARN"}
    assert required_variables <= set(compose["services"]["worker"]["environment"])


def test_switching_to_bucket_does_not_reset_versions(campaign, store_url):
    publish_rows(campaign, *SAMPLE_ROWS)
    campaign.configure(release={"store": store_url})
    assert "Copy it there first" in campaign.run("build").stderr
    for path in (campaign.root / "releases/1.0.0").iterdir():
        BucketDirectory.from_url(f"{store_url}/1.0.0").upload_file(path)
    assert "Published 1.1.0" in publish_rows(campaign, *SAMPLE_ROWS, "1,2,d1,nod,")


def test_invalid_credentials_and_locations_are_reported(store_url, monkeypatch):
    assert run_cli("verify", store_url).exit_code == 2
    assert (
        "s3://absent/releases cannot be accessed"
        in run_cli("verify", "s3://absent/releases").stderr
    )
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "wrong")
    assert "AWS_SECRET_ACCESS_KEY" in run_cli("verify", store_url).stderr


def test_push_uploads_the_complete_releases_of_a_bucket(campaign, store_url, monkeypatch):
    directory = REPOSITORY / "tests/format-2-workspace/releases"
    for path in directory.glob("*/*"):
        if path != directory / "3.0.0/manifest.json":  # 3.0.0 is still being published.
            (BucketDirectory.from_url(store_url) / path.parent.name).upload_file(path)
    shutil.copytree(
        directory.with_name("decisions"), campaign.root / "decisions", dirs_exist_ok=True
    )
    campaign.configure(release={"store": store_url, "mirror": "hf://datasets/lab/actions"})
    with serve_hub(monkeypatch) as hub:
        assert campaign.run("push").exit_code == 0
    repository = hub.repositories["lab/actions"]
    assert {tag: repository.read_files(tag) for tag in repository.tags} == {
        version: read_directory_files(directory / version) for version in ("1.0.0", "2.0.0")
    }
