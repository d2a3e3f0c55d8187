"""The emulator of all design points, and its hold-out validation."""

from typing import Any

from scanengine.inputs import Inputs, Simulation
from scanengine.pipeline.run import Run
from scanengine.pipeline.stage import Groups, Stage
from scanengine.study.schema import Study
from scanstore import open_group

# The cost of a fit grows as the cube of the points, so a larger study has to ask for it.
_MOST_POINTS_UNASKED = 1000
_MOST_BINS_UNASKED = 5000


class Emulate(Stage):
    """Fits the emulator, and predicts each design point without that point."""

    name, revision = "emulate", 3
    is_by_value = True

    def is_wanted(self, inputs: Inputs) -> bool:
        """A study that does not ask for it gets it too, if it is a small Monte-Carlo campaign."""
        origin, study = inputs.origin, inputs.study
        if inputs.has_data or study.wants_emulator is not None:
            return study.wants_emulator is not False
        if isinstance(origin, Simulation) and origin.is_deterministic:
            return False
        points = origin.design.size(study) if isinstance(origin, Simulation) else len(origin.design)
        return 1 < points <= _MOST_POINTS_UNASKED and not study.space.levels

    def settings(self, study: Study) -> Any:
        return study.emulator, study.space

    def run(self, run: Run) -> Groups:
        from scanengine.closure.emulate import fit_and_validate

        if not (run.inputs.has_data or run.study.wants_emulator):
            value = open_group(run.writer.path, "predictions")["value"]
            if value.sizes["bin"] > _MOST_BINS_UNASKED or value.count("point").min() < 2:
                run.progress.say("No emulator is fitted: the bins are too many, or too empty.")
                return {}
        return fit_and_validate(run)

    def fingerprint(self, run: Run, previous: str) -> str:
        """The record of a stage that fitted nothing lapses once the study asks for a fit."""
        is_empty = self.name in run.records and not run.records[self.name]["groups"]
        return "" if is_empty and run.study.wants_emulator else super().fingerprint(run, previous)
