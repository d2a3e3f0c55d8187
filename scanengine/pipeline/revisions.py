"""Events that another revision of our code has made keep their results, but cannot be continued."""

from scanengine.errors import InputError
from scanengine.inputs import Simulation
from scanengine.pipeline.run import Run


def other_revisions(run: Run) -> list[str]:
    """Describe each part of our code whose results have changed since the events were made."""
    origin = run.inputs.origin
    now = origin.simulator.revisions() if isinstance(origin, Simulation) else {}
    then = run.writer.attributes.get("identity", {}).get("revisions", {})
    changed = {name: then.get(name, 1) for name in now if then.get(name, 1) != now[name]}
    return [f"'{name}' had revision {was} and now has {now[name]}" for name, was in changed.items()]


def refuse_other_revisions(run: Run) -> None:
    """Refuse to add batches to those of another revision. Their statistics can still be redone."""
    if changes := other_revisions(run):
        found = f"its events cannot be continued, because {' and '.join(changes)}"
        fix = "Ask for no further batches, or start another store with --store."
        raise InputError(run.writer.path, found, fix)
