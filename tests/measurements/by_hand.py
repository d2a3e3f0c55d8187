"""Small tables in each format, and the covariances of their sources written out by hand."""

import json
import re

import numpy as np
import pytest

from scanengine.errors import InputError
from scanengine.formats import yaml_loader

X, Y = np.array([15.0, 25, 35]), np.array([0.5, 0.6, 0.8])
SMOOTH = np.exp(-(np.abs((X[:, None] - X) / 4) ** 1.9))
STAT = 1e-4 * np.eye(3)


def full(shift):
    return np.outer(shift * np.ones(3), shift * np.ones(3))


def smooth(shift):
    return full(shift) * SMOOTH


def as_yaml(errors, title="RAA", values=Y, x=X, qualifiers=None, **more):
    def row(i):
        cells = [
            {"label": k, "symerror": e[i] if type(e) is list else e} for k, e in errors.items()
        ]
        return {"value": values[i], "errors": cells}

    notes = [{"name": name, "value": value} for name, value in (qualifiers or {}).items()]
    y = {"header": {"name": title}, "qualifiers": notes, "values": list(map(row, range(len(x))))}
    bins = [each if type(each) is dict else {"value": each} for each in x]
    axis = {"header": {"name": "PT", "units": "GeV"}, "values": bins}
    return json.dumps({"independent_variables": [axis], "dependent_variables": [y], **more})


def as_csv(errors):
    rows = [["x", "y", *errors]]
    rows += [
        [X[i], Y[i], *(e[i] if type(e) is list else e for e in errors.values())] for i in range(3)
    ]
    return "\n".join(";".join(map(str, row)) for row in rows)


def as_hepdata_csv(errors):
    header = ";".join(["PT", "RAA", *(f"{label} {sign}" for label in errors for sign in "+-")])
    sides = {f"{label}{sign}": size for label, size in errors.items() for sign in "+-"}
    return f"#: name: T\n{header}\n" + as_csv(sides).split("\n", 1)[1]


FORMATS = {"t.yaml": as_yaml, "plain.csv": as_csv, "hepdata.csv": as_hepdata_csv}


def readings(ask):
    """Paste each line that the refusal offers, and return the covariances."""
    with pytest.raises(InputError, match="Paste the line") as refusal:
        ask({})
    lines = re.findall(r"^ +(errors: .*)", str(refusal.value), re.MULTILINE)
    return [ask(yaml_loader.load(line)["errors"]) for line in lines]
