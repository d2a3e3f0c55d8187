"""What the posterior says, and whether it can be quoted."""

from collections.abc import Iterator

from scanengine.figures.page import Finding, interval, written
from scanengine.figures.results import Results

_LEAST_GAIN = 0.05  # nats; a normal prior gains this much if it narrows by a fifth
_LEAST_COST = 1.0  # as if, at given values of the others, a normal prior narrowed by two fifths


def intervals(results: Results) -> Iterator[Finding]:
    values = [f"{name} = {interval(results, name)}" for name in results.varied]
    yield Finding("Results", "Medians, with central 90% intervals:", entries=values)


def convergence(results: Results) -> Iterator[Finding]:
    attrs = results["posterior"].attrs
    yield Finding("Convergence", attrs["verdict"], "fine" if attrs["converged"] else "check")


def peaks(results: Results) -> Iterator[Finding]:
    stored = results["peaks"]
    if stored.sizes["peak"] == 1:
        yield Finding("Peaks", "The posterior has no separate peaks.", "fine")
        return
    remarks = []
    for number, weight in enumerate(stored["weight"].values):
        own = stored["quantiles"].isel(peak=number)
        places = [f"{name} = {written(own.sel(quantity=name))}" for name in results.varied]
        remarks.append(f"Peak {number + 1} has weight {weight:.2f}: {', '.join(places)}.")
    text = (
        f"The posterior has {len(remarks)} separate peaks, which one median and interval do not "
        "describe. These are each one's medians, with central 90% intervals."
    )
    yield Finding("Peaks", text, "check", remarks=remarks)


def prior_edges(results: Results) -> Iterator[Finding]:
    summary = results["summary"]
    edges = zip(summary["quantity"].values, summary["edge"].values, strict=True)
    if pressed := [f"{name} ({edge})" for name, edge in edges if edge]:
        text = f"The posterior presses on an edge of the prior: {', '.join(pressed)}."
        yield Finding("Prior edges", text, "check")
    else:
        yield Finding("Prior edges", "No parameter presses on an edge of its prior.", "fine")


def unconstrained(results: Results) -> Iterator[Finding]:
    if (gains := results["summary"].attrs.get("information_gain")) is None:
        return
    costs = results["summary"].attrs.get("redraw_cost", {})
    flat = [name for name, gain in gains.items() if gain < _LEAST_GAIN]
    tied = [name for name in flat if costs.get(name, 0) > _LEAST_COST]
    reasons = {
        "The data leave these at their prior, so they are not measured": [
            name for name in flat if name not in tied
        ],
        "The data measure these only in combination with another parameter, so each alone keeps "
        "its prior": tied,
    }
    if flat:
        text = " ".join(f"{why}: {', '.join(names)}." for why, names in reasons.items() if names)
        yield Finding("Unconstrained", text, "check")
    else:
        yield Finding("Unconstrained", "The data move every parameter from its prior.", "fine")


def discrepancy(results: Results) -> Iterator[Finding]:
    yield Finding("Discrepancy", results["discrepancy"].attrs["description"])
