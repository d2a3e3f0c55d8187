"""The shape and the labels of an observable that is more than a plain row of bins."""

import json
from dataclasses import dataclass, field
from hashlib import sha256
from typing import Any, Self

import numpy as np

from scanengine.simulators.model import plain


@dataclass(frozen=True)
class Layout:
    """An observable's values are stored flat, in C order, and this is how to fold them again.

    Attributes:
        dims: The names of the dimensions, if it is an xarray object.
        digest: The hash of that object's coordinates and units, which all batches must share.
        labels: Its `coords` and `attrs`. Only the first batches bring them along.
    """

    shape: tuple[int, ...]
    dims: tuple[str, ...] = ()
    digest: str = ""
    labels: dict[str, Any] = field(default_factory=dict, compare=False)

    @classmethod
    def of(cls, value: Any) -> Self:
        if not hasattr(value, "coords"):
            return cls(np.shape(value))
        if not value.dims:  # A single number may say where it was taken, as a maximum does.
            value = value.reset_coords(drop=True)
        coords = {
            str(name): (tuple(map(str, each.dims)), np.asarray(each), _as_json(each.attrs))
            for name, each in value.coords.variables.items()
        }
        content = sorted(
            (name, dims, values.tolist()) for name, (dims, values, _) in coords.items()
        )
        described = {"": value, **value.coords.variables}.items()
        units = sorted((str(k), str(v.attrs["units"])) for k, v in described if "units" in v.attrs)
        labels = {"coords": coords, "attrs": _as_json(value.attrs)}
        digest = sha256(repr([*content, *units]).encode()).hexdigest()[:16]
        return cls(value.shape, tuple(map(str, value.dims)), digest, labels)

    @property
    def is_plain(self) -> bool:
        return len(self.shape) == 1 and not self.dims

    def misfit(self, value: Any) -> str:
        """Say how a value differs from the others of its observable; say nothing if it does not."""
        has_labels = self.dims or (self.digest and hasattr(value, "coords") and not value.dims)
        if not has_labels and (
            np.shape(value) == self.shape or (not self.shape and np.size(value) == 1)
        ):
            return ""
        other = Layout.of(value)
        if other.dims != self.dims and (other.dims or other.shape == self.shape):
            return f"the dimensions {other.dims}, and not {self.dims} as elsewhere"
        if other.shape != self.shape:
            return f"shape {other.shape}, and not {self.shape} as elsewhere"
        if other.digest != self.digest:
            return (
                "other coordinates or units than elsewhere. All points share them, so return a "
                "coordinate that varies as an output of its own"
            )
        return ""


def _as_json(attributes: Any) -> Any:
    return json.loads(json.dumps({str(k): v for k, v in attributes.items()}, default=plain))
