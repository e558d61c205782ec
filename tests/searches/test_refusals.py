"""Bad input gets one clear line, and leaves nothing behind."""

import json
import subprocess
import sys

import psutil
import pytest

from orchestrator.runs.folder import RunFolder
from tests.commands import command, document, refusal, submit


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ("--bots 0", "--bots: 0 is out of range"),
        ("--bots 1.5", "not a whole number"),
        ("--bots 1e13", "1,000,000,000,000"),
        ("--bots 1e12 --generations 2", "--bots times --generations"),
        ("--top 10001", "--top: 10001 is out of range"),
        ("--cycles 1001", "--cycles: 1001 is out of range"),
        ("--fee 0.5", "--fee: '0.5' is not a rate"),
        ("--holdout 100%", "--holdout: 100% is out of range"),
        ("--balance nan", "--balance: 'nan' is not a number"),
        ("--objective sharp", "did you mean 'sharpe_ratio'"),
        ("--objective weighted", "[weights]"),
        ("--min-profitable-cycles 11", "only 10 cycles"),
        ("--data missing.csv", "missing.csv"),
        ("--end 2024-01-01 --cycles 100", "cannot be cut into 100 cycles"),
        ("--seed -1", "--seed"),
        ("--botz 3", "--bots"),
        ("missing.toml", "cannot read missing.toml"),
    ],
)
def test_bad_flags(flags, words, tmp_path):
    assert words in refusal("submit", "--bots", 100, *flags.split())
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("config", "words"),
    [
        ("bots = 5\nfeee = '1%'", "job.toml: unknown key 'feee'; did you mean 'fee'?"),
        ("bots = 5\nfee = 0.1", "job.toml: fee: 0.1 is not a rate"),
        ("bots = 5\nfee = 0.1%", "not valid TOML"),
        (r'data = "C:\Users\me\btc.csv"', "backslashes needs single quotes"),
        (r'data = "C:\prices\btc.csv"', "backslashes needs single quotes"),
        (r'data = "data\btc.csv"', "backslashes needs single quotes"),
        ("bots = 5\n[space]\nleverage = [1, 200]", "space.leverage: 200 is out of range"),
        ("bots = 5\n[space]\nstop_loss = []", "space.stop_loss: the list is empty"),
        ("bots = 5\n[space]\nstop_loss = {min = '2%', max = '1%'}", "above max"),
        ("bots = 5\n[space]\nstop_loss = {min = '1%', max = '2atr'}", "same unit"),
        ("bots = 5\n[space]\nindicators = ['rsy_14']", "did you mean 'rsi_14'"),
        ("bots = 5\n[space]\nsizing = 'kely'", "did you mean 'kelly'"),
        ("bots = 5\n[space]\nrules = 2\nmin_votes = 3", "no bot can meet min_votes"),
        ("bots = 5\n[weights]\nsharpe = 1", "did you mean 'sharpe_ratio'"),
    ],
)
def test_bad_configs(config, words, tmp_path):
    (tmp_path / "job.toml").write_text(config)
    assert words in refusal("submit", "job.toml")
    assert [path.name for path in tmp_path.iterdir()] == ["job.toml"]


def test_a_folder_that_is_not_empty_is_left_alone(tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    assert "not an empty folder" in refusal("submit", "--bots", 10, "--out", tmp_path)
    assert "is a file" in refusal("submit", "--bots", 10, "--out", "notes.txt/run")
    assert [path.name for path in tmp_path.iterdir()] == ["notes.txt"]


def test_a_job_too_large_for_the_machine_is_refused_before_it_starts(tmp_path, monkeypatch):
    little = psutil.virtual_memory()._replace(available=2**20)
    monkeypatch.setattr(psutil, "virtual_memory", lambda: little)
    message = refusal("submit", "--bots", 10)
    assert "on this machine" in message and "use fewer indicators, or fewer bars" in message
    assert not list(tmp_path.iterdir())


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="caps the address space with ulimit")
@pytest.mark.parametrize("flags", ["--bots 1e13", "--top 1e9", "--cycles 1e9", "--bots 1e999"])
def test_limits_are_refused_under_a_memory_cap(flags):
    line = f'ulimit -v 3000000; exec "$0" -m orchestrator submit --bots 10 {flags}'
    finished = subprocess.run(["sh", "-c", line, sys.executable], capture_output=True, text=True)
    assert finished.returncode == 2 and "out of range" in finished.stderr


def test_mistakes_about_a_run(prices, tmp_path):
    run = tmp_path / "run"
    submit(run, "--bots", 100, "--data", prices, "--holdout", "0%")
    assert "already holds a run" in refusal("submit", "--bots", 10, "--out", run)
    assert "ids go from 0 to 99" in refusal("replay", run, "--bot", 100)
    assert "no bars are held out" in refusal("replay", run, "--window", "holdout")
    assert "its own settings" in refusal("replay", run, "--fee", "1%")
    assert "is not a run" in refusal("top", tmp_path)
    with RunFolder(run).locked():
        RunFolder(run).update(state="running")
        assert document("runs", tmp_path)["runs"][0]["state"] == "running"
        assert "another process is writing" in command("resume", run).err
    assert command("top", run).code == 0
    (run / "result.json").unlink()
    assert "orchestrator resume" in refusal("top", run)
    (run / "bars.parquet").write_bytes(b"spoilt")
    assert "bars.parquet cannot be read" in refusal("resume", run)
    (run / "run.json").write_text(json.dumps({"format_version": 4}))
    assert "from a newer release" in refusal("top", run)
    assert document("runs", tmp_path)["runs"][0]["state"] == "unreadable"
