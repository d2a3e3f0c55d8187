import subprocess
from pathlib import Path

import dask
import pytest

import scanengine
from scanengine.cluster.directives import directives_of, option
from scanengine.cluster.profile import load_profile, seconds

DEPLOY = Path(__file__).parents[2] / "deploy"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("90", 5400),
        ("1:30", 90),
        ("2:03:04", 7384),
        ("1-2", 93600),
        ("1-2:03", 93780),
        ("1-0:0:5", 86405),
    ],
)
def test_wall_times_are_read_as_slurm_reads_them(text, expected):
    assert seconds(text) == expected


@pytest.mark.parametrize("file", sorted(DEPLOY.glob("profiles/*.yaml")), ids=lambda file: file.stem)
def test_a_dry_run_shows_valid_scripts_and_changes_nothing(project, file):
    shown = scanengine.dry_run(project.study, cluster=file)
    assert "24 batches to run" in shown
    profile = load_profile(file)
    scripts = 0 if profile.scheduler else 2 if profile.driver.where == "job" else 1
    assert shown.count("#!/usr/bin/env bash") == scripts
    subprocess.run(["bash", "-n"], input=shown.partition("\n#")[2], text=True, check=True)
    assert sorted(path.name for path in project.folder.glob("[!_]*")) == ["model.py", "study.yaml"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("jobs: 2\npartiton: a", "line 2, partiton: unknown key.*'partition'"),
        ("walltime: 4h", "line 1, walltime: '4h' is not a wall time"),
        ("scheduler: tls://127.0.0.1:1", "the address and the keys"),
        ("directives: [-J mine]", "line 1, directives.0: --job-name cannot be set"),
        ("directives: [--array=1-9]", "--array cannot be set"),
        ("driver: {where: login, memory: 8G}", "driver.memory: has no use"),
    ],
)
def test_a_mistake_in_a_profile_is_located(project, text, message):
    (project.folder / "site.yaml").write_text(text)
    with pytest.raises(scanengine.InputError, match=message):
        scanengine.submit(project.study, cluster=project.folder / "site.yaml")


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("--clusters=b", "b"),
        ("--cluster b,c", "b,c"),
        ("-Mb", "b"),
        ("--qos=x -M a --clusters='b'", "b"),
        ("--cluster-constraint=b", None),
        ("--comment=a-Mb", None),
    ],
)
def test_options_are_read_in_all_of_sbatchs_forms(line, expected):
    assert option([line], "clusters") == expected


def dry_scripts(project, text):
    (project.folder / "site.yaml").write_text(text)
    shown = scanengine.dry_run(project.study, cluster=project.folder / "site.yaml")
    return shown.split("#!/usr/bin/env bash")[1:]


@pytest.mark.parametrize("memory", ["--mem-per-cpu=2G", "--mem-per-gpu 2G", "--mem=0"])
def test_memory_is_asked_for_in_one_form(project, memory):
    driver, worker = dry_scripts(project, f"directives: [{memory}]")
    for script in (driver, worker):
        assert [line for line in directives_of(script) if "--mem" in line] == [memory]


def test_a_sites_dask_settings_change_no_script(project, monkeypatch):
    monkeypatch.chdir(project.folder)
    plain = dry_scripts(project, "processes: 8")
    site = {"interface": "lo", "queue": "gpu", "job-cpu": 1, "log-directory": "dask-logs"}
    site |= {"job-directives-skip": ["--mem"], "shebang": "#!/bin/csh", "local-directory": "/x"}
    with dask.config.set({f"jobqueue.slurm.{key}": value for key, value in site.items()}):
        assert dry_scripts(project, "processes: 8") == plain
    assert "--cpus-per-task=8" in directives_of(plain[1])
    assert not (project.folder / "dask-logs").exists()


def test_variables_only_fill_in_what_the_profile_leaves_open(project, monkeypatch):
    variables = {"PARTITION": "other", "TIMELIMIT": "2", "ACCOUNT": "ours", "QOS": "low"}
    for name, value in (variables | {"RESERVATION": "school"}).items():
        monkeypatch.setenv(f"SBATCH_{name}", value)
    text = "partition: debug\nwalltime: '30'\ndirectives: [-q high]\ndriver: {directives: []}"
    for script, qos in zip(dry_scripts(project, text), ["low", "high"], strict=True):
        names = ("partition", "time", "account", "qos", "reservation")
        found = [option(directives_of(script), name) for name in names]
        assert found == ["debug", "30", "ours", qos, "school"]


def test_a_wall_time_among_the_directives_sets_the_jobs_end(project):
    assert all("+ 600))" in s for s in dry_scripts(project, "directives: [--time=10]"))
