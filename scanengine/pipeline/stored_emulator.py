"""A store's emulator, or those of all its categories, as a regressor."""

from scanengine.emulation.regressor import Regressor
from scanengine.emulation.regressor_by_value import RegressorByValue
from scanengine.errors import InputError
from scanengine.inference.assembly import absolute_bins, reference_covariance
from scanengine.inference.context import read_emulator
from scanengine.study.categories import BY_VALUE, categories
from scanengine.study.space import Space
from scanstore.layout import StorePath, attributes
from scanstore.reading import groups, load_groups, open_group

_COUNTS_SIMULATED_REFERENCE = 3  # An emulator of an earlier revision keeps its published errors.


def load_regressor(store: StorePath) -> Regressor:
    if not {"emulator", f"emulator{BY_VALUE}"} & set(groups(store)):
        fix = "Add `emulator: true` to the study if it has no data, and submit it to the end."
        raise InputError(store, "there is no /emulator", fix)
    space = Space.stored(design := open_group(store, "design"))
    predictions = open_group(store, "predictions")
    if attributes(store)["stages"]["emulate"].get("revision", 1) < _COUNTS_SIMULATED_REFERENCE:
        predictions = predictions.drop_vars("reference_covariance", errors="ignore")
    shared = reference_covariance(predictions), absolute_bins(predictions)

    def load(group: str) -> Regressor:
        stored = load_groups(store, [group])[group]
        return Regressor.stored(space, stored.attrs, read_emulator(stored), *shared)

    if not space.levels:
        return load("emulator")
    columns = [space.names.index(name) for name in space.levels]
    places = space.to_unit(design["value"].to_numpy())[:, columns]
    regressors = {
        tuple(places[each.points[0]].tolist()): load(each.path("emulator"))
        for each in categories(design)
    }
    return RegressorByValue(space, columns, regressors).fitted(regressors)
