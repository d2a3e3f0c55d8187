"""A study may change its observables and systems, and still continue the events of its store."""

import re
from collections.abc import Collection, Iterable
from dataclasses import replace
from typing import Any

from scanengine.inputs import Simulation
from scanengine.pipeline.ledger import Ledger, extend, stored_ledger
from scanengine.pipeline.run import Run

_DEFINITIONS = ("simulator", "observables"), ("simulator", "output", "observables")


def continue_events(run: Run, has_events: bool, accept_edits: bool) -> set[str]:
    """Give the run its ledger, and a simulator that makes the events as the store's were made.

    Return the names of the systems that either the store or the study lacks.
    """
    origin, identity = run.inputs.origin, run.writer.attributes.get("identity", {})
    assert isinstance(origin, Simulation)
    stored = stored_ledger(identity) if has_events else Ledger()
    begun = {name: own for name, own in stored.items() if run.has(f"batches/{name}")}
    first = {
        name: {key: entry["definition"] for key, entry in account["tables"][0].items()}
        for name, account in begun.items()
    }
    for name in stored.keys() - begun.keys():  # Its media may exist, so it keeps its seeds.
        stored[name]["tables"] = []
    systems = {key.split(" ", 1)[1]: own for key, own in identity.get("systems", {}).items()}
    strata = {name: own["strata"] for name, own in systems.items() if name in begun}
    origin = replace(origin, simulator=origin.simulator.continuing(first, strata))
    ledger = extend(stored, origin.systems, accept_edits)
    run.inputs = replace(run.inputs, origin=replace(origin, ledger=ledger))
    names = {system.name for system in origin.systems}
    return (names | ledger.keys()) - (names & begun.keys()) if has_events else set()


def is_free(keys: tuple[str, ...], systems: Collection[str]) -> bool:
    """Tell whether a part of the identity is about observables, or about one of these systems."""
    is_definition = any(keys[: len(start)] == start for start in _DEFINITIONS)
    is_size = keys[0] == "systems" and keys[2:3] == ("observables",)
    return keys[0] == "ledger" or is_definition or is_size or _mentions(keys, systems)


def carry_over(old: dict[str, Any], new: dict[str, Any], systems: Collection[str]) -> None:
    """Copy into the `new` identity what the old one says of these systems, in case they return."""
    for key, value in old.items():
        if key not in new and _mentions([key], systems):
            new[key] = value
        elif isinstance(value, dict) and isinstance(new.get(key), dict):
            carry_over(value, new[key], systems)


def _mentions(keys: Iterable[str], systems: Collection[str]) -> bool:
    return any(word in systems for key in keys for word in re.split(r"[\s\[\]]", key))
