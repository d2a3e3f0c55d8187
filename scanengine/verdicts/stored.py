"""The warnings that a driver leaves in its store, so that `scan status` need not read results."""

import json
from hashlib import sha256
from typing import Any

# Raise this when a release judges the same results differently. Stores are then judged anew.
REVISION = 2


def finished_stages(attributes: dict[str, Any]) -> list[str]:
    """Name the stages that are stored and do not wait to be refreshed or mended."""
    # The records of version 0.1 have no presentation at all.
    return [
        k for k, record in attributes.get("stages", {}).items() if record.get("presentation", 1)
    ]


def unfinished(attributes: dict[str, Any]) -> str:
    """Return a sentence on the stages that are still to come, or "" if there are none."""
    done = finished_stages(attributes)
    waiting = ", ".join(s for s in attributes.get("planned", ["design"]) if s not in done)
    return waiting and f"The run has not finished. Still to come: {waiting}."


def stamp(attributes: dict[str, Any]) -> str:
    """Hash what the warnings are about, so that they lapse when a stage is removed or added."""
    subject = [REVISION, *(attributes.get(key) for key in ("stages", "planned", "study"))]
    return sha256(json.dumps(subject, sort_keys=True).encode()).hexdigest()[:16]


def is_current(attributes: dict[str, Any]) -> bool:
    """Tell whether the root attributes hold the warnings of the results that are there now."""
    return bool(attributes.get("verdicts", {}).get("stamp") == stamp(attributes))
