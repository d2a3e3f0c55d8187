from pathlib import Path

import numpy as np
import pytest
import xarray as xr

import scanengine
from scanengine.cluster.profile import load_profile
from scanengine.formats import yaml_loader
from scanengine.inputs import load_inputs
from validation.generator_direct import Direct
from validation.pp_spectra import over_measured, pp_study
from validation.qhat_campaign import DATA_SETS, their_rows

ROOT = Path(__file__).parents[3]
EXAMPLES = ROOT / "examples"


@pytest.fixture
def offline(reference_data, tmp_path, monkeypatch):
    for file in reference_data.glob("hepdata/*/HEPData-ins*.root"):
        (tmp_path / file.name).symlink_to(file)
    monkeypatch.setenv("SCAN_HEPDATA_CACHE", str(tmp_path))
    monkeypatch.setenv("SCAN_HEPDATA_URL", tmp_path.as_uri())


def fitted_bins(inputs):
    fitted = [name for name in inputs.data if inputs.study.observable(name).fit]
    return [len(data.value) for data in inputs.selected_data(fitted)]


@pytest.mark.usefixtures("offline")
def test_the_delta_papers_study_has_its_size():
    inputs = load_inputs(scanengine.load_study(EXAMPLES / "delta-2023"))
    sampling, (_, lead) = inputs.study.sampling, inputs.origin.systems
    assert inputs.origin.design.total(inputs.study) == 50
    assert len(lead.strata) * sampling.batches * sampling.events == pytest.approx(400_000, 0.01)
    assert lead.shared.count == 400
    assert len(fitted_bins(inputs)) == 5


@pytest.mark.usefixtures("offline")
@pytest.mark.parametrize("model", ["matter", "lbt", "matter-lbt-1", "matter-lbt-2"])
def test_the_qhat_papers_studies_have_its_data(model):
    inputs = load_inputs(scanengine.load_study(EXAMPLES / "qhat-models" / f"{model}.yaml"))
    assert len(inputs.origin.systems) == 3 + 6
    assert len(fitted_bins(inputs)) == 6
    assert (sum(fitted_bins(inputs)) == 66) == (model != "matter")


@pytest.mark.parametrize("example", ["delta-2023", "qhat-models"])
def test_the_profiles_load(example):
    assert load_profile(EXAMPLES / example / "slurm.yaml").jobs > 1


def test_the_template_runs_on_its_media(scan, tmp_path):
    scan("init", "jets", tmp_path)
    assert "pseudo-data at alpha_s = 0.3" in (tmp_path / "pseudo_jets.dat").read_text()
    text = (tmp_path / "study.yaml").read_text()
    for old, new in {
        "points: 24": "points: 3",
        "count: 16}": "count: 2}\n  pt_hat: [64, 128]",
        "reference_batches: 40": "reference_batches: 4",
    }.items():
        assert old in text
        text = text.replace(old, new)
    (tmp_path / "study.yaml").write_text(text)
    scan("submit", tmp_path / "study.yaml", "--until", "simulate", "--workers", 1)
    store = xr.open_datatree(tmp_path / "jets.zarr", engine="zarr")
    raa = store["predictions/value"].to_numpy()[:, store["predictions/observable"] == "jets"][:, 1]
    coupling = store["design/value"].sel(parameter="alpha_s").to_numpy()
    assert store["media/PbPb5020_0-10/temperature"].shape[0] == 2
    assert 0 < raa[coupling.argmax()] < raa[coupling.argmin()] < 1.3


def test_pp_spectra_are_near_the_measured_ones(reference_data):
    names = ["CMS hadrons", "ALICE jets R = 0.4"]
    found = over_measured(pp_study(reference_data, names, pt_hat=[16, 64, 256]), 2000)
    for pt, ratio, _ in found.values():
        assert abs(ratio[(pt > 20) & (pt < 100)].mean() - 1) < 0.4
    # The control: without a shower, hadrons are far too hard.
    bare = pp_study(reference_data, names[:1], pt_hat=[16, 64, 256], first_virtuality=0)
    pt, ratio, _ = over_measured(bare, 300)[names[0]]
    assert ratio[(pt > 20) & (pt < 100)].mean() > 1.4


@pytest.mark.usefixtures("offline")
def test_lbt_is_near_the_qhat_papers_campaign(reference_data):
    name, folder = "phenix_peripheral", reference_data / "campaigns/qhat-2021/LBT"
    settings = yaml_loader.load((EXAMPLES / "qhat-models/lbt.yaml").read_text())
    settings["observables"] = {key: settings["observables"][key] for key in ("phenix_*", name)}
    study = scanengine.make_study(settings)
    direct, rows = Direct(study), their_rows(study, folder, name)
    pp, design = direct.references(3000), np.loadtxt(folder / "Design.dat")
    theirs = np.loadtxt(folder / f"Prediction_{DATA_SETS[name]}.dat").mean(axis=0)
    for point in (136, 22):
        ours = direct.ratios(pp, 2000, dict(zip("ABCD", design[point], strict=True)))[name][0]
        assert ours[rows].mean() == pytest.approx(theirs[point], abs=0.08)
    assert theirs[136] - theirs[22] > 0.25  # so no constant passes
