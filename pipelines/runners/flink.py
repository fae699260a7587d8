"""Runs jobs on Apache Flink: on a cluster, or else inside Beam's job server on this machine."""

import functools
import math
import os
import time
from collections.abc import Sequence
from typing import Any

import urllib3
from apache_beam.options.pipeline_options import (
    FlinkRunnerOptions,
    GoogleCloudOptions,
    PortableOptions,
)
from apache_beam.portability.api import beam_job_api_pb2
from apache_beam.runners.portability.flink_runner import MAGIC_HOST_NAMES, FlinkRunner
from apache_beam.runners.portability.job_server import ExternalJobServer

from beam_fmt.core.problems import UsageError
from beam_fmt.core.progress import Progress
from beam_fmt.engine.job import Job
from beam_fmt.engine.pool import pool_size
from beam_fmt.inputs.blocks import Block
from pipelines.runners.base import NEWS, Runner
from pipelines.runners.beam_options import beam_options, check_beam_args
from pipelines.runners.cluster import (
    cancelling_on_interrupt,
    failing_in_one_line,
    failure_reason,
    refuse_local,
)
from pipelines.runners.flink_server import job_server
from pipelines.runners.graph import check_options, graph_size, pipeline_of
from pipelines.runners.local import run_in_pool
from pipelines.runners.loopback import worker_pool
from transforms.failures import marked_failure

_EMBEDDED_VERSION = "1.20"
_PAUSES = (10, 20, 40)
"""Seconds before each new attempt. Together they span Flink's wait for a silent machine."""


class Flink(Runner):
    """Runs a job on Flink, through Beam's job server."""

    def check(self, paths: Sequence[str]) -> None:
        check_beam_args(self.beam_args, self._java_options)
        portable = self.settled.view_as(PortableOptions)
        if portable.environment_type is None:
            raise UsageError(
                "Flink's workers need beam-fmt. Name an image with --worker-image, or a worker pool"
                " with `-- --environment_type=EXTERNAL --environment_config=HOST:PORT`."
            )
        if portable.environment_type == "DOCKER":
            refuse_local(paths, "Workers in Docker")
        self.is_remote = portable.environment_type != "LOOPBACK"
        check_options(self.settled)
        if not self.options.dry_run:
            _ = self._endpoint

    def rehearse(self, job: Job) -> int:
        return graph_size(job, self.settled)

    def run(self, job: Job, blocks: list[Block], progress: Progress) -> None:
        options = self.settled
        portable = options.view_as(PortableOptions)
        portable.job_endpoint = self._endpoint
        flink = options.view_as(FlinkRunnerOptions)
        naming = options.view_as(GoogleCloudOptions)
        naming.job_name = f"{naming.job_name or 'beam-fmt'}-{job.run_id[:12]}"
        workers = pool_size(self.options.workers, job, blocks)
        flink.parallelism = flink.parallelism if flink.parallelism > 0 else workers
        with failing_in_one_line("Flink failed", "Run the same command again to resume."):
            if self.is_remote:
                with cancelling_on_interrupt(lambda: _cancel(flink.flink_master, naming.job_name)):
                    _run_persistently(job, options)
            else:
                portable.environment_type = "EXTERNAL"
                portable.environment_config = self.enter_context(worker_pool())
                run_in_pool(job, blocks, workers, progress, lambda: options)

    @functools.cached_property
    def settled(self) -> Any:
        """Gives Beam's options for the job, fitted to the cluster's version and slots."""
        options, image = self.options, self.options.worker_image
        given = beam_options(self.beam_args, "FlinkRunner", flink_master=options.flink_master)
        master = FlinkRunner.add_http_scheme(given.view_as(FlinkRunnerOptions).flink_master)
        overview = {} if master in MAGIC_HOST_NAMES else _overview(master)
        is_here = master in MAGIC_HOST_NAMES or _is_one_local_worker(master, overview)
        settled = beam_options(
            self.beam_args,
            "FlinkRunner",
            flink_version=_version(overview),
            parallelism=options.workers or overview.get("slots-total") or None,
            environment_type="DOCKER" if image else "LOOPBACK" if is_here else None,
            environment_config=image,
            sdk_worker_parallelism=_python_workers(master, overview),
            # Workers could fetch this list of packages only from a folder that all machines share.
            experiments="disable_logging_submission_environment",
        )
        settled.view_as(FlinkRunnerOptions).flink_master = master
        return settled

    @functools.cached_property
    def _endpoint(self) -> str | None:
        """Gives the job server's address. One is started unless the user has one or needs none."""
        options = self.settled
        endpoint: str | None = options.view_as(PortableOptions).job_endpoint
        flink = options.view_as(FlinkRunnerOptions)
        if endpoint or (flink.flink_submit_uber_jar and flink.flink_master not in MAGIC_HOST_NAMES):
            return endpoint
        return self.enter_context(job_server(options))

    def _java_options(self) -> list[str]:
        if not self._endpoint:
            return []
        with failing_in_one_line("The job server did not answer", "Check --job_endpoint."):
            service = ExternalJobServer(self._endpoint, timeout=60).start()
            request = beam_job_api_pb2.DescribePipelineOptionsRequest()
            described = service.DescribePipelineOptions(request)
        return [option.name for option in described.options]


def _run_persistently(job: Job, options: Any) -> None:
    """Runs the job, and resumes it if Flink gives it up, as it does when it loses a machine."""
    for pause in (*_PAUSES, None):
        try:
            with pipeline_of(job, options) as pipeline:
                pipeline.run(test_runner_api=False).wait_until_finish()
            return
        except RuntimeError as error:
            if pause is None or marked_failure(str(error)) or "state FAILED" not in str(error):
                raise
            NEWS.info("Flink failed: %s. Resuming in %d seconds.", failure_reason(error), pause)
            time.sleep(pause)


def _overview(master: str) -> dict[str, Any]:
    """Asks for the cluster's version and slots. Without them, Beam would use only one slot."""
    try:
        overview: dict[str, Any] = _ask(master, "overview")
    except urllib3.exceptions.SSLError:
        return {}  # Java may have certificates that we lack.
    except (urllib3.exceptions.HTTPError, ValueError):
        raise UsageError(
            f"No Flink cluster answers at {master}. Give its web address with --flink-master."
        ) from None
    return overview


def _python_workers(master: str, overview: dict[str, Any]) -> int:
    """Counts a worker for each slot of a task manager. To Beam, 0 means its cores less one.

    Beam takes 0 to mean its cores less one.
    """
    if master in MAGIC_HOST_NAMES:
        return os.cpu_count() or 0
    return math.ceil(int(overview.get("slots-total", 0)) / int(overview.get("taskmanagers") or 1))


def _is_one_local_worker(master: str, overview: dict[str, Any]) -> bool:
    """Tells whether the cluster is one local task manager. Two would clash over workers' names."""
    host = urllib3.util.parse_url(master).host
    return host in ("localhost", "127.0.0.1") and overview.get("taskmanagers") == 1


def _version(overview: dict[str, Any]) -> str | None:
    version = ".".join(overview.get("flink-version", _EMBEDDED_VERSION).split(".")[:2])
    known = FlinkRunnerOptions.PUBLISHED_FLINK_VERSIONS
    if overview and version not in known:
        raise UsageError(f"Beam does not run on Flink {version}. Use {' or '.join(known)}.")
    return version if version in known else None


def _cancel(master: str, name: str) -> None:
    """Cancels a job through Flink, since Beam's own way only stops waiting for a batch job."""
    for job in _ask(master, "jobs/overview")["jobs"] if master not in MAGIC_HOST_NAMES else ():
        if job["name"] == name:
            _ask(master, f"jobs/{job['jid']}?mode=cancel", "PATCH")


def _ask(master: str, path: str, method: str = "GET") -> Any:
    return urllib3.request(method, f"{master.rstrip('/')}/{path}", timeout=15, retries=False).json()
