"""Runs Beam's job server, the Java program that turns a graph into a Flink job.

Beam would stop it only at exit, and let Ctrl-C end it before it could cancel the job.
"""

import contextlib
import os
import shutil
import socket
import subprocess
import tempfile
import threading
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from apache_beam.options.pipeline_options import FlinkRunnerOptions, JobServerOptions
from apache_beam.runners.portability.flink_runner import MAGIC_HOST_NAMES, FlinkJarJobServer

from beam_fmt.core.problems import UsageError
from pipelines.runners.base import NEWS
from pipelines.runners.loopback import is_exposed, job_server_on_loopback

_ON_LOOPBACK = """
jobmanager.bind-host: 127.0.0.1
taskmanager.bind-host: 127.0.0.1
rest.bind-address: 127.0.0.1
"""
_LISTENERS = ("run_worker_", "read_grpc_client_inputs", "wait_until_finish_read")
_OTHER_JAR = "Name a jar of your Beam version with `-- --flink_job_server_jar=PATH`."
_EXPOSED = (
    "Until this job ends, other machines can reach Beam's job server and run code with it."
    " Use a full JDK, or a firewall."
)


@contextlib.contextmanager
def job_server(options: Any) -> Iterator[str]:
    """Runs the job server for as long as the block lasts, and gives its address once it answers."""
    with tempfile.TemporaryDirectory(prefix="beam-fmt-") as folder, _ignoring_lost_connections():
        command, port = _command(options, Path(folder))
        log = Path(folder, "log")
        with (
            log.open("wb") as sink,
            subprocess.Popen(command, stdout=sink, stderr=sink, start_new_session=True) as java,
        ):
            try:
                if not _answers(port, java):
                    reason = log.read_text(errors="replace").strip().partition("\n")[0]
                    raise UsageError(f"Beam's job server did not start: {reason}. {_OTHER_JAR}")
                if is_exposed(java.pid):
                    NEWS.warning(_EXPOSED)
                yield f"localhost:{port}"
            finally:
                java.kill()


def _command(options: Any, folder: Path) -> tuple[list[str], int]:
    server, flink = options.view_as(JobServerOptions), options.view_as(FlinkRunnerOptions)
    if not shutil.which(server.job_server_java_launcher):
        raise UsageError("Flink needs Java 11 or later. Install it, or use --runner direct.")
    jar = flink.flink_job_server_jar
    if jar and "://" not in jar and not os.path.isfile(jar):
        raise UsageError(f"No job server jar found at {jar}. Check the path.")
    server.artifacts_dir = server.artifacts_dir or str(folder / "artifacts")
    server.expansion_port = server.expansion_port or -1  # Our graph has no use for that service.
    try:
        (java, *arguments), address = FlinkJarJobServer(options).subprocess_cmd_and_endpoint()
    except (RuntimeError, OSError) as error:
        raise UsageError(f"Beam could not download its job server. {_OTHER_JAR}") from error
    if flink.flink_master in MAGIC_HOST_NAMES and "FLINK_CONF_DIR" not in os.environ:
        (folder / "config.yaml").write_text(_ON_LOOPBACK)
        arguments += ["--flink-conf-dir", folder]
    # On Linux, Java then ends even if this process is killed.
    tether = ["setpriv", "--pdeathsig", "KILL"] if shutil.which("setpriv") else []
    at = arguments.index("-jar")
    arguments[at : at + 2] = job_server_on_loopback(java, arguments[at + 1], folder)
    command = [*tether, java, f"-Djava.io.tmpdir={folder}", *map(str, arguments)]
    return command, int(address.rpartition(":")[2])


def _answers(port: int, java: subprocess.Popen[bytes]) -> bool:
    while java.poll() is None:
        with contextlib.suppress(OSError), socket.create_connection(("localhost", port), 1):
            return True
        time.sleep(0.1)
    return False


@contextlib.contextmanager
def _ignoring_lost_connections() -> Iterator[None]:
    """Silences the tracebacks that Beam's listening threads would print when Java ends."""
    former, earlier = threading.excepthook, set(threading.enumerate())

    def hook(failure: threading.ExceptHookArgs) -> None:
        if not failure.exc_type.__module__.startswith("grpc"):
            former(failure)

    threading.excepthook = hook
    try:
        yield
    finally:
        for thread in set(threading.enumerate()) - earlier:
            if thread.name.startswith(_LISTENERS):
                thread.join(2)
        threading.excepthook = former
