"""The public names are listed and explained, and their examples run."""

import doctest
import inspect
import re
from importlib.metadata import version
from pathlib import Path

import pytest

import scanengine
import scanstore
from scanengine import api

PUBLIC = [getattr(package, name) for package in (scanengine, scanstore) for name in package.__all__]


def test_dir_shows_the_api():
    assert {"submit", "load_emulator", "InputError", "__version__"} <= set(dir(scanengine))
    assert all(hasattr(scanengine, name) for name in dir(scanengine))


def test_the_manuals_reference_has_every_public_name():
    page = (Path(__file__).parents[1] / "docs/api.md").read_text()
    assert set(scanengine.__all__) <= set(re.findall(r":: scanengine\.(\w+)$", page, re.M))


def test_the_version_is_the_installed_one(scan):
    assert scanengine.__version__ == version("scanengine")
    assert scan("--version").stdout.split() == ["scanengine", version("scanengine")]


@pytest.mark.parametrize(
    "member", list(filter(callable, PUBLIC)), ids=lambda member: member.__name__
)
def test_a_docstring_mentions_every_argument(member):
    text = inspect.getdoc(member)
    assert text.splitlines()[0].endswith(".")
    arguments = inspect.signature(member).parameters if inspect.isfunction(member) else ()
    assert [name for name in arguments if not re.search(rf"\b{name.rstrip('s')}", text)] == []


def test_the_examples_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    failed, attempted = doctest.testmod(api, optionflags=doctest.ELLIPSIS)
    assert failed == 0 and attempted >= 6
