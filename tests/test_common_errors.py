"""Each message on the manual's page of errors is provoked here, and must match word for word."""

import re
import shutil
import sys
from contextlib import chdir, suppress
from pathlib import Path
from unittest.mock import patch

import pytest

import scanengine
from scancli.main import main
from scanstore.lock import Lock

PAGE = (Path(__file__).parents[1] / "docs/errors.md").read_text()
QUOTED = dict(re.findall(r"^### ([^\n]*)\n\n```text\n(.*?)^```", PAGE, re.M | re.S))
FILES = {
    "study.yaml": """\
name: decay
parameters: {lifetime: {range: [1, 5]}}
design: {points: 3}
simulator: {kind: python, function: "model.py:simulate"}
sampling: {batches: 2, events: 500, retries: 0}
observables:
  times: {data: times.csv}
""",
    "model.py": """\
def simulate(params, events, rng):
    return {"times": rng.normal(params["lifetime"], 0.1, 2)}
""",
    "times.csv": "x,y,stat,sys\n1,0.5,0.01,0.02\n2,0.4,0.01,0.02\n",
}
SUBMIT = "submit study.yaml --until simulate --workers 1"

# For each heading: the file to edit, the text in it, and the mistake that replaces that text.
BEFORE_A_RUN = {
    "A key is misspelt": ("study.yaml", "batches", "batchs"),
    "A label breaks the YAML": ("study.yaml", "5]}", r"5], label: $\tau_{0}$}"),
    "A table's errors are ambiguous": ("times.csv", "0.02", "10"),
    "HEPData cannot be reached": ("study.yaml", "times.csv", "{hepdata: ins1, table: Table 1}"),
    "The simulator crashes": ("model.py", '"lifetime"', '"tau"'),
    "The simulator returns the wrong number of bins": ("model.py", "0.1, 2", "0.1, 3"),
    "The simulator ignores its seed": ("model.py", "0.1, 2", "0, 2"),
}
AFTER_A_RUN = {
    "A setting has changed": ("study.yaml", "500", "1000"),
    "The simulator has been edited": ("model.py", "0.1", "0.25"),
}


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    folder = tmp_path_factory.mktemp("finished")
    for name, text in FILES.items():
        (folder / name).write_text(text)
    scanengine.submit(folder, until="simulate", workers=1, quiet=True)
    return folder


@pytest.fixture
def prints(finished, tmp_path, capsys, monkeypatch):
    """Runs a command in a copy of the finished study, and compares its output with the page."""
    folder = shutil.copytree(finished, tmp_path / "study")
    monkeypatch.setenv("SCAN_HEPDATA_URL", (tmp_path / "nowhere").as_uri())
    monkeypatch.setenv("SCAN_HEPDATA_CACHE", str(tmp_path / "cache"))

    def compare(heading, command):
        with patch.object(sys, "argv", ["scan", *command.split()]), suppress(SystemExit):
            main()
        printed = " ".join("".join(capsys.readouterr()).replace(f"{folder}/", "").split())
        parts = " ".join(QUOTED[heading].split()).split("...")
        assert re.search(".*".join(re.escape(part.strip()) for part in parts), printed), printed

    with chdir(folder):
        yield compare


@pytest.mark.parametrize("heading", BEFORE_A_RUN | AFTER_A_RUN)
def test_a_mistake_in_a_file(heading, prints):
    name, right, wrong = (BEFORE_A_RUN | AFTER_A_RUN)[heading]
    Path(name).write_text(FILES[name].replace(right, wrong))
    if heading in BEFORE_A_RUN:
        shutil.rmtree("decay.zarr")
    prints(heading, SUBMIT)


def test_a_second_run(prints):
    with Lock(Path("decay.zarr").resolve()):
        prints("Another run holds the store", SUBMIT)


def test_a_purged_file(prints):
    Path("decay.zarr/predictions/value/c.0.0").unlink()
    prints("Files of the store are lost", "export decay.zarr tables")


def test_every_quoted_message_is_provoked():
    source = Path(__file__).read_text()
    assert len(QUOTED) == PAGE.count("```text")
    assert [heading for heading in QUOTED if f'"{heading}"' not in source] == []
