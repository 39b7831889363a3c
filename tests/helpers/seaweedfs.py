"""Run a real S3-compatible server (SeaweedFS) on loopback."""

import json
import os
import socket
import subprocess
import time
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from urllib.request import ProxyHandler, Request, build_opener

import pytest

from scenefold.release.bucket import BucketDirectory

PUBLISHER_CREDENTIALS = {"accessKey": "test-key", "secretKey": "test-secret"}
READER_CREDENTIALS = {"accessKey": "reader-key", "secretKey": "reader-secret"}
IDENTITIES = [
    {"name": "publisher", "credentials": [PUBLISHER_CREDENTIALS], "actions": ["Admin"]},
    {"name": "reader", "credentials": [READER_CREDENTIALS], "actions": ["Read"]},
]
PORT_OPTIONS = [
    f"{service}.{port}"
    for service in ("master", "volume", "filer", "s3")
    for port in ("port", "port.grpc")
]


def find_free_ports(names):
    with ExitStack() as stack:
        sockets = [stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in names]
        return {
            name: listener.getsockname()[1] for name, listener in zip(names, sockets, strict=True)
        }


@contextmanager
def serve_s3(weed_path):
    """Serve the bucket `lab`. Replace all AWS_ variables with this server's, and yield those."""
    ports = find_free_ports(PORT_OPTIONS)
    with TemporaryDirectory() as directory, pytest.MonkeyPatch.context() as environment:
        for name in list(os.environ):
            if name.startswith("AWS_") or name.lower().endswith("_proxy"):
                environment.delenv(name)
        with open(f"{directory}/s3.json", "w") as file:
            json.dump({"identities": IDENTITIES}, file)
        options = ports | {
            "ip": "127.0.0.1",
            "ip.bind": "127.0.0.1",
            "dir": directory,
            "master.telemetry": "false",
            "master.peers": "none",
            "master.volumeSizeLimitMB": 64,
            "volume.minFreeSpace": 0,
            "filer.localSocket": f"{directory}/filer.sock",
            "s3.localSocket": f"{directory}/s3.sock",
            "s3.config": f"{directory}/s3.json",
            "s3.port.iceberg": 0,
        }
        command = [
            weed_path,
            "server",
            "-s3",
            *(f"-{name}={value}" for name, value in options.items()),
        ]
        process = subprocess.Popen(
            command, cwd=directory, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
        )
        environment.setenv("AWS_ACCESS_KEY_ID", PUBLISHER_CREDENTIALS["accessKey"])
        environment.setenv("AWS_SECRET_ACCESS_KEY", PUBLISHER_CREDENTIALS["secretKey"])
        environment.setenv("AWS_REGION", "us-east-1")
        environment.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{ports['s3.port']}")
        environment.setenv("AWS_EC2_METADATA_DISABLED", "true")
        try:
            create_bucket_when_ready(process, ports["filer.port"])
            yield {name: value for name, value in os.environ.items() if name.startswith("AWS_")}
        finally:
            process.kill()
            process.wait()
            for port in ports.values():  # SeaweedFS has no option to relocate these sockets.
                for socket_path in Path("/tmp").glob(f"seaweedfs-*-grpc-{port}.sock"):
                    socket_path.unlink()


def create_bucket_when_ready(process, filer_port):
    request = Request(f"http://127.0.0.1:{filer_port}/buckets/lab/ready", b"yes", method="PUT")
    deadline = time.monotonic() + 120
    while process.poll() is None and time.monotonic() < deadline:
        with suppress(OSError):
            build_opener(ProxyHandler({})).open(request, timeout=10).close()
            if BucketDirectory.from_url("s3://lab").read_file("ready"):
                return
        time.sleep(0.2)
    pytest.fail("SeaweedFS did not start")
