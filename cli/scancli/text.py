"""What the commands print."""

import re
import textwrap
from collections import defaultdict
from datetime import timedelta
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from scanengine.pipeline.check import CheckResult
    from scanengine.pipeline.status import Status

_REASONS_SHOWN = 5
_LOG_LINES = 12


def printable(text: str) -> str:
    """Logs and names are text: their escape codes must not reach the terminal."""
    return re.sub(r"\x1b\[[0-9;]*m|[\x00-\x08\x0b-\x1f\x7f-\x9f]", "", text)


def headline(result: "Status") -> str:
    step, line = result.step, f"{result.store}: {result.state}"
    if step["name"]:
        line += f", {step['name']} {step['done']}/{step['total']}"
    if step["rate"]:
        line += (
            f", {step['rate']:.3g} a second, {timedelta(seconds=round(step['seconds_left']))} left"
        )
    return line


def status(result: "Status") -> str:
    lines = [headline(result), "  stages   " + ", ".join(map(" ".join, result.stages.items()))]
    if result.batches["total"]:
        lines.append(
            "  batches  {done} done, {failed} failed, {left} left, of {total}".format(
                **result.batches
            )
        )
    if result.state == "running":
        lines.append(f"  workers  {result.workers}")
    if result.jobs:
        lines.append("  jobs     " + ", ".join(f"{n} {state}" for state, n in result.jobs.items()))
    if result.verdict:
        lines.append(f"  fit      {result.verdict}")
    lines += [f"  warning  {each['check']}: {each['message']}" for each in result.warnings]
    by_reason = defaultdict(list)
    for failure in result.failures:
        by_reason[re.sub(r"\d+(\.\d+)?", "", failure["reason"])].append(failure)
    for failures in sorted(by_reason.values(), key=len, reverse=True)[:_REASONS_SHOWN]:
        lines += _failures(failures)
    if result.message:
        lines.append(result.message)
    if result.state in ("failed", "stopped"):
        lines.append("Submitting again resumes, and retries what failed.")
    return printable("\n".join(lines))


def findings(result: "CheckResult") -> str:
    lines = [*result.data, "The study and its files are valid."]
    if result.batches:
        lines.append(
            f"{result.batches} batches will take about {result.cpu_hours:.3g} CPU hours "
            f"and at most {result.disk_bytes / 1e6:.3g} MB of disk."
        )
    if result.event_bytes:
        size = f"{result.event_bytes / 1e6:.3g} MB"
        lines.append(f"About {size} of that are kept events; `keep_events: false` keeps none.")
    lines += [f"problem: {problem}" for problem in result.problems]
    lines += [f"warning: {warning}" for warning in result.warnings]
    return printable("\n".join(lines))


def _failures(failures: list[dict[str, Any]]) -> list[str]:
    """Describe failures with one reason: where they lie, and the log of the first."""
    first, points = failures[0], sorted({failure["point"] for failure in failures})
    listed = ", ".join(map(str, points[:10])) + (", ..." if len(points) > 10 else "")
    lines = [f"  failed   {first['reason']}", f"    {len(failures)} batches, at points {listed}"]
    for name in first["parameters"]:
        values = [failure["parameters"][name] for failure in failures if failure["parameters"]]
        if any(isinstance(value, str) for value in values):
            span = ", ".join(dict.fromkeys(map(str, values)))
        else:
            span = " to ".join(dict.fromkeys(f"{end:.4g}" for end in (min(values), max(values))))
        lines.append(f"    {name}: {span}")
    if log := "\n".join(first["log"].splitlines()[-_LOG_LINES:]):
        lines.append(textwrap.indent(log, "    | "))
    return lines
