"""What is imported is declared, and the declared floors work (`make test-lowest`)."""

import ast
import os
import sys
import tomllib
from importlib.metadata import packages_distributions, version
from pathlib import Path

import numpy as np
import pytest
import xarray as xr
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from packaging.version import Version

from scancli.main import app

ROOT = Path(__file__).parents[1]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
RUNTIME = [*PROJECT["dependencies"], *PROJECT["optional-dependencies"]["jets"]]
OURS = {"scanengine", "scanstore", "scancli"}
at_the_floors = pytest.mark.skipif("SCAN_LOWEST" not in os.environ, reason="make test-lowest")

BRICK = """\
name: brick
parameters: {alpha_s: {range: [0.1, 0.5]}}
design: {points: 2}
simulator: {kind: jets, medium: {kind: brick}, pt_hat: [50, .inf]}
sampling: {batches: 1, events: 50}
observables:
  "*": {system: PbPb5020 0-10%}
  hadrons: {measure: {species: charged, eta: 1.0}, bins: [6, 12, 40]}
  jets: {measure: {species: jets, radius: 0.4, eta: 2.0}, bins: [30, 60, 200]}
"""


def imported(*folders):
    """The top-level names that the files import, inside functions too, less Python's own."""
    names = set()
    for file in (file for folder in folders for file in (ROOT / folder).rglob("*.py")):
        for node in ast.walk(ast.parse(file.read_bytes())):
            if isinstance(node, ast.Import):
                names |= {alias.name for alias in node.names}
            elif isinstance(node, ast.ImportFrom) and not node.level:
                names.add(node.module)
    return {name.partition(".")[0] for name in names} - sys.stdlib_module_names - OURS


def undeclared(modules, requirements):
    declared = {canonicalize_name(Requirement(text).name) for text in requirements}
    providers = packages_distributions()
    return {m for m in modules if not declared & {*map(canonicalize_name, providers.get(m, [m]))}}


def floor(requirement):
    (lowest,) = (Version(s.version) for s in requirement.specifier if s.operator == ">=")
    return lowest


def test_all_that_is_imported_is_declared():
    source = imported("scanengine", "storage", "cli")
    assert not undeclared(source, RUNTIME)
    tools = PROJECT["optional-dependencies"]["dev"]
    # `model` is the simulator that some tests write.
    assert not undeclared(
        imported("tests", "validation") - {"tests", "validation", "model"}, RUNTIME + tools
    )
    without_zarr = [text for text in RUNTIME if not text.startswith("zarr")]
    assert undeclared(source, without_zarr) == {"zarr"}


def test_tests_and_benchmarks_do_not_import_each_other():
    def modules(folder):
        return {folder, *(file.stem for file in (ROOT / folder).rglob("*.py"))}

    assert not imported("tests", "validation") & modules("benchmarks")
    assert not imported("benchmarks", "validation") & modules("tests")


@pytest.mark.parametrize("requirement", [*map(Requirement, RUNTIME)], ids=lambda r: r.name)
def test_each_dependency_has_a_floor_that_can_be_installed(requirement):
    installed = Version(version(requirement.name))
    if "SCAN_LOWEST" in os.environ:
        assert installed == floor(requirement)
    assert installed >= floor(requirement)


@pytest.mark.parametrize("name", [c.name or c.callback.__name__ for c in app.registered_commands])
def test_each_command_has_its_help(scan, name):
    assert "Usage" in scan(name, "--help").stdout


def test_a_missing_argument_is_named(scan):
    assert "Missing argument" in scan("submit", expect=2).stderr


@at_the_floors
def test_the_toy_is_calibrated_and_reported(scan, tmp_path):
    scan("init", "toy", tmp_path)
    scan("submit", tmp_path, "--workers", 2)
    scan("report", tmp_path, "--output", tmp_path / "report")
    assert (tmp_path / "report/index.html").is_file()
    strength = xr.open_zarr(tmp_path / "toy.zarr", group="posterior", consolidated=False).strength
    assert abs(strength.mean() - 0.8) < 3 * strength.std()


@at_the_floors
def test_hadrons_and_jets_cross_a_brick(scan, tmp_path):
    (tmp_path / "study.yaml").write_text(BRICK)
    scan("submit", tmp_path, "--workers", 1, "--until", "simulate")
    value = xr.open_zarr(tmp_path / "brick.zarr", group="predictions", consolidated=False).value
    assert value.shape == (2, 4) and np.isfinite(value).all() and (value > 0).all()
