"""Access S3-compatible object storage, configured by the standard `AWS_` variables."""

import os
import re
import shutil
import time
import weakref
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from datetime import timedelta
from functools import cached_property
from pathlib import Path
from tempfile import mkdtemp
from typing import TYPE_CHECKING, Self

from obstore import exceptions
from obstore.store import S3Store

from scenefold.core.errors import UsageError

if TYPE_CHECKING:
    from obstore.store import RetryConfig

_CREDENTIAL_VARIABLES = (
    "AWS_ACCESS_KEY_ID",
    "AWS_WEB_IDENTITY_TOKEN_FILE",
    "AWS_CONTAINER_CREDENTIALS_RELATIVE_URI",
    "AWS_CONTAINER_CREDENTIALS_FULL_URI",
    "AWS_METADATA_ENDPOINT",
)
# Retry an overloaded server (HTTP 503) for at least 10 s, and typically for about a minute.
_RETRY_CONFIG: "RetryConfig" = {
    "max_retries": 10,
    "backoff": {
        "init_backoff": timedelta(seconds=1),
        "max_backoff": timedelta(seconds=10),
        "base": 3,
    },
    "retry_timeout": timedelta(minutes=3),
}
# After its code and message, an S3 error repeats the request, which includes the session token.
_SIGNING_DETAILS_PATTERN = re.compile(r"(?<=</Message>).*", re.DOTALL)
_CONFLICT_BACKOFF_SECONDS = (0, 0.1, 0.2, 0.5, 1, 2, 4, 8, 16)


def open_bucket(url: str, retry_config: "RetryConfig" = _RETRY_CONFIG) -> S3Store:
    """Open the whole bucket of `url`, which has the form `s3://bucket/prefix`."""
    with translate_errors(url):
        return S3Store(
            url.removeprefix("s3://").partition("/")[0],
            # Without credentials, obstore would query the instance metadata service.
            skip_signature=not any(map(os.environ.get, _CREDENTIAL_VARIABLES)),
            # TLS is skipped only if the configured endpoint starts with http://.
            client_options={"allow_http": True, "timeout": "1h", "read_timeout": "1m"},
            retry_config=retry_config,
        )


class BucketDirectory:
    """A key prefix in a bucket. Implements `StorageLocation`, and adds write operations."""

    def __init__(self, store: S3Store, bucket: str, prefix: str) -> None:
        self._store, self._bucket, self._prefix = store, bucket, prefix

    @classmethod
    def from_url(cls, url: str) -> Self:
        """Open the directory at `url`, which has the form `s3://bucket/prefix`."""
        bucket, _, prefix = url.removeprefix("s3://").partition("/")
        return cls(open_bucket(url), bucket, prefix.strip("/"))

    def __str__(self) -> str:
        return f"s3://{self._bucket}/{self._prefix}".rstrip("/")

    def __truediv__(self, name: str) -> Self:
        return type(self)(self._store, self._bucket, self._get_key(name))

    def list_names(self) -> list[str]:
        """Return the sorted names of the objects and prefixes directly under this prefix."""
        with translate_errors(self):
            listing = self._store.list_with_delimiter(self._prefix)
        keys = [*listing["common_prefixes"], *(entry["path"] for entry in listing["objects"])]
        return sorted(key.rpartition("/")[2] for key in keys if key != self._prefix)

    def read_file(self, name: str) -> bytes | None:
        """Return the content of the object `name`, or None if it does not exist."""
        with translate_errors(self), suppress(FileNotFoundError):
            return bytes(self._store.get(self._get_key(name)).bytes())
        return None

    def fetch_file(self, name: str) -> Path:
        """Download the object `name` once and return its local path.

        The path does not exist if the object does not. Downloads are deleted with this instance.
        """
        path = self._download_directory / name
        temporary_path = self._download_directory / f".{name}"
        if not path.exists():
            with translate_errors(self), suppress(FileNotFoundError):
                with temporary_path.open("wb") as file:
                    file.writelines(self._store.get(self._get_key(name)))
                temporary_path.rename(path)
        return path

    def compute_fingerprint(self) -> str:
        """Return a string made of the key, size and ETag of every object under this prefix."""
        with translate_errors(self):
            objects = self._store.list(self._prefix).collect()
        return repr([(entry["path"], entry["size"], entry["e_tag"]) for entry in objects])

    def upload_file(self, path: Path) -> None:
        """Upload the local file `path` under its file name, overwriting any existing object."""
        with translate_errors(self):
            self._store.put(self._get_key(path.name), path)

    def create_if_absent(self, name: str, content: bytes) -> bool:
        """Write `content` to `name` unless it exists, and return whether it was written.

        Among concurrent writers, exactly one succeeds.
        """
        for delay_seconds in _CONFLICT_BACKOFF_SECONDS:
            time.sleep(delay_seconds)
            with translate_errors(self), suppress(exceptions.AlreadyExistsError):
                self._store.put(self._get_key(name), content, mode="create")
                return True
            # obstore also raises AlreadyExistsError for HTTP 409 (another write is in progress).
            if self.read_file(name) is not None:
                return False
        raise OSError(
            f"{self / name} cannot be written because of conflicting writes. Build again."
        )

    def update_atomically(self, name: str, get_content: Callable[[], bytes]) -> None:
        """Write `get_content()` to `name` with compare-and-swap, calling it again on a conflict."""
        key = self._get_key(name)
        with translate_errors(self):
            while not self.create_if_absent(name, get_content()):
                existing_object = self._store.get(key)
                with suppress(exceptions.PreconditionError):
                    self._store.put(
                        key, get_content(), mode={"e_tag": existing_object.meta["e_tag"]}
                    )
                    return

    def delete_all(self) -> None:
        """Delete every object under this prefix."""
        with translate_errors(self):
            if keys := [entry["path"] for entry in self._store.list(self._prefix).collect()]:
                self._store.delete(keys)

    def _get_key(self, name: str) -> str:
        return f"{self._prefix}/{name}".lstrip("/")

    @cached_property
    def _download_directory(self) -> Path:
        directory = mkdtemp(prefix="scenefold-")
        weakref.finalize(self, shutil.rmtree, directory, ignore_errors=True)
        return Path(directory)


def get_error_cause(error: Exception) -> str:
    """Return the message of the obstore exception `error`, without its debugging details."""
    return str(error).partition("\n\nDebug source")[0]


@contextmanager
def translate_errors(location: object) -> Iterator[None]:
    """Convert obstore exceptions to UsageError, PermissionError or OSError, naming `location`."""
    try:
        yield
    except ValueError as error:
        raise UsageError(f"{location} is not a valid S3 URL: {error}") from error
    except exceptions.BaseError as error:
        cause = _SIGNING_DETAILS_PATTERN.sub("", get_error_cause(error))
        # A denied list request raises a generic error, with the status only in its message.
        is_access_denied = (
            isinstance(error, exceptions.PermissionDeniedError) or "403 Forbidden" in cause
        )
        raise (PermissionError if is_access_denied else OSError)(
            f"{location} cannot be accessed: {cause}\nCheck the bucket name, AWS_ACCESS_KEY_ID, "
            "AWS_SECRET_ACCESS_KEY, AWS_REGION and AWS_ENDPOINT_URL."
        ) from None  # A traceback would show the unfiltered response.
