"""The simulator itself at the best fit, against the emulator there."""

from collections.abc import Iterator

from scanengine.figures.chart import BLUE, ORANGE, Chart
from scanengine.figures.observables import columns_for, empty_panel
from scanengine.figures.results import Results


def items(results: Results) -> Iterator[Chart]:
    if "verification" not in results:
        return
    check, panels = results["verification"], []
    for each in results.shown:
        value, error, emulated, std = (
            check[key].values[each.bins] for key in ("value", "error", "emulated", "emulated_error")
        )
        panels.append(panel := empty_panel(results, each))
        panel.band(
            "emulator, one standard deviation", each.x, emulated - std, emulated + std, BLUE, 0.3
        )
        panel.points("simulator", each.x, value, ORANGE, error)
    place = ", ".join(f"{v['parameter'].item()} = {v.item():.4g}" for v in check["best_fit"])
    caption = f"New events at {place}, which the emulator has not seen."
    yield Chart(
        "best-fit", "The simulator at the best fit", caption, panels, columns_for(results.shown)
    )
