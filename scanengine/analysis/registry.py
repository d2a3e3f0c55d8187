"""The list of all analyses, in the order in which they are computed and shown."""

from typing import Any

from scanengine.analysis import bands, evidence, predictive, pulls, sobol, tension, variants
from scanengine.analysis.base import Analysis
from scanengine.errors import suggest
from scanengine.figures.results import Results
from scanengine.study.schema import Study

ANALYSES: list[Analysis] = [
    predictive.Predictive(),
    tension.Tension(),
    evidence.Evidence(),
    pulls.Pulls(),
    variants.Variants(),
    bands.Bands(),
    sobol.Sobol(),
]


def analysis_settings(study: Study) -> dict[str, Any]:
    """Check the study's section `analyses`, and return the settings of every analysis by name."""
    names = [analysis.name for analysis in ANALYSES]
    for key in study.analyses:
        if key not in names:
            raise study.error(("analyses", key), f"unknown key '{key}'", suggest(key, names))
    settings = {analysis.name: analysis.settings(study) for analysis in ANALYSES}
    groups = [entry.group for entry in study.observables.values() if entry.group]
    constants = [key for band in settings["bands"].values() for key in band.at]
    for key in study.labels:
        what = "derived quantity, group or constant of a band"
        study.require(key, [*study.derived, *groups, *constants], what, ("labels", key))
    return settings


def stored_analyses(results: Results) -> list[Analysis]:
    """Return the analyses whose groups a store holds."""
    return [analysis for analysis in ANALYSES if analysis.name in results]
