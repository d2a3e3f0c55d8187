"""The Delta paper's study against the real measurements, on 40 media.

python benchmarks/delta_study.py FOLDER [BATCHES [CONVENTIONS]]

Each batch gives a design point 1,750 events. Run it again to resume, or with more batches to add to
them. It then prints the findings. `papers` gets a wider range of alpha_s, and fewer closure tests.
"""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import xarray as xr
import yaml

from scanengine import load_emulator
from scanengine.formats import yaml_loader
from timing import SCAN, reference_data
from validation.generator_direct import offline_hepdata

EXAMPLE = Path(__file__).parents[1] / "examples" / "delta-2023" / "study.yaml"
EVENTS, FULL_SIZE = 250, 50 * 400_000


def write_study(folder, batches, conventions):
    study = yaml_loader.load(EXAMPLE.read_text())
    study["simulator"]["conventions"] = conventions
    study["simulator"]["medium"]["count"] = 40
    study["sampling"].update(events=EVENTS, batches=batches, reference_batches=20 * batches)
    if conventions == "papers":
        study["parameters"]["alpha_s"]["range"] = [0.1, 0.8]
        study["closure"].update(kernels=["rbf+white"], n_pc=[5])
    (folder / "study.yaml").write_text(yaml.safe_dump(study, sort_keys=False))
    return folder / "study.yaml"


def simulate(study):
    """Keeps a tally of the CPU seconds, over all sittings."""
    before = sum(os.times()[2:4])
    try:
        subprocess.run([*SCAN, "submit", study, "--until", "simulate"], check=True)
    finally:
        with study.with_name("cpu_seconds.txt").open("a") as tally:
            print(sum(os.times()[2:4]) - before, file=tally)
    return np.loadtxt(study.with_name("cpu_seconds.txt")).sum()


def show(title, table):
    print(f"\n{title}\n{table.to_pandas().round(4).to_string()}")


def show_posterior(store):
    posterior = store["posterior"].to_dataset().to_dataarray("parameter")
    show("Posterior", posterior.quantile([0.05, 0.5, 0.95], ("chain", "draw")).T)
    large = float((posterior.sel(parameter="Q_s") > 2.75).mean())
    print(f"The upper half of Q_s's range holds {large:.2f} of it.")
    quantiles = store["variants/quantiles"].sel(probability=[0.05, 0.5, 0.95])
    for name in ("alpha_s", "Q_s"):
        show(f"{name} in each variant", quantiles.sel(quantity=name))


def show_distances(store, path):
    """Compare with the data at the point where JETSCAPE describes them."""
    data = store["measurements"].to_dataset()
    distance = abs(load_emulator(path).predict([[0.3, 2, 10, 100]])[0] - data["value"])
    show(
        "Mean distance from the data at 0.3, 2, 10, 100",
        distance.groupby(data["observable"]).mean(),
    )


def with_default_emulator(study):
    """Calibrate a copy of the store, with the default in place of the paper's emulator."""
    settings = yaml_loader.load(study.read_text())
    del settings["emulator"], settings["closure"]
    settings["name"], settings["analyses"] = "default", {"variants": {"groups": "all"}}
    (other := study.with_name("default.yaml")).write_text(yaml.safe_dump(settings, sort_keys=False))
    shutil.rmtree(store := study.with_name("default.zarr"), ignore_errors=True)
    shutil.copytree(study.with_name("delta-2023.zarr"), store)
    subprocess.run([*SCAN, "submit", other], check=True)
    subprocess.run([*SCAN, "report", other, "--output", other.with_suffix("")], check=True)
    return xr.open_datatree(store, engine="zarr")


def findings(store, seconds):
    predictions, closure = store["predictions"].to_dataset(), store["closure"].to_dataset()
    events, pp = int(predictions["events"].sum()), int(store["spectra/pp5020/events"].sum())
    each = seconds / (events + pp)
    print(
        f"\n{events:,} PbPb and {pp:,} pp events in {seconds:.0f} CPU s: {1e3 * each:.2f} ms each"
    )
    print(
        f"Full size, with a fifth as many pp events: {each * 1.2 * FULL_SIZE / 3600:.1f} CPU hours"
    )
    noise = (predictions["error"] / abs(predictions["value"])).to_pandas()
    print("\nMedian relative error of a prediction")
    print(noise.median().groupby(predictions["observable"].values).median().round(3).to_string())

    show_posterior(store)
    show("Fit", store["tension"].to_dataset()[["bins", "chi2", "p_value"]])

    delta = closure["mean_delta"]
    papers = {"kernel": "rbf+white", "n_pc": 5}
    show(
        "Mean Delta by observables (rbf+white, 5 components; no constraint: 1/6)", delta.sel(papers)
    )
    show("Mean Delta by kernel (5 components)", delta.sel(subset="all", n_pc=5))
    show("Mean Delta by components (rbf+white)", delta.sel(subset="all", kernel="rbf+white"))
    show("Product of the mean Deltas x 1e6", 1e6 * delta.sel(subset="all").prod("parameter"))
    show("Coverage of 90% intervals", closure["coverage"].sel(subset="all", level=0.9, n_pc=5))


def main(folder, batches=5, conventions="jetscape"):
    folder = Path(folder).resolve()
    offline_hepdata(reference_data(), folder)
    study = write_study(folder, int(batches), conventions)
    seconds = simulate(study)
    subprocess.run([*SCAN, "submit", study], check=True)
    subprocess.run([*SCAN, "report", study, "--output", folder / "report"], check=True)
    findings(xr.open_datatree(folder / "delta-2023.zarr", engine="zarr"), seconds)
    print("\nWith the default emulator")
    show_posterior(default := with_default_emulator(study))
    show_distances(default, folder / "default.zarr")


if __name__ == "__main__":
    main(*sys.argv[1:]) if sys.argv[1:] else sys.exit(__doc__)
