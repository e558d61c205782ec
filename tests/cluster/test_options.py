"""Choosing devices and refusing bad options, with a stand-in for NVML."""

import json
from dataclasses import replace
from types import SimpleNamespace

import pynvml
import pytest

from orchestrator.cli.main import run
from orchestrator.cluster import gpu_speeds, gpus
from orchestrator.cluster.launch.worker_layout import choose_layout
from orchestrator.cluster.options import ClusterOptions
from orchestrator.errors import InputError
from tests.cluster.stand_in import StandIn

TINY = StandIn().plan
LARGE = replace(TINY, total=10**9)
CARDS = [("[b]Big", 80 * 2**30, (9, 0)), ("Small", 4 * 2**30, (7, 5))]


def fail(code):
    raise pynvml.NVMLError(code)


@pytest.fixture
def two_cards(monkeypatch, tmp_path):
    answers = {
        "Init": lambda: None,
        "Shutdown": lambda: None,
        "SystemGetCudaDriverVersion": lambda: 12080,
        "DeviceGetCount": lambda: 2,
        "DeviceGetHandleByIndex": lambda index: (
            CARDS[index] if index < 2 else fail(pynvml.NVML_ERROR_INVALID_ARGUMENT)
        ),
        "DeviceGetName": lambda card: card[0],
        "DeviceGetMemoryInfo": lambda card: SimpleNamespace(total=card[1], free=card[1] // 2),
        "DeviceGetCudaComputeCapability": lambda card: card[2],
        "DeviceGetUtilizationRates": lambda card: (
            SimpleNamespace(gpu=12) if card is CARDS[0] else fail(pynvml.NVML_ERROR_NOT_SUPPORTED)
        ),
    }
    for name, answer in answers.items():
        assert hasattr(pynvml, f"nvml{name}")
        monkeypatch.setattr(pynvml, f"nvml{name}", answer)
    monkeypatch.setattr(gpus, "find_spec", lambda module: True)
    monkeypatch.setattr(gpu_speeds, "_folder", lambda: tmp_path)
    monkeypatch.setattr("orchestrator.cluster.launch.worker_layout.cpu_count", lambda: 4)
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)


@pytest.fixture
def no_driver(monkeypatch):
    monkeypatch.setattr(pynvml, "nvmlInit", lambda: fail(pynvml.NVML_ERROR_LIBRARY_NOT_FOUND))


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"device": "cude"}, "did you mean 'cuda'"),
        ({"device": "cuda"}, "needs a usable GPU, but no NVIDIA driver.*pip install"),
        ({"workers": 0}, "--workers must be"),
        ({"workers": 10**6}, "too many"),
        ({"batch_size": 1.5}, "--batch-size must be"),
        ({"dashboard": "8787"}, "not HOST:PORT"),
        ({"dashboard": "localhost:99999"}, "not HOST:PORT"),
        ({"dashboard": "0.0.0.0:8787"}, "no login"),
        ({"scheduler": "nowhere"}, "--scheduler: 'nowhere' is not HOST:PORT"),
        ({"scheduler": "tls://127.0.0.1:1"}, "needs certificates"),
        ({"scheduler": "127.0.0.1:1", "tls": "no-such-folder"}, "authority.pem is missing"),
        ({"tls": "certs"}, "give its address"),
        ({"client": "127.0.0.1:1"}, "must be an open distributed.Client"),
    ],
)
def test_bad_options_are_refused(no_driver, settings, message):
    with pytest.raises(InputError, match=message):
        ClusterOptions(**settings).check()


def test_without_a_gpu_the_cpu_is_used_and_that_is_said(no_driver):
    layout = choose_layout(ClusterOptions(workers=3), LARGE)
    assert layout.describe() == "Running on 3 CPU workers: no NVIDIA driver was found."
    assert not layout.threaded


def test_auto_takes_every_gpu_unless_the_job_is_tiny(two_cards):
    large = choose_layout(ClusterOptions(), LARGE)
    assert (large.device, large.gpus, large.worker_bytes) == ("cuda", ("0", "1"), 2 * 2**30)
    tiny = choose_layout(ClusterOptions(), TINY)
    assert (tiny.device, tiny.threaded) == ("cpu", True)
    assert "too small" in tiny.describe()
    assert choose_layout(ClusterOptions("cuda", workers=1), TINY).gpus == ("0",)
    with pytest.raises(InputError, match="needs a GPU each"):
        ClusterOptions("cuda", workers=3).check()


def test_auto_counts_compiling_until_every_card_has_done_it(two_cards):
    plan = replace(TINY, total=160 * 10**6)
    for name, *_ in CARDS:
        layout = choose_layout(ClusterOptions(), plan)
        assert layout.device == "cpu" and "`orchestrator devices` does that once" in layout.reason
        gpu_speeds.remember(name, gpu_speeds.Timing("count", compiled="count", start_seconds=5))
    line = choose_layout(ClusterOptions(), plan).describe()
    assert line.startswith("Running on 2 GPU workers: about 12 s on 2 GPUs with start-up")
    assert line.endswith("against about 40 s on 4 cores.")
    assert choose_layout(ClusterOptions("cuda"), TINY).describe() == "Running on 2 GPU workers."


@pytest.mark.parametrize(("visible", "names"), [("1,0", "10"), ("1,7,0", "1"), ("", "")])
def test_only_visible_gpus_count(two_cards, monkeypatch, visible, names):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", visible)
    assert [gpu.index for gpu in gpus.survey_gpus().usable] == list(names)


def test_devices_lists_cards_and_what_to_install(two_cards, monkeypatch, capsys):
    monkeypatch.setattr(gpus, "find_spec", lambda module: module != "cupy")
    assert run(["devices"]) == 0
    lines = [" ".join(line.split()) for line in capsys.readouterr().out.splitlines()]
    assert lines[2:7] == [
        "0 [b]Big 80.0 GiB 40.0 GiB 9.0 12% not run",
        "1 Small 4.0 GiB 2.0 GiB 7.5 - not run",
        "",
        "No GPU can be used: the GPU packages are not installed (CuPy).",
        "Run pip install '.[cuda12]' in the project's folder.",
    ]


def test_devices_says_why_there_is_none(no_driver, capsys):
    assert run(["devices", "--json"]) == 0
    document = json.loads(capsys.readouterr().out)
    assert (document["gpus"], document["problem"]) == ([], "no NVIDIA driver was found")
    assert document["cpu"]["cores"] >= 1


def test_devices_fails_when_a_gpu_does(two_cards, monkeypatch, capsys):
    monkeypatch.setattr("orchestrator.api.machines._check", lambda *_: {"0": None, "1": "differs"})
    assert run(["devices", "--json"]) == 1
    out, err = capsys.readouterr()
    assert [gpu["check"] for gpu in json.loads(out)["gpus"]] == ["passed", "failed"]
    assert err == "Error: GPU 1: differs\n"
