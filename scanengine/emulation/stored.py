"""The arrays of /emulator. One formula predicts from them, whatever the method and the kernel."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from scanengine.emulation.gp.average import Average
from scanengine.emulation.gp.kernels import AVERAGE
from scanengine.emulation.gp.process import Processes
from scanengine.emulation.methods import METHODS

_AVERAGE = {
    "unit": ("point", "parameter"),
    "score": ("component", "point"),
    "noise": ("component", "point"),
    "local": ("component", "point"),
    "anchor": ("point",),
    "member_kernel": ("member",),
    "member_power": ("member", "parameter"),
    "member_hyper": ("component", "member", "hyperparameter"),
    "share": ("component", "member"),
    "inflation": ("component",),
    "weight": ("component", "member", "point"),
    "precision": ("component", "member", "point"),
    "gain": ("component",),
    "scatter": ("component",),
}


def process_arrays(processes: Processes | Average) -> dict[str, tuple[tuple[str, ...], Any]]:
    """Return {name: (dimensions, array)}. A single kernel is written as an average of one."""
    if isinstance(processes, Average):
        average, own = processes, {"hyper": Processes.STORED["hyper"]}
    else:
        average, own = Average.of_one(processes), processes.STORED
    arrays = {name: (dims, np.asarray(getattr(average, name))) for name, dims in _AVERAGE.items()}
    return arrays | {name: (dims, getattr(processes, name)) for name, dims in own.items()}


def read_processes(arrays: Mapping[Any, Any], method: str, kernel: str) -> Processes | Average:
    """Rebuild the processes, without fitting anything."""
    if kernel == AVERAGE:
        fields: dict[str, Any] = {
            name: np.array(arrays[name]) for name in _AVERAGE if name in arrays
        }
        shape = len(fields["member_kernel"]), fields["unit"].shape[1]
        fields.setdefault("member_power", np.ones(shape))  # The stage's revision 2 took no roots.
        fields["member_kernel"] = tuple(fields["member_kernel"].tolist())
        return Average(**fields)
    kind = METHODS[method].process_class()
    return kind.condition(kernel, **{name: np.array(arrays[name]) for name in kind.STORED})
