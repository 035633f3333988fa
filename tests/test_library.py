"""What the core promises for every network of the library."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import optnet
from optnet import registry
from optnet.workers import dispatcher

rng = np.random.default_rng(0)
x = rng.random((60, 3))
TABLE = {"a": x[:, 0], "b": x[:, 1], "c": x[:, 2], "y": 3 * x[:, 0] + np.sin(4 * x[:, 1]) + rng.normal(0, 0.1, 60)}
FIT = {"data": TABLE, "target": "y"}
PROBLEM = {
    "traffic": {"model": "on-off", "on_ms": 0.5, "off_ms": 1},
    "links": [{"source": source, "target": target, "capacity_mbps": 100} for source, target in ("ab", "ac", "cb")],
    "demands": [
        {"source": "a", "target": "b", "rate_mbps": 40, "max_delay_ms": 2},
        {"source": "c", "target": "b", "rate_mbps": 10, "max_delay_ms": 2, "class": "AF1"},
    ],
}
PATHS = [{"demand": 0, "links": [0], "rate_mbps": 40}, {"demand": 1, "links": [2], "rate_mbps": 10}]
REQUESTS = {
    "capacity-planning": {"problem": PROBLEM, "growth": 5, "upgrade_options": [["all", 400, 1]]},
    "delay-model": {"orchestrator.samples": 60, "simulator.max_packets": 100_000},
    "feature-selection": FIT | {"regressor": "RandomForest"},
    "feature-selection-classic": FIT,
    "forest-tuning": FIT,
    "interface-simulation": {"rates_mbps": [20, 30, 20], "packets": 8_000_000},
    "model-selection": FIT | {"orchestrator.folds": 2},
    "monotone-regression": FIT | {"increasing": ["a"]},
    "network-simulation": {"problem": PROBLEM, "paths": PATHS, "packets": 8_000_000},
    "optimization-analysis": {"data": TABLE, "goals": {"y": 2}},
    "profitable-tour": {"orchestrator.patience": 2},
    "qos-routing": {"problem": PROBLEM, "delay.orchestrator.samples": 60, "loop.rounds": 2},
    "routing": {"problem": PROBLEM},
}
FORMATS = Path(__file__).parent / "formats"


def test_no_network_is_left_out():
    inside_analysis = {"model-creation", "model-subset-selection", "parameter-optimization"}
    assert {*REQUESTS, *inside_analysis} == set(registry.network_files())


@pytest.mark.parametrize("name", REQUESTS)
def test_one_seed_gives_one_result_on_one_job_two_jobs_dask_and_a_resumed_run(name, dask_client, tmp_path, monkeypatch):
    serial = optnet.run(name, seed=7, jobs=1, **REQUESTS[name]).to_json()
    monkeypatch.setattr(dispatcher, "_MIN_CHUNK_SECONDS", 0)  # share even these small maps
    assert optnet.run(name, seed=7, scheduler=dask_client, **REQUESTS[name]).to_json() == serial

    def crash(*arguments):
        raise SystemExit

    with monkeypatch.context() as patch, pytest.raises(SystemExit):
        patch.setattr("optnet.storage.folder._write_result", crash)
        optnet.run(name, seed=7, jobs=2, out=tmp_path / "run", **REQUESTS[name])
    assert optnet.resume(tmp_path / "run", jobs=1).to_json() == serial
    assert optnet.restore(tmp_path / "run").to_json() == serial


@pytest.mark.parametrize(
    "folder", sorted(FORMATS.glob("*/*/")), ids=lambda folder: f"{folder.parent.name}-{folder.name}"
)
def test_run_folders_of_every_format_version_open_in_a_fresh_process(folder):
    printed = subprocess.check_output([sys.executable, "-m", "optnet", "resume", folder, "--json"])
    assert json.loads(printed).items() >= json.loads((folder / "result.json").read_text()).items()
    if (folder / "predictions.json").exists():
        expected = json.loads((folder / "predictions.json").read_text())
        np.testing.assert_allclose(optnet.restore(folder).model.predict(TABLE), expected, rtol=1e-9)
