"""Closure tests on every fold: the Delta tables, and the choice of the emulator's settings."""

from typing import Any

from scanengine.inputs import Inputs
from scanengine.pipeline.run import Run
from scanengine.pipeline.stage import Groups, Stage
from scanengine.study.schema import Study


class Closure(Stage):
    """Holds out each design point in turn, and infers it back from its own predictions."""

    name, revision = "closure", 3
    is_by_value = True

    def is_wanted(self, inputs: Inputs) -> bool:
        return inputs.study.closure is not None

    def check(self, inputs: Inputs) -> None:
        from scanengine.inference.subsets import check_subsets

        assert inputs.study.closure is not None
        check_subsets(inputs, inputs.study.closure, ("closure",))

    def settings(self, study: Study) -> Any:
        from scanengine.inference.assembly import prior_settings

        return study.closure, study.emulator, prior_settings(study)

    def presentation(self, study: Study) -> Any:
        from scanengine.inference.quantities import derived_settings

        return derived_settings(study)

    def run(self, run: Run) -> Groups:
        from scanengine.closure.grid import closure_tests
        from scanengine.closure.warm_up import warm_up_companion, warm_up_driver

        if run.pool.expect_long_work(warm_up_companion):
            warm_up_driver()
        return closure_tests(run)

    def refresh(self, run: Run) -> Groups:
        from scanengine.closure.chosen import refresh_folds

        return refresh_folds(run)
