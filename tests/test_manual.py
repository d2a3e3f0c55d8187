"""The manual's commands and code samples run, and its links lead somewhere.

`sh` and `python` blocks are run in order, in one folder, and a block marked `file=NAME` is saved
there. `console` blocks need a cluster, the network or hours, so only their options are checked.
Every `yaml` block is validated as a cluster profile, or as a study once it is filled up to one.
"""

import json
import os
import re
import subprocess
import sys
from contextlib import contextmanager, suppress
from itertools import pairwise
from pathlib import Path
from unittest.mock import patch

import matplotlib.pyplot as plt
import numpy as np
import pytest
from typer.main import get_command

from scancli.main import app
from scanengine import InputError, make_study
from scanengine.analysis.registry import analysis_settings
from scanengine.cluster.profile import Profile
from scanengine.design import read_design
from scanengine.formats import yaml_loader
from scanengine.jets.events.systems import _histogram
from scanengine.plugins import registered
from scanengine.study.document import Document
from scanengine.study.schema import Study

ROOT = Path(__file__).parents[1]
PAGES = [
    *sorted(ROOT.glob("*.md")),
    *sorted(ROOT.glob("docs/*.md")),
    *sorted(ROOT.glob("examples/**/*.md")),
]
CONTINUE_THE_TUTORIAL = ("store", "report", "analyses", "statistics", "emulators", "campaigns")
BLOCK = re.compile(r"^```(\w+)(?: file=(\S+))?\n(.*?)^```", re.M | re.S)
# The parameters that the samples use without declaring them.
PARAMETERS = ("A", "B", "C", "D", "Q0", "Q_s", "alpha_s", "c1", "c2", "share", "total")
# The keys directly under these are names that users choose.
NAMED = ("parameters", "derived", "functions", "observables", "bands", "at", "errors", "column")
NAMED += ("named", "reference_error", "templates", "set")


def blocks(page, *languages):
    found = BLOCK.findall(page.read_text())
    return [block for block in found if block[0] in languages or (block[1] and "sh" in languages)]


def sequences():
    tutorial = [ROOT / f"docs/{name}.md" for name in ("tutorial", *CONTINUE_THE_TUTORIAL)]
    alone = [[page] for page in PAGES if page not in tutorial and blocks(page, "sh", "python")]
    return [tutorial, *alone]


class KeysAreValid(Exception):
    pass


@contextmanager
def only_its_keys():
    """Stops a plug-in once it has checked its keys, before it looks for the sample's files."""
    validated = Study.validated

    def validate_and_stop(*arguments):
        validated(*arguments)
        raise KeysAreValid

    with patch.object(Study, "validated", validate_and_stop), suppress(KeysAreValid):
        yield
        pytest.fail("no key was checked")


def validate(sample, folder):
    if sample.keys() & Profile.model_fields.keys():
        Document(folder).validate(Profile, sample)
        return
    for reference in sample.get("functions", {}).values():
        file, _, name = reference.partition(":")
        (folder / file).write_text(f"{name} = lambda *arguments: 1")
    free = [name for name in PARAMETERS if name not in sample.get("derived", {})]
    rest = {
        "name": "sample",
        "parameters": {name: {"range": [0, 1]} for name in free},
        "design": {"points": 2},
        "simulator": {"kind": "python", "function": "model.py:simulate"},
    }
    study = make_study(rest | sample, folder)
    read_design(study)
    analysis_settings(study)
    with only_its_keys():
        registered("simulators")[study.simulator.kind].load()(study)
    if isinstance(output := study.simulator.model_extra.get("output"), dict):
        keys = dict(output)
        with only_its_keys():
            registered("outputs")[keys.pop("kind", "table")].load()(study, keys)
    for name in (name for name, entry in study.observables.items() if entry.measure):
        with only_its_keys():
            _histogram(study, name)


def misspelt(node, parent=None):
    """Yields copies of a sample, in each of which another key has a slip."""
    if isinstance(node, dict):
        for key, value in node.items():
            if parent not in NAMED:
                yield {f"{k}x" if k == key else k: v for k, v in node.items()}
            yield from (node | {key: wrong} for wrong in misspelt(value, key))
    elif isinstance(node, list):
        for i, value in enumerate(node):
            yield from ([*node[:i], wrong, *node[i + 1 :]] for wrong in misspelt(value))


def test_a_slip_in_any_key_of_any_sample_would_be_caught(tmp_path):
    texts = [text for page in PAGES for _, _, text in blocks(page, "yaml")]
    texts += ["{jobs: 2, driver: {memory: 8G}}"]
    validate(yaml_loader.load(texts[-1]), tmp_path)
    slips = [wrong for text in texts for wrong in misspelt(yaml_loader.load(text))]
    assert len(slips) > 5 * len(texts)
    for wrong in slips:
        with pytest.raises(InputError):
            validate(wrong, tmp_path)
            pytest.fail(f"this passed: {wrong}")


@pytest.fixture
def made_up_hepdata(tmp_path, monkeypatch):
    """Puts a table of the worked example's shape into the cache, and leaves no server to ask."""
    edges = [*np.geomspace(0.7, 15, 21).tolist(), *np.geomspace(19.2, 400, 15).tolist()]
    bins = [{"low": low, "high": high} for low, high in pairwise(edges)]
    sizes = {"stat": "3%", "sys": "8%", "sys,TAA": "3%", "sys,lumi": "2%"}
    errors = [{"label": label, "symerror": size} for label, size in sizes.items()]
    values = [{"value": (1 + 5 / (20 * pt) ** 0.5) ** -5.5, "errors": errors} for pt in edges[1:]]
    table = {
        "independent_variables": [{"header": {"name": "PT", "units": "GEV"}, "values": bins}],
        "dependent_variables": [{"header": {"name": "RAA"}, "values": values}],
    }
    (cache := tmp_path / "cache").mkdir()
    (cache / "HEPData-ins1496050-v2-Table_14.yaml").write_text(json.dumps(table))
    monkeypatch.setenv("SCAN_HEPDATA_CACHE", str(cache))
    monkeypatch.setenv("SCAN_HEPDATA_URL", cache.as_uri())


@pytest.mark.usefixtures("made_up_hepdata")
@pytest.mark.parametrize("pages", sequences(), ids=lambda pages: pages[0].stem)
def test_the_samples_run(pages, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    for page in pages:
        notebook = {"__name__": "__main__"}  # A sample may use what its page imported before.
        for language, file, text in blocks(page, "sh", "python"):
            if file:
                Path(file).write_text(text)
            elif language == "sh":
                done = subprocess.run(["bash", "-euc", text], capture_output=True, text=True)
                assert done.returncode == 0, f"{page.name}:\n{text}\n{done.stdout}{done.stderr}"
            else:  # A process of its own would spend more time on imports than on the sample.
                exec(compile(text, page.name, "exec"), notebook)
                plt.close("all")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_options_keys_and_links_exist(page, tmp_path):
    text, commands = page.read_text(), get_command(app).commands
    for name, rest in re.findall(r"(?:^|`)scan ([a-z]+)([^`#\n]*)", text, re.M):
        known = {option for parameter in commands[name].params for option in parameter.opts}
        assert set(re.findall(r"--[a-z-]+", rest)) <= known
    for _, _, sample in blocks(page, "yaml"):
        validate(yaml_loader.load(sample), tmp_path)
    prose = re.sub(r"```.*?```|`[^`]*`", "", text, flags=re.S)
    assert not re.search(r"\$\S*[\\_^]", prose), "the site works offline, and so sets no LaTeX"
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", text):
        file = page.parent / target if target else page
        assert file.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", file.read_text(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]
