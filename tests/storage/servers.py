"""Fixtures for buckets on loopback servers. No client that they set up looks for credentials.

`gcs`, `s3` and `bucket` (each of the two in turn) give the URL of a new, empty bucket, such as
`gs://bucket-3`. The environment leads to it, so worker processes and commands find it too.
"""

import itertools
import logging
import os
import socket

import pytest

from beam_fmt import storage

_numbers = itertools.count()


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def start_gcs_emulator(bucket=None):
    """Gives the server and its address."""
    from gcp_storage_emulator.server import create_server

    port = free_port()
    server = create_server("127.0.0.1", port, in_memory=True, default_bucket=bucket)
    server.start()
    return server, f"http://127.0.0.1:{port}"


@pytest.fixture(scope="session")
def gcs_server():
    server, address = start_gcs_emulator()
    yield address
    server.stop()


@pytest.fixture(scope="session")
def s3_server():
    from moto.moto_server.threaded_moto_server import ThreadedMotoServer

    logging.getLogger("werkzeug").setLevel(logging.ERROR)
    server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    server.start()
    yield f"http://127.0.0.1:{server.get_host_and_port()[1]}"
    server.stop()


@pytest.fixture
def no_cloud(monkeypatch):
    """An environment with no credentials, in which looking for any fails the test."""

    def looked(*_, **__):
        pytest.fail("a client went looking for credentials")

    for name in [name for name in os.environ if name.startswith(("AWS_", "GOOGLE_", "STORAGE_"))]:
        monkeypatch.delenv(name)
    for name in ("AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE", "BOTO_CONFIG"):
        monkeypatch.setenv(name, os.devnull)
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    monkeypatch.setenv("GOOGLE_API_USE_CLIENT_CERTIFICATE", "false")
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr("google.auth.default", looked)
    yield
    storage.StorageOptions().apply()
    storage._connect.cache_clear()


@pytest.fixture
def gcs(no_cloud, gcs_server, monkeypatch):
    import requests

    monkeypatch.setenv("STORAGE_EMULATOR_HOST", gcs_server)
    name = f"bucket-{next(_numbers)}"
    requests.post(f"{gcs_server}/storage/v1/b", json={"name": name}).raise_for_status()
    return f"gs://{name}"


@pytest.fixture
def s3(no_cloud, s3_server, monkeypatch):
    monkeypatch.setenv("AWS_ENDPOINT_URL", s3_server)
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", "test-key-id")
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "test-secret-key")
    name = f"bucket-{next(_numbers)}"
    storage.store_for("s3://")._client.create_bucket(Bucket=name)
    return f"s3://{name}"


@pytest.fixture(params=["gcs", "s3"])
def bucket(request):
    return request.getfixturevalue(request.param)


@pytest.fixture(params=["local", "gcs", "s3"])
def place(request, tmp_path):
    """An empty folder on each kind of store."""
    return str(tmp_path) if request.param == "local" else request.getfixturevalue(request.param)
