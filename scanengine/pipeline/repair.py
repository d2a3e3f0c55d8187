"""Turns the lost and damaged files of a store into work to be done again."""

from scanengine.errors import RunError
from scanengine.inputs import Simulation
from scanengine.pipeline.identity import holds_events
from scanengine.pipeline.plan import DESIGN, SIMULATE, STAGES
from scanengine.pipeline.recount import give_up_events
from scanengine.pipeline.revisions import other_revisions
from scanengine.pipeline.run import Run
from scanstore.integrity import describe


def repair(run: Run) -> None:
    """Check every file. Restore what has a copy, and mark the stages that make the rest."""
    lost = give_up_events(run, run.writer.repair())
    if run.has("design") and not any(key.startswith("design/") for key in lost):
        lost += _blank_in_design(run)
    if not lost:
        return
    groups = {key.split("/")[0] for key in lost}
    if _lost_axes(run, lost) or "design" in groups:
        _start_afresh(run, lost)
        return
    if groups & {"batches", "media"} and (changes := other_revisions(run)):
        found = f"{describe(lost)}. They cannot be made again, because {' and '.join(changes)}"
        raise RunError(f"{run.writer.path}: {found}. Restore them, or use the older release.")
    run.progress.say(f"In {run.writer.path}, {describe(lost)}. They will be made again.")
    records, first = run.records, len(STAGES)
    for position, stage in reversed(list(enumerate(STAGES))):
        record = records.get(stage.name)
        own = groups & {*(record["groups"] if record else ()), *stage.fills}
        # The design is never retracted, since a fresh one could have other points than the batches.
        is_kept = stage is DESIGN or (stage is SIMULATE and "failures" not in own)
        if own and is_kept and record and "revision" in record:
            record["presentation"] = None  # The later stages stay if the numbers come out the same.
        elif own:
            first = position
    run.retract(stage.name for stage in STAGES[first:])
    run.writer.withdraw({"/".join(k.split("/")[:2]) for k in lost if k.startswith("checks/")})
    filled = [key for key in lost if key.split("/")[0] in SIMULATE.fills]
    run.writer.discard(filled, stages={name: records[name] for name in run.records})


def _blank_in_design(run: Run) -> list[str]:
    """Name the arrays that have lost a chunk, which a store of format 1 shows only by blanks."""
    design = run.read("design")
    blank = {"value": design["value"].isnull(), "origin": design["origin"].to_numpy() == ""}
    return [f"design/{name}" for name, mask in blank.items() if mask.any()]


def _lost_axes(run: Run, lost: list[str]) -> bool:
    arrays = (key.rpartition("/")[0] for key in lost if key.split("/")[0] in SIMULATE.fills)
    return any(path.startswith("axes/") or run.writer.is_axis(path) for path in arrays)


def _start_afresh(run: Run, lost: list[str]) -> None:
    """Without its design a store's events mean nothing, so only one without events can go on."""
    origin = run.inputs.origin
    if isinstance(origin, Simulation) and not origin.is_replay and holds_events(run.writer.path):
        found = f"{describe(lost)}. Their copies are lost too, and the events need them"
        fix = "Restore them from a backup, or start another store with --store."
        raise RunError(f"{run.writer.path}: {found}. {fix}")
    run.progress.say(f"In {run.writer.path}, {describe(lost)}. Everything will be made again.")
    run.retract(run.records)
    run.writer.withdraw({group for stage in STAGES for group in stage.fills})
