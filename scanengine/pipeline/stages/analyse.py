"""What follows from the posterior: every analysis that `analysis/registry.py` lists."""

from typing import Any

from pydantic_core import to_json

from scanengine.inputs import Inputs
from scanengine.pipeline.run import Run
from scanengine.pipeline.stage import Groups, Stage
from scanengine.study.schema import Study


class Analyse(Stage):
    """Runs the analyses that are switched on and that the study has the data for."""

    name, revision = "analyse", 3
    is_by_value = True

    def is_wanted(self, inputs: Inputs) -> bool:
        return inputs.has_data or "analyses" in inputs.study.model_fields_set

    def check(self, inputs: Inputs) -> None:
        from scanengine.analysis.registry import ANALYSES, analysis_settings

        study, settings = inputs.study, analysis_settings(inputs.study)
        for analysis in ANALYSES:
            if inputs.has_data or not analysis.needs_posterior:
                analysis.check(inputs)
            elif analysis.name in study.analyses and not isinstance(settings[analysis.name], bool):
                found = "needs a posterior, and so data to fit"
                fix = "Give an observable `data`, or remove this key."
                raise study.error(("analyses", analysis.name), found, fix)

    def settings(self, study: Study) -> Any:
        from scanengine.analysis.registry import ANALYSES
        from scanengine.inference.assembly import prior_settings

        own = {each.name: each.settings(study) for each in ANALYSES if not each.is_presentation}
        return own, prior_settings(study)  # Without data, no earlier stage depends on the prior.

    def presentation(self, study: Study) -> Any:
        from scanengine.analysis.registry import ANALYSES
        from scanengine.inference.quantities import derived_settings

        # A hash ignores the order of a mapping, which is also the order of the figures.
        shown = [to_json(each.settings(study)) for each in ANALYSES if each.is_presentation]
        return shown, derived_settings(study)

    def run(self, run: Run) -> Groups:
        return _analyse(run, is_refresh=False)

    def refresh(self, run: Run) -> Groups:
        return _analyse(run, is_refresh=True)


def _analyse(run: Run, is_refresh: bool) -> Groups:
    from scanengine.analysis.base import AnalysisRun
    from scanengine.analysis.registry import ANALYSES

    work = AnalysisRun(run)
    for analysis in ANALYSES:
        if analysis.settings(run.study) and (run.has("posterior") or not analysis.needs_posterior):
            work.groups |= analysis.refresh(work) if is_refresh else analysis.compute(work)
    return work.groups
