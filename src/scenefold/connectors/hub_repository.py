"""Store releases in a Hugging Face dataset repository, as one commit and one tag per version."""

import hashlib
import os
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from http import HTTPStatus

import httpx2
import huggingface_hub
from huggingface_hub import CommitOperationAdd, CommitOperationDelete, GitCommitInfo, RepoFile
from huggingface_hub.errors import HfHubHTTPError, RepositoryNotFoundError
from huggingface_hub.utils.tqdm import disable_progress_bars

from scenefold.core.errors import DataError, ScenefoldError, UsageError
from scenefold.release.manifest import CHECKSUMS_FILE, MANIFEST_FILE
from scenefold.release.reader import Release
from scenefold.release.versions import VERSION_PATTERN, is_newer_version, parse_version

_MAIN_BRANCH = "main"
_HUB_FILE = ".gitattributes"
"""Every repository starts with this file, which the Hub needs for large files."""
_TITLE_PREFIX = "Release "
_TIMEOUT_SECONDS = 300
_MAX_COMMIT_ATTEMPTS = 5
_CONFLICT_STATUSES = (HTTPStatus.CONFLICT, HTTPStatus.PRECONDITION_FAILED)


class MirrorError(ScenefoldError):
    """A request to the Hub failed. A later push continues where this one stopped."""


@contextmanager
def open_repository(url: str, token: str | None) -> Iterator["HubRepository"]:
    """Yield the repository at the `hf://datasets/` `url`, and convert errors to `MirrorError`.

    Without `token`, huggingface_hub uses `HF_TOKEN` or the stored login.
    """
    _configure_client()
    token = token.strip() if token else huggingface_hub.get_token()
    if token and not re.fullmatch(r"[!-~]+", token):  # The HTTP client's error would quote it.
        raise UsageError("The Hugging Face token has invalid characters. Set HF_TOKEN again.")
    api = huggingface_hub.HfApi(os.environ.get("HF_ENDPOINT", "").rstrip("/") or None, token)
    try:
        yield HubRepository(api, url)
    except (httpx2.HTTPError, OSError, RuntimeError, ValueError) as error:
        raise MirrorError(f"{url} was not fully updated: {_explain_error(error)}") from None


class HubRepository:
    """A dataset repository. Every call reads its state, which other pushes may change."""

    def __init__(self, api: huggingface_hub.HfApi, url: str) -> None:
        self._api, self._url, self._id = api, url, url.removeprefix("hf://datasets/")

    def ensure_exists(self, allow_public: bool) -> None:
        """Create the repository if needed. Raise `UsageError` if it must be private, but is not."""
        try:
            info = self._api.dataset_info(self._id, timeout=_TIMEOUT_SECONDS)
        except RepositoryNotFoundError:
            self._api.create_repo(
                self._id, repo_type="dataset", private=not allow_public, exist_ok=True
            )
            info = self._api.dataset_info(self._id, timeout=_TIMEOUT_SECONDS)
        if not (info.private or allow_public):
            raise UsageError(
                f"{self._url} is public, so nothing was uploaded. Make it private, or set "
                '`mirror_visibility = "public"` under [release] in scenefold.toml.'
            )

    def find_mirrored_versions(self, releases: list[Release]) -> set[str]:
        """Return the tagged versions. Raise `DataError` if a tag differs from one of `releases`."""
        tags = self._list_tags()
        messages = {commit.commit_id: commit.message for commit in self._list_commits(_MAIN_BRANCH)}
        for release in (release for release in releases if release.version in tags):
            # Commits are immutable, so one that a push made and tagged needs no further request.
            if _format_description(release) not in messages.get(tags[release.version], ""):
                self._require_matching_tag(release)
        return set(tags)

    def upload_release(self, release: Release) -> bool:
        """Commit and tag `release`. Return False if a concurrent push created the tag."""
        for _ in range(_MAX_COMMIT_ATTEMPTS):
            with _suppress_conflict():
                if release.version in (tags := self._list_tags()):
                    self._require_matching_tag(release)
                    return False
                commit_id = self._find_or_create_commit(release, list(tags))
                self._api.create_tag(
                    self._id, repo_type="dataset", tag=release.version, revision=commit_id
                )
                return True
        raise MirrorError(f"{self._url} is being changed by another client. Push again later.")

    def _find_or_create_commit(self, release: Release, tagged_versions: list[str]) -> str:
        """Return the id of a commit with exactly the files of `release`.

        A version older than the newest one gets its own branch, so that main never goes back.
        """
        branch, commits = _MAIN_BRANCH, self._list_commits(_MAIN_BRANCH)
        revisions = {version: version for version in tagged_versions} | _index_by_version(commits)
        if commit_id := self._find_commit(release, commits):
            return commit_id
        newest_version = max(revisions, key=parse_version, default=None)
        self._require_only_release_files(commits[0].commit_id, revisions.get(newest_version or ""))
        if is_newer_version(newest_version, release.version):
            branch = f"release-{release.version}"
            self._api.create_branch(self._id, repo_type="dataset", branch=branch, exist_ok=True)
            commits = self._list_commits(branch)
            if commit_id := self._find_commit(release, commits):
                return commit_id
        parent_id, names = commits[0].commit_id, release.manifest.file_names
        operations: list[CommitOperationAdd | CommitOperationDelete] = [
            *(CommitOperationAdd(name, release.location.fetch_file(name)) for name in names),
            *map(CommitOperationDelete, self._list_files(parent_id).keys() - names),
        ]
        return self._api.create_commit(
            self._id,
            operations,
            repo_type="dataset",
            revision=branch,
            parent_commit=parent_id,
            commit_message=_TITLE_PREFIX + release.version,
            commit_description=_format_description(release),
        ).oid

    def _find_commit(self, release: Release, commits: list[GitCommitInfo]) -> str | None:
        """Return the id of the commit that an interrupted or concurrent push made, if any."""
        commit_id = _index_by_version(commits).get(release.version)
        return commit_id if commit_id and self._has_same_files(commit_id, release) else None

    def _require_only_release_files(self, head_id: str, release_revision: str | None) -> None:
        """Raise `UsageError` if `head_id` has a file that the release in the other has not."""
        release_names = set(self._list_files(release_revision) if release_revision else ())
        if not release_names >= {MANIFEST_FILE, CHECKSUMS_FILE}:
            release_names = set()
        if names := sorted(self._list_files(head_id).keys() - release_names):
            raise UsageError(
                f"{self._url} has files that belong to no release, such as {', '.join(names[:3])}, "
                "which a push would remove or replace. Delete them from its main branch, or set "
                "`release.mirror` to a new repository."
            )

    def _require_matching_tag(self, release: Release) -> None:
        if self._has_same_files(release.version, release):
            return
        if errors := release.find_integrity_errors():
            raise DataError(
                f"{release.location} is corrupt: {errors[0]} Restore it, for example from the tag "
                f"{release.version} of {self._url}."
            )
        raise DataError(
            f"The tag {release.version} of {self._url} has other data than {release.location}, "
            "and was left unchanged. Set `release.mirror` to a new repository, or, if nobody uses "
            f"that tag, run `hf repos tag delete {self._id} {release.version} --repo-type dataset`."
        )

    def _has_same_files(self, revision: str, release: Release) -> bool:
        files = self._list_files(revision)
        return files.keys() == set(release.manifest.file_names) and all(
            _has_same_content(file, release) for file in files.values()
        )

    def _list_tags(self) -> dict[str, str]:
        """Map each tag that is a version to its commit id."""
        tags = self._api.list_repo_refs(self._id, repo_type="dataset").tags
        return {t.name: t.target_commit for t in tags if re.fullmatch(VERSION_PATTERN, t.name)}

    def _list_commits(self, branch: str) -> list[GitCommitInfo]:
        return self._api.list_repo_commits(self._id, repo_type="dataset", revision=branch)

    def _list_files(self, revision: str) -> dict[str, RepoFile]:
        entries = self._api.list_repo_tree(
            self._id, repo_type="dataset", revision=revision, recursive=True
        )
        return {e.path: e for e in entries if isinstance(e, RepoFile) and e.path != _HUB_FILE}


def _index_by_version(commits: list[GitCommitInfo]) -> dict[str, str]:
    """Map each version to the id of its newest commit among `commits`, which are newest first."""
    return {
        match[1]: commit.commit_id
        for commit in reversed(commits)
        if (match := re.fullmatch(f"{_TITLE_PREFIX}({VERSION_PATTERN})", commit.title))
    }


def _format_description(release: Release) -> str:
    sha256 = hashlib.sha256(release.location.read_file(MANIFEST_FILE) or b"").hexdigest()
    return f"SHA-256 of {MANIFEST_FILE}: {sha256}"


def _has_same_content(file: RepoFile, release: Release) -> bool:
    """Compare `file` with the file of the same name in `release`, without downloading it."""
    if file.lfs and file.path in release.manifest.files:
        return file.lfs.sha256 == release.manifest.files[file.path]
    content = release.location.read_file(file.path) or b""
    if file.lfs or file.xet_hash:  # Xet V2 storage reports no SHA-256.
        return file.size == len(content)
    return file.blob_id == hashlib.sha1(b"blob %d\0%b" % (len(content), content)).hexdigest()


@contextmanager
def _suppress_conflict() -> Iterator[None]:
    try:
        yield
    except HfHubHTTPError as error:
        if error.response.status_code not in _CONFLICT_STATUSES:
            raise


def _explain_error(error: BaseException) -> str:
    """Return the cause of `error` and a remedy, without the query strings of signed URLs."""
    if isinstance(error, RuntimeError) and error.__cause__:  # It wraps a failed LFS upload.
        error = error.__cause__
    cause, remedy = str(error), "Push again later."
    if isinstance(error, HfHubHTTPError):
        status = error.response.status_code
        cause = f"HTTP {status} {error.server_message or error.response.reason_phrase}"
        if status in (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN, HTTPStatus.NOT_FOUND):
            remedy = "Check `release.mirror`, and set HF_TOKEN to a token with write access to it."
    elif isinstance(error, httpx2.TransportError):
        remedy = "Check the network and HF_ENDPOINT, and push again."
    cause = re.sub(r"\?\S+", "", " ".join(cause.split())).rstrip(".")
    return f"{cause}. The releases remain published. {remedy}"


@cache
def _configure_client() -> None:
    """Disable telemetry, and set a timeout, since huggingface_hub's default is to wait forever."""
    os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"  # hf_xet reads the variable itself.
    huggingface_hub.constants.HF_HUB_DISABLE_TELEMETRY = True
    if not sys.stderr.isatty():
        disable_progress_bars()
    hooks = huggingface_hub.get_session().event_hooks
    huggingface_hub.set_client_factory(
        lambda: httpx2.Client(event_hooks=hooks, follow_redirects=True, timeout=_TIMEOUT_SECONDS)
    )
