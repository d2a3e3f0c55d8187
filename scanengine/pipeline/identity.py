"""Simulated events are never thrown away: a change that would invalidate them is refused."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from scanengine.errors import InputError
from scanengine.hashes import file_hash
from scanengine.inputs import Inputs, Simulation
from scanengine.pipeline.continuation import carry_over, continue_events, is_free
from scanengine.pipeline.ledger import stored_ledger
from scanengine.pipeline.revisions import refuse_other_revisions
from scanengine.pipeline.run import Run
from scanengine.simulators.model import plain
from scanengine.simulators.program import LIBRARY
from scanstore.events import event_groups
from scanstore.layout import write_note
from scanstore.reading import batch_groups, finished, open_array

_ADVICE = "Undo the change, or start another store with --store."
_HASH = re.compile("[0-9a-f]{32,}")
_REFERENCE = ("simulator", "output", "reference")  # The parameters of a program's pp events.


def identity(inputs: Inputs) -> dict[str, Any]:
    """Return, as JSON, all that decides a batch's sums apart from its position."""
    study, origin = inputs.study, inputs.origin
    record: dict[str, Any] = {"simulator": {"kind": study.simulator.kind}}
    if isinstance(origin, Simulation):
        simulator, systems = origin.simulator, origin.systems
        record |= {"seed": study.seed, "parameters": list(study.parameters)}
        record["simulator"] |= simulator.identity()
        record["sampling"] = {"events": origin.sampling.events}
        if origin.is_deterministic:
            record["sampling"] = "none"
        if any(len(system.strata) > 1 for system in systems):
            record["sampling"]["optimise"] = origin.sampling.optimise
        record["systems"] = {
            f"{index} {system.name}": {"strata": system.strata, "observables": system.histograms}
            | ({"shares_noise": True} if system.shares_noise else {})
            for index, system in zip(origin.seed_indices, systems, strict=True)
        }
        record |= {"ledger": origin.ledger} if origin.ledger else {}
        record["files"] = {label: file_hash(path) for label, path in simulator.files().items()}
        record["revisions"] = simulator.revisions()
    return dict(json.loads(json.dumps(record, default=plain)))


def compare(run: Run, accept_edits: bool) -> dict[str, Any]:
    """Refuse a simulator other than that of the stored events; return the attributes to store.

    A store without events has nothing to lose, and starts afresh. So does one whose events are
    read from files. Observables that are counted in events may change, and so may their systems.
    """
    origin, is_continued, others = run.inputs.origin, False, set[str]()
    if isinstance(origin, Simulation) and origin.systems[0].counting:
        is_continued = holds_events(run.writer.path)
        others = continue_events(run, is_continued, accept_edits)
    new, origin = identity(run.inputs), run.inputs.origin
    old, edits = _stored(run, new), _vouched_edits(run, accept_edits)
    if is_continued:
        _complete_revisions(run.writer.attributes["identity"], old, new)
    changes = [each for each in _differences(old, new, ()) if not _is_new(*each)]
    if is_continued:
        changes = [each for each in changes if not is_free(each[0], others)]
        carry_over(old, new, others)
    if not changes:
        return {"identity": new, "edits": edits}
    is_reread = isinstance(origin, Simulation) and origin.is_replay
    same_kind = old["simulator"]["kind"] == new["simulator"]["kind"]
    if not holds_events(run.writer.path) or (is_reread and same_kind):
        return _start_afresh(run, new)
    assert isinstance(origin, Simulation)
    for change in changes:
        if change[0][0] not in ("files", "revisions"):
            raise _setting_error(run, *change)
    edited = [keys[-1] for keys, _, _ in changes if keys[0] == "files"]
    if edited and not accept_edits:
        found = f"has changed since the events in {run.writer.path} were simulated"
        fix = f"{_ADVICE} If the edit cannot change any result, say so with --accept-edits."
        raise InputError(origin.simulator.files().get(edited[0], edited[0]), found, fix)
    if _wants_more(run, origin):
        refuse_other_revisions(run)
    edits = edits + [{"file": label, "was": old["files"].get(label)} for label in edited]
    return {"identity": new | {"revisions": old["revisions"]}, "edits": edits}


def _vouched_edits(run: Run, accept_edits: bool) -> list[dict[str, Any]]:
    """Return the accepted edits. A change in the middle of a run must become one of them."""
    edits = list(run.writer.attributes.get("edits", []))
    if mixed := run.writer.attributes.get("mixed"):
        if not accept_edits:
            fix = "Start another store, or vouch with --accept-edits that the change is harmless."
            raise InputError(run.writer.path, mixed, fix)
        run.writer.commit(mixed="", edits=(edits := [*edits, {"file": mixed, "was": None}]))
    return edits


def _start_afresh(run: Run, new: dict[str, Any]) -> dict[str, Any]:
    write_note(run.writer.path, "slowest", {})
    run.retract(run.records)
    afresh: dict[str, Any] = {"identity": new, "edits": [], "batches_made_by": []}
    afresh |= {"processors": [], "retried": 0, "copies": 0, "repeats": True}
    run.writer.withdraw(["added", "axes", "batches", "checks", "events", "media"], **afresh)
    return afresh


def _setting_error(run: Run, keys: tuple[str, ...], was: Any, now: Any) -> InputError:
    events = f"the events in {run.writer.path} were simulated"
    if _HASH.fullmatch(str(was)) or _HASH.fullmatch(str(now)):
        return run.study.error(keys, f"this has changed since {events}", _ADVICE)
    more = " For more events, raise `batches`." if keys == ("sampling", "events") else ""
    if keys[:3] == _REFERENCE:
        more = f" To keep the reference as it was, add `reference: {{{keys[-1]}: {was!r}}}`."
    return run.study.error(keys, f"this is now {now!r}, but {events} with {was!r}", _ADVICE + more)


def holds_events(store: Path) -> bool:
    """Tell whether any batch of the store is finished."""
    groups = batch_groups(store).values()
    arrays = [open_array(store, f"{group}/sums", lenient=True) for group in groups]
    return bool(event_groups(store)) or any(finished(a, a.shape[:3]).any() for a in arrays)


def _stored(run: Run, new: dict[str, Any]) -> dict[str, Any]:
    """Return the store's identity. A revision that it does not name is the first."""
    old = dict(run.writer.attributes.get("identity", new))
    if "files" in old and "files" in new:
        if "revisions" not in old and new["revisions"]:  # 0.1 hashed its own source instead.
            old["files"] = {key: old["files"][key] for key in old["files"] if key in new["files"]}
        old["revisions"] = {key: old.get("revisions", {}).get(key, 1) for key in new["revisions"]}
    return old


def _complete_revisions(stored: dict[str, Any], old: dict[str, Any], new: dict[str, Any]) -> None:
    """Take as it is the code that only added observables use, and remember what others used."""
    known = stored.get("revisions", {})
    if known and new["ledger"] != stored_ledger(stored):
        old["revisions"] = new["revisions"] | known
    for each in (old, new):
        each["revisions"] = known | each["revisions"]


def _is_new(keys: tuple[str, ...], was: Any, now: Any) -> bool:
    """Tell whether a difference is only in what was recorded. The replay vouches for those.

    Stores of 0.1 name neither libraries nor all of the reference, and a login node may be unable
    to find the libraries that a job's environment does.
    """
    is_library = keys[0] == "files" and keys[-1].startswith(f"{LIBRARY}[")
    return (is_library and None in (was, now)) or (keys[:3] == _REFERENCE and was is None)


def _wants_more(run: Run, simulation: Simulation) -> bool:
    """Tell whether the study asks for more points or batches than the store has room for."""
    wanted = simulation.shapes(simulation.design.total(run.study))
    groups = batch_groups(run.writer.path)
    stored = {name: open_array(run.writer.path, f"{groups[name]}/sums").shape for name in groups}
    return any(
        name not in stored or any(map(int.__gt__, shape, stored[name]))
        for name, shape in wanted.items()
    )


def _differences(
    old: Any, new: Any, keys: tuple[str, ...]
) -> Iterator[tuple[tuple[str, ...], Any, Any]]:
    if isinstance(old, dict) and isinstance(new, dict):
        for key in old | new:
            yield from _differences(old.get(key), new.get(key), (*keys, key))
    elif json.dumps(old) != json.dumps(new) and old != new:  # NaN equals NaN, and 1 equals 1.0.
        yield keys, old, new
