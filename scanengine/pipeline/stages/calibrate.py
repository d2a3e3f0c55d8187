"""The posterior given the measurements."""

from typing import Any

from scanengine.inputs import Inputs
from scanengine.pipeline.run import Run
from scanengine.pipeline.stage import Groups, Stage
from scanengine.study.schema import Study


class Calibrate(Stage):
    """Samples the posterior and summarises it."""

    name, revision = "calibrate", 3
    is_by_value = True

    def is_wanted(self, inputs: Inputs) -> bool:
        return inputs.has_data

    def check(self, inputs: Inputs) -> None:
        from scanengine.inference.discrepancy import check_discrepancy

        self.settings(inputs.study)  # refuses a prior or a sampler that cannot be used
        check_discrepancy(inputs)

    def settings(self, study: Study) -> Any:
        from scanengine.inference.assembly import prior_settings
        from scanengine.inference.fit import sampler_settings

        return prior_settings(study), study.discrepancy, sampler_settings(study)

    def presentation(self, study: Study) -> Any:
        from scanengine.inference.quantities import derived_settings

        return derived_settings(study)

    def run(self, run: Run) -> Groups:
        from scanengine.inference.fit import sample_posterior

        return sample_posterior(run)

    def refresh(self, run: Run) -> Groups:
        from scanengine.inference.fit import refresh_posterior

        return refresh_posterior(run)
