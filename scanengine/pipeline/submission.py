"""`scan submit`: run here, hand the driver to SLURM, or only show what would be done."""

import time
from dataclasses import dataclass
from pathlib import Path

from scanengine.cluster.cluster import Cluster
from scanengine.cluster.companions import Companions
from scanengine.cluster.slurm import record
from scanengine.cluster.slurm.commands import Queue
from scanengine.errors import InputError, RunError
from scanengine.inputs import Inputs
from scanengine.pipeline import driver, submitted
from scanengine.pipeline.plan import STAGES, plan, position
from scanengine.pipeline.rehearsal import rehearse
from scanengine.pipeline.session import OutOfTime, driving
from scanengine.pipeline.stage import Stage
from scanstore.lock import holder

_LOCK_SECONDS = 120.0


@dataclass(frozen=True)
class Submission:
    """One call of `scan submit`, with the options that `api.submit` explains."""

    inputs: Inputs
    store: Path
    cluster: Cluster
    until: str | None = None
    accept_edits: bool = False
    quiet: bool = False
    redo: str | None = None

    def run(self, companions: Companions | None = None) -> None:
        """Run the stages in this process."""
        stages, scripts = plan(self.inputs, self.until), self.scripts()
        self._refuse_if_queued()
        if scripts:
            self._preflight(scripts)
        with driving(
            self.inputs, self.store, self.cluster, self.quiet, companions=companions
        ) as run:
            if scripts:
                self._announce(scripts, "ended")  # There are worker jobs, but none for the driver.
            driver.adopt(run, stages, self.accept_edits, self._redone())
            driver.advance(run, stages)

    def enqueue(self) -> str | None:
        """Check everything here, then queue the driver if there is work; return its job's id."""
        from scanengine.cluster.slurm import driver_job

        stages, scripts = plan(self.inputs, self.until), self.scripts()
        self._refuse_if_queued(scripts["driver"])  # Under the lock, this would count as a failure.
        self._preflight(scripts)
        with driving(self.inputs, self.store, self.cluster, quiet=True) as run:
            self._refuse_if_queued(scripts["driver"])
            driver.adopt(run, stages, self.accept_edits, self._redone())
            if not driver.pending(run, stages):
                driver.advance(run, stages)  # This only brings the warnings up to date.
                return None
            submitted.keep(self.store, self.inputs, self.cluster, scripts)
            self._announce(scripts, "queued")
            return driver_job.enqueue(scripts["driver"], self.store)

    def run_as_job(self, scripts: dict[str, str] | None) -> None:
        """Run inside the driver's job, and queue a successor before its wall time ends."""
        from scanengine.cluster.slurm import driver_job

        assert self.cluster.profile is not None
        stages, scripts = plan(self.inputs, self.until), scripts or self.scripts()
        end, patience = driver_job.job_end(self.store), time.monotonic() + _LOCK_SECONDS
        while holder(self.store) and time.monotonic() < patience:
            time.sleep(0.5)  # The command that queued this job may still hold the lock.
        with (
            driving(self.inputs, self.store, self.cluster, False, driver_job.deadline(end)) as run,
            driver_job.running(self.cluster.profile, self.store, scripts),
        ):
            try:
                driver.adopt(run, stages, self.accept_edits, self._redone())
                driver.advance(run, stages)
            except OutOfTime:
                if run.pool.most_workers and not run.pool.finished:
                    raise RunError("No task finished in time. Raise `driver.walltime`.") from None
                run.pool.close()  # The workers' jobs may fill the user's limit on jobs.
                submitted.keep(self.store, self.inputs, self.cluster, scripts)
                job = driver_job.hand_over(scripts["driver"], self.store, end)
                run.progress.say(f"Job {job} takes over.")

    def scripts(self) -> dict[str, str]:
        """Return the job scripts by role. There are none unless the cluster is SLURM."""
        if not (self.cluster.is_slurm and (profile := self.cluster.profile)):
            return {}
        from scanengine.cluster.slurm.scripts import scripts

        if not self.cluster.queues_driver:
            return scripts(profile, self.cluster.profile_file, self.store, [], [])
        if (study := self.inputs.study.file) is None:
            raise InputError("study", "a batch job cannot reach a study in memory", "Use a file.")
        arguments = [str(study.absolute()), "--store", str(self.store)]
        arguments += ["--cluster", str(self.cluster.profile_file)]
        arguments += ["--until", self.until] if self.until else []
        arguments += ["--dashboard"] if self.cluster.dashboard else []
        exports = [f"{submitted.VARIABLE}={submitted.fingerprint(self.inputs)}"]
        return scripts(profile, self.cluster.profile_file, self.store, arguments, exports)

    def outline(self) -> str:
        """Describe what a run would do, without changing anything."""
        stages = plan(self.inputs, self.until)
        lines = rehearse(self.inputs, self.store, stages, self.accept_edits, self._redone())
        lines += [f"\n# The {role} job\n{script}" for role, script in self.scripts().items()]
        return "\n".join(lines)

    def __post_init__(self) -> None:
        if self._redone() and self.until and self.until not in [s.name for s in self._redone()]:
            position(self.until, "--until")
            fix = "Leave out --until, or give it a later stage."
            raise InputError("--redo", f"'{self.redo}' comes after --until {self.until}", fix)

    def _redone(self) -> tuple[Stage, ...]:
        return STAGES[position(self.redo, "--redo") :] if self.redo else ()

    def _preflight(self, scripts: dict[str, str]) -> None:
        from scanengine.cluster.slurm import driver_job

        assert self.cluster.profile is not None
        driver_job.preflight(self.cluster.profile, self.cluster.profile_file, self.store, scripts)

    def _announce(self, scripts: dict[str, str], phase: str) -> None:
        from scanengine.cluster.slurm import driver_job

        assert self.cluster.profile is not None
        driver_job.announce(self.cluster.profile, self.store, scripts, phase)

    def _refuse_if_queued(self, script: str | None = None) -> None:
        """Refuse to run beside a driver's job. Only a new job needs SLURM's answer for certain."""
        if script:
            jobs = record.live_drivers(self.store, Queue.of(self.store, "driver", script))
        else:
            jobs, trouble = record.likely_drivers(self.store, fresh=True)
            jobs = [] if trouble else jobs
        if jobs:
            found = f"another driver (job {', '.join(jobs)}) is queued or running for this store"
            raise RunError(f"{self.store}: {found}. Wait for it, or stop it with scan cancel.")
