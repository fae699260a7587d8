"""Runs jobs on Google Cloud Dataflow."""

import contextlib
import importlib
import re
import tempfile
import uuid
from collections.abc import Iterator, Sequence
from typing import Any

from apache_beam.options.pipeline_options import (
    GoogleCloudOptions,
    SetupOptions,
    TestOptions,
    WorkerOptions,
)

from beam_fmt.core.problems import UsageError
from beam_fmt.core.progress import Progress
from beam_fmt.engine.job import Job
from beam_fmt.inputs.blocks import Block
from pipelines.runners.base import NEWS, Runner
from pipelines.runners.beam_options import beam_options, check_beam_args
from pipelines.runners.cluster import cancelling_on_interrupt, failing_in_one_line, refuse_local
from pipelines.runners.graph import check_options, pipeline_of
from pipelines.runners.wheel import build_wheel

_BUCKET_PATH = r"gs://[a-z0-9][-_a-z0-9.]+[a-z0-9]/.*"


class Dataflow(Runner):
    """Submits a job to Dataflow, and waits for its end unless --no-wait is given."""

    is_remote = True

    def check(self, paths: Sequence[str]) -> None:
        check_beam_args(self.beam_args)
        options = self._settled(dry_run=True)
        _check_location(options.view_as(GoogleCloudOptions))
        refuse_local(paths, "Dataflow's workers")
        try:
            importlib.import_module("apache_beam.runners.dataflow.internal.apiclient")
        except ImportError:
            raise UsageError(
                "Dataflow needs its client. Run: pip install 'beam-fmt[dataflow]'"
            ) from None
        check_options(options)

    def rehearse(self, job: Job) -> int:
        with self._submitted(job, dry_run=True) as result:
            return int(result.job.proto_pipeline.ByteSize())

    def run(self, job: Job, blocks: list[Block], progress: Progress) -> str | None:
        with self._submitted(job) as result:
            cloud = self._settled().view_as(GoogleCloudOptions)
            if cloud.template_location:
                return str(cloud.template_location)
            page = (
                "https://console.cloud.google.com/dataflow/jobs/"
                f"{cloud.region}/{result.job_id()}?project={cloud.project}"
            )
            if self.options.no_wait:
                return page
            NEWS.info("Dataflow is running the job: %s", page)
            with (
                failing_in_one_line("Dataflow failed", f"See {page}"),
                cancelling_on_interrupt(result.cancel),
            ):
                result.wait_until_finish()
        return None

    @contextlib.contextmanager
    def _submitted(self, job: Job, *, dry_run: bool = False) -> Iterator[Any]:
        options = self._settled(dry_run=dry_run)
        setup = options.view_as(SetupOptions)
        if not options.view_as(WorkerOptions).sdk_container_image:
            wheel = build_wheel(self.enter_context(tempfile.TemporaryDirectory()))
            setup.extra_packages = [*(setup.extra_packages or ()), str(wheel)]
        advice = "Put that right and run the same command again."
        with (
            failing_in_one_line("Dataflow did not take the job", advice),
            pipeline_of(job, options) as pipeline,
        ):
            yield pipeline.run(test_runner_api=False)

    def _settled(self, *, dry_run: bool = False) -> Any:
        options = self.options
        settled = beam_options(
            self.beam_args,
            "DataflowRunner",
            project=options.project,
            region=options.region,
            temp_location=options.temp_location,
            max_num_workers=options.workers,
            sdk_container_image=options.worker_image,
            job_name=f"beam-fmt-{uuid.uuid4().hex[:12]}",
        )
        settled.view_as(TestOptions).dry_run = dry_run
        return settled


def _check_location(cloud: Any) -> None:
    """Requires a project, a region and a bucket. Beam would run gcloud, or make a bucket."""
    temp = cloud.temp_location or cloud.staging_location
    given = {"--project": cloud.project, "--region": cloud.region, "--temp-location": temp}
    if missing := [name for name, value in given.items() if not value]:
        raise UsageError(f"Dataflow needs to know where to run. Add {' and '.join(missing)}.")
    if not re.fullmatch(r"[a-z][-a-z0-9:.]+[a-z0-9]", cloud.project):
        raise UsageError(f"--project cannot be {cloud.project!r}. Give the project's id.")
    if not re.fullmatch(r"[a-z]+(-[a-z]+)+\d+", cloud.region):
        raise UsageError(f"--region cannot be {cloud.region!r}. Give one such as us-central1.")
    for location in (temp, cloud.staging_location or temp):
        if not re.fullmatch(_BUCKET_PATH, location):
            raise UsageError(f"Dataflow cannot use {location}. Write gs://BUCKET/FOLDER.")
