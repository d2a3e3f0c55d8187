"""The driver: the one process that writes a store. It computes only what is missing or stale.

`adopt` compares the store with the study and needs no workers. `advance` then runs the stages.
"""

from collections.abc import Sequence

from scanengine.hashes import digest
from scanengine.pipeline import identity
from scanengine.pipeline.by_value import for_each_value
from scanengine.pipeline.descriptions import descriptions
from scanengine.pipeline.plan import DESIGN, SIMULATE, STAGES
from scanengine.pipeline.provenance import Record, versions
from scanengine.pipeline.recount import refuse_uncountable
from scanengine.pipeline.repair import repair
from scanengine.pipeline.revisions import other_revisions
from scanengine.pipeline.run import Run
from scanengine.pipeline.stage import Groups, Stage
from scanengine.pipeline.stored_batches import StoredBatches
from scanengine.pipeline.upgrade import complete_records
from scanengine.pipeline.verdicts import judge
from scanengine.verdicts.stored import is_current


def adopt(run: Run, stages: Sequence[Stage], accept_edits: bool, redo: Sequence[Stage]) -> None:
    """Make the store that of this study, or refuse to, and remove the results that are stale."""
    identity_attributes = identity.compare(run, accept_edits)
    repair(run)
    complete_records(run)
    failures = {"failures": run.read("failures")} if run.has("failures") else {}
    if DESIGN in redo or not _is_current(run, DESIGN):
        _publish(run, DESIGN, DESIGN.run(run))
    if batches := StoredBatches.of(run):
        batches.check_observables()
        refuse_uncountable(batches)
    run.writer.commit(**identity_attributes)
    if redo:
        run.retract(stage.name for stage in redo if stage is not DESIGN)
        run.drop_checkpoints()
    is_same_size = _record_wanted_batches(run)
    # Events of another revision take no further batches, so their failed ones are final.
    is_final = is_same_size and failures and other_revisions(run)
    if (SIMULATE.name in run.records or is_final) and not _is_current(run, SIMULATE):
        failed = sum(table.sizes["failure"] for table in failures.values())
        if batches is None or batches.count_missing() <= failed:
            # The later stages stay if this gives the same numbers, as it does after a new label.
            _publish(run, SIMULATE, SIMULATE.refresh(run) | failures)
    _mark_stale(run)
    planned, described = [stage.name for stage in stages], descriptions(run.inputs)
    run.writer.commit(study=run.resolved_study(), planned=planned, descriptions=described)


def pending(run: Run, stages: Sequence[Stage]) -> list[Stage]:
    """Return those of `stages` that are missing or have failed batches, and all to be refreshed.

    A stored stage is refreshed even if it comes after `--until`. Otherwise the store would show
    the values of an old formula under the study's new one.
    """
    retry = run.has("failures") and not other_revisions(run)
    to_run = [s for s in stages if s.name not in run.records or (s is SIMULATE and retry)]
    to_refresh = [name for name, record in run.records.items() if record["presentation"] is None]
    return [stage for stage in STAGES if stage in to_run or stage.name in to_refresh]


def advance(run: Run, stages: Sequence[Stage]) -> None:
    """Run the pending stages in order, and start over whenever one of them adds design points."""
    has_work = bool(pending(run, stages))
    for stage in STAGES:
        if stage not in pending(run, stages):
            continue
        shown = stage.presentation(run.study)
        run.begin(stage.name, digest(_fingerprints(run)[stage.name], shown, versions()))
        is_stored = stage.name in run.records and stage is not SIMULATE
        work = stage.refresh if is_stored else stage.run
        groups = for_each_value(run, work) if stage.is_by_value else work(run)
        if "design" in groups:
            _publish(run, DESIGN, groups)
            _record_wanted_batches(run)
            return advance(run, stages)
        _publish(run, stage, groups)
    if has_work or not is_current(run.writer.attributes):
        run.writer.commit(verdicts=judge(run.writer.path))


def _publish(run: Run, stage: Stage, groups: Groups) -> None:
    """Store a stage's groups and record. An unchanged outcome keeps its recorded versions."""
    fingerprint, old = _fingerprints(run)[stage.name], run.records.get(stage.name)
    outcome = stage.outcome(groups, fingerprint)
    is_unchanged = old is not None and old["outcome"] == outcome
    if not is_unchanged:
        run.retract(later.name for later in STAGES[STAGES.index(stage) + 1 :])
    if stage is not DESIGN:  # It grows in place, since the batches mean nothing without it.
        run.retract([stage.name])
    record = Record(
        fingerprint=fingerprint,
        presentation=digest(stage.presentation(run.study)),
        outcome=outcome,
        revision=stage.revision,
        versions=old["versions"] if old and is_unchanged else versions(),
        groups=sorted({group.split("/")[0] for group in groups}),
    )
    run.publish(stage.name, record, groups, **({} if is_unchanged else {"versions": versions()}))


def _fingerprints(run: Run) -> dict[str, str]:
    """Return the fingerprint that each stage should have, chained through the stored outcomes."""
    fingerprints, previous = {}, ""
    for stage in (stage for stage in STAGES if stage.is_wanted(run.inputs)):
        previous = fingerprints[stage.name] = stage.fingerprint(run, previous)
        if stage.name in run.records and run.records[stage.name]["fingerprint"] == previous:
            previous = run.records[stage.name]["outcome"]
        elif stage is DESIGN:
            break  # The later fingerprints depend on points that are not chosen yet.
    return fingerprints


def _is_current(run: Run, stage: Stage) -> bool:
    record = run.records.get(stage.name)
    wanted = (_fingerprints(run)[stage.name], digest(stage.presentation(run.study)))
    return record is not None and (record["fingerprint"], record["presentation"]) == wanted


def _mark_stale(run: Run) -> None:
    """Remove results that no longer follow from the study, and mark those to be refreshed."""
    wanted = _fingerprints(run)
    run.retract(k for k, record in run.records.items() if record["fingerprint"] != wanted.get(k))
    records = dict(run.records)
    for stage in STAGES:
        record = records.get(stage.name)
        if record and record["presentation"] != digest(stage.presentation(run.study)):
            records[stage.name] = record | {"presentation": None}
    run.writer.commit(stages=records)


def _record_wanted_batches(run: Run) -> bool:
    """Record how many batches the study wants of each system; tell whether that is as before."""
    batches = StoredBatches.of(run)
    wanted = {batches.group(s): list(batches.shape(s)) for s in batches.systems} if batches else {}
    if run.writer.attributes.get("batches") == wanted:
        return True
    run.retract(stage.name for stage in STAGES[1:])
    run.writer.commit(batches=wanted)
    return False
