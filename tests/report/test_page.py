import csv
import html
import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
import xarray as xr

from scanengine import reading
from scanengine.emulation.emulator import fit_emulator
from scanengine.reading import read_results
from scanengine.report.page import sections, write
from scanengine.report.pictures import picture
from scanengine.report.sections import media
from scanengine.verdicts.summary import findings
from scanstore import open_group
from scanstore.writer import writing

# The page runs no scripts, so a frame around it does the measuring.
PROBE = """<iframe src="index.html" style="width: WIDTHpx; border: 0" onload="
  const page = this.contentDocument;
  document.body.textContent = JSON.stringify({
    title: page.title,
    text: page.body.innerText,
    elements: page.querySelectorAll('script, main b').length,
    images: page.images.length,
    broken: [...page.images].filter(image => !image.naturalWidth).length,
    lost: [...page.querySelectorAll('nav a')].filter(a => !page.querySelector(a.hash)).length,
    overflow: page.documentElement.scrollWidth - page.documentElement.clientWidth,
  })"></iframe>"""


def rows(path, **wanted):
    with path.open(encoding="utf-8", newline="") as file:
        return [row for row in csv.DictReader(file) if wanted.items() <= row.items()]


def column(found, key):
    return np.array([float(row[key] or "nan") for row in found])


def summary(store):
    return {finding.topic: finding for finding in findings(read_results(store))}


def names(store):
    return {item.name for items in sections(read_results(store)).values() for item in items}


def test_every_link_leads_to_a_file_and_every_file_is_linked(report):
    links = set(re.findall(r'(?:href|src)="([^#"][^"]*)"', (report / "index.html").read_text()))
    files = {path.relative_to(report).as_posix() for path in report.glob("*/*")}
    assert links - {"data:,"} == files
    figures = {path.stem for path in report.glob("figures/*")}
    assert {f"figures/{name}.{end}" for name in figures for end in ("png", "pdf", "csv")} <= files


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium on PATH")
@pytest.mark.parametrize("width", [1300, 400])
def test_the_page_in_a_browser(report, tmp_path, width):
    copy = shutil.copytree(report, tmp_path / "report")
    (copy / "probe.html").write_text(PROBE.replace("WIDTH", str(width)))
    flags = "--headless --disable-gpu --disable-quic --no-first-run --disable-sync --dump-dom "
    flags += "--disable-background-networking --disable-component-update "
    flags += "--allow-file-access-from-files"
    flags += " --no-sandbox" * (hasattr(os, "geteuid") and os.geteuid() == 0)
    command = ["chromium", *flags.split(), f"--user-data-dir={tmp_path / 'profile'}"]
    dom = subprocess.check_output(
        [*command, (copy / "probe.html").as_uri()], text=True, timeout=120
    )
    seen = json.loads(html.unescape(re.search(r"<body>(.*)</body>", dom, re.DOTALL)[1]))
    assert seen["title"] == "line · scan report"
    assert seen["images"] == len(list(report.glob("figures/*.png")))
    assert [seen[key] for key in ("elements", "broken", "lost", "overflow")] == [0, 0, 0, 0]
    assert "<script>document.title='run'</script>" in seen["text"]
    assert "<b>too steep</b>" in seen["text"]


def test_users_names_stay_text_in_every_file(report):
    page = (report / "index.html").read_text()
    assert "<script" not in page and "&lt;script" in page and "<b>" not in page
    assert rows(report / "tables/parameters.csv", parameter="c")[0]["label"] == "'=1+1"
    for path in report.glob("*/*.csv"):
        assert not [cell for row in rows(path) for cell in row.values() if cell.startswith("=")]
    assert r"\textbackslash{}input\{x\}" in (report / "tables/parameters.tex").read_text()


def test_the_table_gives_the_quantiles_of_the_draws(store, report):
    for name in ("a", "b", "total"):
        (row,) = rows(report / "tables/posterior.csv", quantity=name)
        expected = np.quantile(open_group(store, "posterior")[name], [0.05, 0.16, 0.5, 0.84, 0.95])
        given = [float(row[key]) for key in ("5%", "16%", "median", "84%", "95%")]
        assert given == pytest.approx(expected, rel=1e-3)


def test_figures_carry_the_stores_numbers(store, report):
    data, closure = open_group(store, "measurements"), open_group(store, "closure")
    drawn = rows(report / "figures/predictions-prior.csv", panel="line", series="data")
    assert column(drawn, "y") == pytest.approx(data["value"].values[:4])
    assert column(drawn, "y_high") - column(drawn, "y") == pytest.approx(np.hypot(0.1, 0.0029**0.5))
    drawn = rows(report / "figures/delta-groups.csv", panel="b", series="first", mark="points")
    expected = closure["mean_delta"].sel(subset="first", parameter="b", kernel="rbf+white")
    assert column(drawn, "y") == pytest.approx(expected.values)


def test_the_calibrated_model_follows_data_that_it_can_describe(report):
    band = rows(report / "figures/predictions-posterior.csv", panel="line", series="90%")
    low, high = column(band, "y_low"), column(band, "y_high")
    assert (low < [0.9, 1.4, 1.9, 2.4]).all() and (high > [0.9, 1.4, 1.9, 2.4]).all()
    assert (high - low).max() < 0.5


def test_data_that_are_not_fitted_are_set_apart(report):
    series = {
        row["series"] for row in rows(report / "figures/predictions-posterior.csv", panel="aside")
    }
    assert "data, not fitted" in series and "data" not in series


def test_a_band_is_that_of_the_draws_and_states_what_is_fixed(store, report):
    draws = open_group(store, "posterior")
    curves = (draws["a"] + draws["b"] * xr.DataArray([1, 3, 5, 7, 9], dims="t")).values
    for level, ends in {"60%": [0.2, 0.8], "90%": [0.05, 0.95]}.items():
        band = rows(report / "figures/band-1.csv", series=f"posterior, {level}")
        drawn = np.array([column(band, "y_low"), column(band, "y_high")])
        assert drawn == pytest.approx(np.quantile(curves, ends, axis=(0, 1)), rel=0.005)
    assert rows(report / "figures/band-1.csv", series="'@them")[0]["y_high"] == "1.7"
    assert "at s = 1" in (report / "index.html").read_text()


def test_explained_variance_is_that_of_the_standardised_bins(store, altered):
    value = open_group(store, "predictions")["value"].dropna("point").values
    unit = np.random.default_rng(0).random((len(value), 2))
    emulator = fit_emulator(unit, value, method="pca", kernel="rbf", n_pc=1, seed=0)
    stored = xr.Dataset(emulator.to_arrays(), attrs=emulator.attributes | {"split": ""})
    chart = next(iter(sections(read_results(altered(groups={"emulator": stored})))["Emulator"]))
    expected = np.cumsum(np.linalg.eigvalsh(np.corrcoef(value.T))[::-1]) / value.shape[1]
    assert chart.panels[0].marks[0].numbers["y"] == pytest.approx(100 * expected[:10])


def test_one_parameter_with_a_discrepancy_term(rival, tmp_path):
    page = write([rival], tmp_path).read_text("utf-8")
    assert "weak test" in page
    for name in ("closure-examples", "discrepancy", "posterior-discrepancy"):
        assert rows(tmp_path / f"figures/{name}.csv")


def test_every_error_source_is_listed_with_its_treatment(report):
    found = rows(report / "tables/error-sources.csv", **{"data sets": "line"})
    assert {row["source"]: row["treatment"] for row in found} == {
        "stat": "uncorrelated",
        "sys": "correlated over a length",
        "TAA": "fully correlated",
    }


def test_a_shared_reference_is_listed_as_an_error_source(store, altered):
    table = open_group(store, "predictions").load()
    table["reference_covariance"] = (("bin", "bin_other"), 0.03**2 * np.eye(table.sizes["bin"]))
    parts = sections(read_results(altered(groups={"predictions": table})))
    sources = next(iter(parts["Uncertainties"]))
    last = dict(zip(sources.header, sources.rows[-1], strict=True))
    assert (last["source"], last["size, %"]) == ("simulated reference", pytest.approx(3))


def test_the_summary_names_what_was_left_out(store, report):
    (point,) = np.flatnonzero(open_group(store, "design")["value"].sel(parameter="a") > 0.94)
    found = summary(store)
    assert found["Excluded"].verdict == "check"
    assert f"want of predictions: {point}." in found["Excluded"].text
    (row,) = rows(report / "tables/excluded.csv", complete="no")
    assert (row["point"], row["values missing"]) == (str(point), "13")
    assert "Failed batches: 4." in found["Excluded"].text
    assert "Not fitted: aside, lone." in found["Selection"].text
    assert [found[topic].verdict for topic in ("Convergence", "Prior edges")] == ["fine", "fine"]


def test_the_summary_warns_of_a_doubtful_result(store, altered):
    names = ("posterior", "summary", "holdout", "verification", "closure", "tension", "variants")
    groups = {name: open_group(store, name).load() for name in names}
    groups["posterior"].attrs |= {"converged": False, "verdict": "Walkers are stuck."}
    groups["summary"]["edge"] = ("quantity", ["", "high", "", ""])
    groups["holdout"].attrs["pull_width"] = groups["verification"].attrs["pull_width"] = 2.5
    groups["closure/chosen"] = open_group(store, "closure/chosen").load()
    groups["closure/chosen"]["quantity_coverage"][0] = 0.3
    groups["tension"]["tension_sigma"][0] = 5
    groups["variants"]["converged"][1] = False
    found = summary(altered(groups=groups))
    expected = {"Convergence": "stuck", "Prior edges": "b (high)", "Emulator": "too small"}
    expected |= {"Best fit": "2.50", "Coverage": "fail", "Fit": "rest: line", "Variants": "first"}
    for topic, words in expected.items():
        assert found[topic].verdict == "check" and words in found[topic].text


@pytest.mark.parametrize(
    "stages, present, absent",
    [
        (0, "provenance", "design"),
        (1, "design", "predictions-prior"),
        (2, "failures", "delta"),
        (3, "delta", "holdout-pulls"),
        (4, "holdout-pulls", "posterior"),
        (5, "posterior", "band-1"),
    ],
)
def test_a_run_in_progress_shows_what_it_has(altered, stages, present, absent):
    store = altered(stages)
    assert present in (found := names(store)) and absent not in found
    assert "analyse" in summary(store)["Progress"].text


def test_a_plain_scan_has_no_posterior_to_wait_for(altered):
    store = altered(stages=4, without=["measurements", "closure"])
    assert "holdout-scatter" in (found := names(store)) and "error-sources" not in found
    assert "No observable is fitted" in summary(store)["Results"].text


def test_a_store_that_was_only_just_made(tmp_path):
    with writing(tmp_path / "new.zarr"):
        page = write([tmp_path / "new.zarr"], tmp_path / "out")
    assert "has not finished" in page.read_text()


def test_a_stage_that_is_withdrawn_while_it_is_read_is_left_out(altered, monkeypatch):
    store, read_index = altered(), reading.read_index

    def open_and_withdraw(path):
        index = read_index(path)
        with writing(store) as writer:
            kept = {k: v for k, v in writer.attributes["stages"].items() if k != "calibrate"}
            writer.withdraw(["posterior", "summary", "sample_stats"], stages=kept)
        return index

    monkeypatch.setattr(reading, "read_index", open_and_withdraw)
    assert "posterior" not in read_results(store)


def test_only_a_few_finished_media_are_read(altered):
    tau, x, y = np.arange(1.0, 9), np.linspace(-5, 5, 11), np.linspace(-4, 4, 9)
    field = 0.4 / tau[:, None, None] ** (1 / 3) * np.exp(-(x[:, None] ** 2) / 8 - y**2 / 30)
    field = np.where(field > 0.21, field, 0)
    data = xr.Dataset(
        {
            "temperature": (("medium", "tau", "x", "y"), np.stack([field] * 9)),
            "ready": ("medium", [np.nan, *[1] * 8]),
        },
        {"tau": tau, "x": x, "y": y},
    )
    maps, histories = media.items(read_results(altered(1, {"media/PbPb": data})))
    lines = histories.panels[0].marks
    assert [mark.name for mark in lines] == [f"medium {i}" for i in (1, 2, 3, 4)]
    assert lines[0].numbers["y"] == pytest.approx(0.4 / tau[:6] ** (1 / 3))
    cells = maps.panels[0].marks[0].numbers
    assert cells["z"][(cells["x"] == 0) & (cells["y"] == 3)] == pytest.approx(0.4 * np.exp(-0.3))
    assert picture(maps, {}).files[".png"]


def test_the_manual_maps_every_figure_of_the_papers_to_one_that_exists(report, comparison):
    manual = (Path(__file__).parents[2] / "docs" / "report.md").read_text("utf-8")
    entries = re.findall(r"^\| ([\d, ]+) \|.*\| (`.*`) \|(.*)\|$", manual, re.MULTILINE)
    numbers = [int(number) for listed, _, _ in entries for number in listed.split(",")]
    assert sorted(numbers) == sorted([*range(1, 17)] * 2)
    for _, names, needs in entries:
        folder = comparison if "several stores" in needs else report
        for name in re.findall("`(.*?)`", names):
            assert (folder / "figures" / f"{name}.pdf").is_file()
            assert f'id="figures-{name}"' in (folder / "index.html").read_text("utf-8")
