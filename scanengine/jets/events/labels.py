"""What a measure's figures say: the objects that it counts, and the labels of both axes."""

from scanengine.jets.events.measure import Measure, Variable

_SPECIES: dict[object, str] = {
    "charged": "charged hadrons",
    "pi0": r"$\pi^0$",
    "D": "D mesons",
    "D0": r"$\mathrm{D}^0$",
    "D+": r"$\mathrm{D}^+$",
    "D*+": r"$\mathrm{D}^{*+}$",
    "Ds+": r"$\mathrm{D}_s^+$",
    "jets": "jets",
    "charged_jets": "charged jets",
}
_DIVISORS = {
    "event": r"N_\mathrm{ev}",
    "jet": r"N_\mathrm{jet}",
    "photon": r"N_\gamma",
    "area": "N",
}


def labels(measure: Measure, is_ratio: bool) -> dict[str, str]:
    """Return the `subject`, and the `x_label` and `y_label` unless only the user knows them."""
    words = {"subject": _subject(measure)}
    if variable := measure.x_variable():
        words["x_label"] = f"${variable.symbol}$" + f" ({variable.unit})" * bool(variable.unit)
        words["y_label"] = _y_label(measure, variable, is_ratio)
    return words


def _subject(measure: Measure) -> str:
    codes = ", ".join(map(str, measure.codes))
    parts = [_SPECIES.get(measure.species, codes and f"PDG {codes}")]
    if measure.radius:
        parts.append(f"$R$ = {measure.radius:g}")
    if pt := getattr(measure, "pt", None):
        low, high = pt
        parts.append(f"{low:g}\N{EN DASH}{high:g} GeV" if high < 1e9 else f"above {low:g} GeV")
    elif measure.species:
        (low, high), cut = measure.window, r"$|\eta|$" if measure.eta else "$|y|$"
        parts.append(f"{low:g} < " * (low > 0) + f"{cut} < {high:g}")
    return ", ".join(filter(None, parts))


def _y_label(measure: Measure, x: Variable, is_ratio: bool) -> str:
    if measure.normalise == "mean":
        return f"${measure.mean_symbol}$" + ", AA / pp" * is_ratio
    if is_ratio and measure.normalise == "none" and measure.kind == "spectrum":
        return r"$R_\mathrm{AA}$"
    if measure.normalise == "none":
        density, unit = rf"$d\sigma/d{x.symbol}$", f"mb/{x.unit}" if x.unit else "mb"
    else:
        density = rf"$(1/{_DIVISORS[measure.normalise]})\,dN/d{x.symbol}$"
        unit = x.unit and f"1/{x.unit}"
    return f"{density}, AA / pp" if is_ratio else density + f" ({unit})" * bool(unit)
