"""Sets a driver up with its lock and its cluster, and stops it so that the store can resume."""

import errno
import signal
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from scanengine.batches.supervisor import end_simulator, end_simulators
from scanengine.cluster.cluster import Cluster
from scanengine.cluster.companions import Companions
from scanengine.cluster.pool import Pool
from scanengine.cluster.progress import Progress
from scanengine.errors import RunError, ScanError, Stopped
from scanengine.inputs import Inputs
from scanengine.pipeline.run import Run
from scanengine.pipeline.stages.simulate import partial_predictions
from scanstore.layout import StoreError, read_note
from scanstore.writer import writing


class OutOfTime(Stopped):
    """The driver's own job is about to end."""


@contextmanager
def driving(
    inputs: Inputs,
    store: Path,
    cluster: Cluster,
    quiet: bool,
    deadline: float = float("inf"),
    companions: Companions | None = None,
) -> Iterator[Run]:
    """Yield a `Run`. However it ends, the workers are released and `scan status` is told how."""
    with _disk_errors(store), writing(store) as writer, _terminable():

        def stop_if_asked() -> None:
            if (asked := read_note(store, "cancel")) and asked == read_note(store, "lease"):
                raise Stopped
            if time.time() > deadline:
                raise OutOfTime

        progress, state, message = Progress(writer.path, quiet, stop_if_asked), "done", ""
        try:
            with (
                _disk_errors(store),
                Pool(cluster, writer.path, progress, end_simulator, companions) as pool,
            ):
                if cluster.client:  # Its workers outlive the run, but the simulators should not.
                    pool.callback(pool.release, end_simulators)
                yield Run(inputs, writer, pool, progress, partial_predictions)
        except (Stopped, KeyboardInterrupt):
            state = "stopped"
            raise
        except Exception as error:
            state, message = (
                "failed",
                str(error) if isinstance(error, ScanError | StoreError) else repr(error),
            )
            raise
        finally:
            with suppress(OSError):
                progress.end(state, message)


@contextmanager
def _disk_errors(store: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EACCES, errno.EROFS):
            raise
        fix = "Make room or choose another --store; submitting again resumes."
        raise RunError(f"{error.filename or store}: {error.strerror}. {fix}") from error


@contextmanager
def _terminable() -> Iterator[None]:
    """Let SLURM's warning and a closed terminal stop the run as Ctrl-C does."""

    def stop(number: int, frame: object) -> None:
        signal.signal(number, signal.SIG_IGN)  # A second one must not cut the clean-up short.
        raise KeyboardInterrupt

    is_main = threading.current_thread() is threading.main_thread()
    numbers = (signal.SIGTERM, signal.SIGHUP) if is_main else ()
    taken = [number for number in numbers if signal.getsignal(number) == signal.SIG_DFL]
    for number in taken:
        signal.signal(number, stop)
    try:
        yield
    finally:
        for number in taken:
            signal.signal(number, signal.SIG_DFL)
