"""Whole searches through a LocalCUDACluster, against the CPU."""

import json
import os
import subprocess
import sys

import pytest
import tomli_w

from orchestrator.cluster.gpus import survey_gpus
from orchestrator.data.demo import synthetic_market
from orchestrator.jobs.self_check import EVERY_FIELD
from tests.commands import stored_rows, submit, write_prices
from tests.cuda_tools import SIMULATOR, needs_cuda_tools


def compare_with_the_cpu(folder, bars, bots, space, environment):
    write_prices(folder / "prices.csv", synthetic_market(2, bars))
    job = {"data": "prices.csv", "bots": bots, "generations": 2, "min_trades": 2, "cycles": 2}
    job |= {"keep": "all", "funding": "0.01%", "space": space}
    (folder / "job.toml").write_text(tomli_w.dumps(job))
    line = "-m orchestrator submit job.toml --device cuda --dashboard off --out cuda --json"
    finished = subprocess.run(
        [sys.executable, *line.split()],
        cwd=folder,
        env=os.environ | environment,
        capture_output=True,
        text=True,
    )
    assert finished.returncode == 0, finished.stderr
    on_cuda, on_cpu = json.loads(finished.stdout), submit(folder / "cpu", folder / "job.toml")
    assert on_cuda["device"] == "cuda" and len(on_cuda["top"]) == 10
    for part in ("top", "population", "generations"):
        assert on_cuda[part] == on_cpu[part]
    assert stored_rows(folder / "cuda").equals(stored_rows(folder / "cpu"))
    return finished.stderr


@pytest.mark.slow
@needs_cuda_tools
def test_two_simulated_gpus_equal_the_cpu(tmp_path):
    space = EVERY_FIELD | {"indicators": ["rsi_7", "sma_10"], "max_positions": [1, 1, 3]}
    two_cards = SIMULATOR | {"CUDA_VISIBLE_DEVICES": "0,1"}
    assert "2 GPU workers" in compare_with_the_cpu(tmp_path, 100, 60, space, two_cards)


@pytest.mark.gpu
@pytest.mark.parametrize("space", [{}, EVERY_FIELD], ids=["default", "every field"])
def test_gpus_equal_the_cpu(tmp_path, space):
    if problem := survey_gpus().problem:
        pytest.skip(problem)
    compare_with_the_cpu(tmp_path, 5000, 50_000, space, {})
