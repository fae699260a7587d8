"""On this machine: Beam's in-process runner, with the tasks in a pool of processes.

Beam's own multi-process mode would open unauthenticated ports on every interface, and the bare name
DirectRunner would download Prism.
"""

import logging
import threading
from collections.abc import Sequence

import loky

from beam_fmt.work.inputs import Block
from beam_fmt.work.job import Job
from beam_fmt.work.passes import process_block
from beam_fmt.work.pool import Progress, Session


def run_locally(
    job: Job, blocks: list[Block], workers: int | None, beam_args: Sequence[str], progress: Progress
) -> None:
    workers = min(workers or loky.cpu_count(), len(blocks))
    progress("Reading", 0, sum(part.size for block in blocks for _, part in block.parts))
    beam_log = logging.getLogger("apache_beam")
    level = beam_log.level
    beam_log.setLevel(logging.CRITICAL)
    with Session(job.run_id, workers, progress) as session:
        for block in blocks:
            session.start_early(block.number, process_block, job, block)
        # Beam turns an interrupt inside a step into an error of its own, so it gets its own thread.
        thread = threading.Thread(target=_run, args=(job, workers, beam_args, session), daemon=True)
        thread.start()
        while thread.is_alive() and not session.error:
            thread.join(0.05)
        if session.error:
            raise session.error
    beam_log.setLevel(level)


def _run(job: Job, workers: int, beam_args: Sequence[str], session: Session) -> None:
    try:
        from pipelines.runners.graph import build_pipeline

        build_pipeline(
            job,
            list(beam_args),
            runner="FnApiRunner",
            direct_running_mode="in_memory",
            direct_num_workers=workers,
            pipeline_type_check=False,
        ).run().wait_until_finish()
    except BaseException as error:
        session.error = session.error or error
