"""On this machine: Beam's in-process runner, with the tasks in a pool of processes.

Beam's own multi-process mode would open unauthenticated ports on every interface, and the bare name
DirectRunner would download Prism.
"""

import threading
from collections.abc import Callable, Sequence
from typing import Any

from beam_fmt.work.inputs import Block
from beam_fmt.work.job import Job
from beam_fmt.work.passes import process_block
from beam_fmt.work.pool import Progress, Session
from pipelines.runners.base import Runner
from pipelines.runners.quiet import import_beam, leaving_logging_alone

_WORTH_A_POOL = 4 * 2**20
_TIME_TO_END = 120


class Local(Runner):
    def check(self, paths: Sequence[str]) -> None:
        if self.beam_args:
            import_beam()
            from pipelines.runners.beam_options import check_beam_args

            check_beam_args(self.beam_args)

    def rehearse(self, job: Job) -> int:
        options = self._beam_options()
        from pipelines.runners.graph import graph_size

        return graph_size(job, options)

    def run(self, job: Job, blocks: list[Block], progress: Progress) -> None:
        workers = pool_size(self.options.workers, job, blocks)
        run_in_pool(job, blocks, workers, progress, self._beam_options, starts_early=True)

    def _beam_options(self) -> Any:
        import_beam()
        from pipelines.runners.beam_options import beam_options

        return beam_options(self.beam_args, "FnApiRunner")


def pool_size(workers: int | None, job: Job, blocks: list[Block]) -> int:
    """One block that cannot be cut still makes many tasks later on, unless it is small."""
    most = len(blocks) if job.input_size < _WORTH_A_POOL else None
    if most == 1:
        return 1
    import loky

    workers = workers or int(loky.cpu_count())
    return min(workers, most or workers)


def run_in_pool(
    job: Job,
    blocks: list[Block],
    workers: int,
    progress: Progress,
    options: Callable[[], Any],
    *,
    starts_early: bool = False,
) -> None:
    """For a runner whose workers are threads of this process.

    With `starts_early`, the pool reads blocks while `options` is still importing Beam.
    """
    progress("Reading", 0, sum(part.size for block in blocks for _, part in block.parts))
    session = Session(job.run_id, workers, progress)
    # Beam turns an interrupt inside a step into an error of its own, so it gets its own thread.
    # An interrupted `join` would mark that thread as ended, hence the event.
    ended = threading.Event()
    beam = threading.Thread(target=_run, args=(job, workers, options, session, ended), daemon=True)
    try:
        with session:
            for block in blocks if starts_early else ():
                session.start_early(block.number, process_block, job, block)
            beam.start()
            while not (ended.wait(0.05) or session.error):
                pass
            if session.error:
                raise session.error
    except BaseException as error:
        # The tasks are cancelled, so Beam soon runs dry. Ctrl-C need not wait for its import.
        if beam.is_alive():
            ended.wait(0.5 if starts_early and not isinstance(error, Exception) else _TIME_TO_END)
        raise


def _run(
    job: Job, workers: int, options: Callable[[], Any], session: Session, ended: threading.Event
) -> None:
    try:
        with leaving_logging_alone():  # After an interrupt, this thread can outlast its runner.
            settled = options()
            from pipelines.runners.graph import pipeline_of
            from transforms.tasks import hosting

            with hosting(job, workers), pipeline_of(job, settled) as pipeline:
                pipeline.run(test_runner_api=False).wait_until_finish()
    except BaseException as error:
        session.error = session.error or error
    finally:
        ended.set()
