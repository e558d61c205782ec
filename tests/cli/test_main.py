import os
import re
import subprocess
import sys
from typing import Annotated

import pytest
from pydantic import TypeAdapter

from orchestrator.cli.main import COMMANDS, commands
from orchestrator.cloud.rental import Rental
from orchestrator.grids.settings import GridSettings
from orchestrator.jobs.settings import MachineSettings
from orchestrator.portfolio.settings import PortfolioSettings
from orchestrator.searches.settings import SearchSettings
from orchestrator.validation.settings import ValidationSettings
from orchestrator.version import VERSION
from tests.commands import command, document, refusal, write_prices
from tests.cuda_tools import ROOT
from tests.markets import rotating_markets

NAMES = [name for section in COMMANDS.values() for name in section]


@pytest.mark.parametrize("name", NAMES)
def test_each_help_page_has_an_example_and_fits(name):
    page = command(name, "--help").out
    assert f"  orchestrator {name}" in page.partition("Example")[2]
    assert max(map(len, page.splitlines())) <= 100


@pytest.mark.parametrize(
    ("name", "models"),
    [
        ("submit", [SearchSettings]),
        ("estimate", [SearchSettings]),
        ("grid", [GridSettings]),
        ("resume", [MachineSettings]),
        ("validate", [ValidationSettings, MachineSettings]),
        ("portfolio", [PortfolioSettings]),
        ("cloud", [Rental]),
    ],
)
def test_the_defaults_in_the_help_are_the_real_ones(name, models):
    fields = {key: field for model in models for key, field in model.model_fields.items()}
    compared = 0
    for flag in commands.get_command(None, name).params:
        field = fields.get(flag.name)
        if field is None or field.is_required() or field.default in (None, ()) or flag.is_flag:
            continue
        said = re.search(r"\[default: ([^],]+)", flag.help)
        assert said, f"--{flag.name} does not state its default"
        assert (
            TypeAdapter(Annotated[field.annotation, field]).validate_python(said[1])
            == field.default
        ), flag.name
        compared += 1
    assert compared >= 2


def test_help_loads_nothing_heavy():
    code = f"""
import sys
from orchestrator.cli.main import run
for name in {NAMES}:
    run([name, "--help"])
sys.exit(" ".join({{"numpy", "numba", "pyarrow", "pydantic", "dask"}} & sys.modules.keys()) or 0)"""
    finished = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert finished.returncode == 0, finished.stderr


def test_version_and_misspelt_commands():
    assert VERSION in command("--version").out
    assert "did you mean 'submit'" in refusal("sumbit")


def test_shell_completion():
    words = {"COMP_WORDS": "orchestrator submit --hol", "COMP_CWORD": "2"}
    environment = os.environ | words | {"_ORCHESTRATOR_COMPLETE": "bash_complete"}
    line = [sys.executable, "-m", "orchestrator"]
    assert b"--holdout" in subprocess.run(line, env=environment, capture_output=True).stdout


def test_a_files_name_stays_text_in_the_terminal(tmp_path):
    file = write_prices(tmp_path / "[red]x\x1b[2J.csv")
    finished = command("submit", "--bots", 100, "--data", file, "--out", tmp_path / "run")
    assert "\x1b" not in finished.out + finished.err and r"[red]x\x1b[2J" in finished.out


def test_init_copies_every_example_and_replaces_nothing(tmp_path):
    assert command("init", tmp_path).code == command("init", tmp_path).code == 0
    kinds = (".toml", ".json")
    shipped = {path.name for path in (ROOT / "configs").iterdir() if path.suffix in kinds}
    assert {path.name for path in tmp_path.iterdir() if path.suffix in kinds} == shipped
    (tmp_path / "fx.toml").write_text("mine")
    assert "fx.toml exists" in refusal("init", tmp_path)
    assert (tmp_path / "fx.toml").read_text() == "mine"


@pytest.mark.parametrize(
    "config",
    [path for path in sorted((ROOT / "configs").glob("*.toml")) if "grid" not in path.name],
    ids=lambda path: path.stem,
)
def test_the_example_searches_find_bots(config, tmp_path):
    prices = write_prices(tmp_path / "prices.csv")
    if "max_open" in config.read_text():
        (prices := tmp_path / "basket").mkdir()
        for bars in rotating_markets(0, 6, 500, 0.2):
            write_prices(prices / f"{bars.symbol}.csv", bars)
    flags = ("--bots", 1000, "--generations", 2, "--dashboard", "off", "--out", tmp_path / "run")
    result = document("submit", config, "--data", prices, *flags)
    assert (result["evaluated"], len(result["top"])) == (2000, 10)


def test_a_required_flag_is_asked_for():
    assert "--gpus" in refusal("cloud", "--", "submit")
    assert "--to" in refusal("export", "bot.json")
