"""Keeps Beam's services on this machine's loopback, since they run any job that they are sent."""

import contextlib
import ipaddress
import subprocess
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import grpc  # type: ignore[import-untyped, unused-ignore]
import psutil  # type: ignore[import-untyped, unused-ignore]
from apache_beam.portability.api import beam_fn_api_pb2_grpc
from apache_beam.runners.worker.worker_pool_main import BeamFnExternalWorkerPoolServicer

_LAUNCHER = """
import java.net.InetAddress;

class OnLoopback {
  public static void main(String[] arguments) throws Exception {
    try {
      var source = InetAddress.class.getDeclaredField("impl");
      source.setAccessible(true);
      var any = source.get(null).getClass().getDeclaredField("anyLocalAddress");
      any.setAccessible(true);
      any.set(source.get(null), InetAddress.getLoopbackAddress());
    } catch (ReflectiveOperationException otherJava) {
      // `is_exposed` finds that out.
    }
    Class.forName("org.apache.beam.runners.flink.FlinkJobServerDriver")
        .getMethod("main", String[].class)
        .invoke(null, (Object) arguments);
  }
}
"""


def job_server_on_loopback(java: str, jar: str, folder: Path) -> list[str]:
    """Gives the Java arguments that replace `-jar JAR`, if this Java can run a source file.

    Whatever host they are given, Beam's Java services listen on "any address". So the job server is
    started by a few lines that first make this mean loopback.
    """
    if b"jdk.compiler" not in subprocess.run([java, "--list-modules"], capture_output=True).stdout:
        return ["-jar", jar]
    source = folder / "OnLoopback.java"
    source.write_text(_LAUNCHER)
    return ["--add-opens=java.base/java.net=ALL-UNNAMED", "-cp", jar, str(source)]


def is_exposed(process: int) -> bool:
    """Tells whether the process listens on all interfaces."""
    sockets = psutil.Process(process).net_connections()
    listening = (each.laddr.ip for each in sockets if each.status == psutil.CONN_LISTEN)
    return any(ipaddress.ip_address(address).is_unspecified for address in listening)


@contextlib.contextmanager
def worker_pool() -> Iterator[str]:
    """Runs Beam's worker pool and gives its address. Some versions of Beam would open it to all."""
    server = grpc.server(ThreadPoolExecutor(), options=[("grpc.so_reuseport", 0)])
    pool = BeamFnExternalWorkerPoolServicer()
    beam_fn_api_pb2_grpc.add_BeamFnExternalWorkerPoolServicer_to_server(pool, server)
    port = server.add_insecure_port("127.0.0.1:0")
    server.start()
    try:
        yield f"127.0.0.1:{port}"
    finally:
        server.stop(1)
