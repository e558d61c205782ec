import json
import shutil

import pytest

import orchestrator
from orchestrator.api.sources import one_bot, open_source
from orchestrator.errors import InputError
from tests.cuda_tools import ROOT

STORED = ROOT / "tests" / "format" / "1"


@pytest.fixture
def run(tmp_path):
    return orchestrator.open_run(shutil.copytree(STORED / "search", tmp_path / "at 12:30"))


def test_each_kind_of_source_names_its_bot(run):
    best, second = run.result["top"][:2]
    for source in (run, run.path, str(run.path)):
        found = one_bot(source, "signal")
        assert (found.bot.written(), found.bot_id) == (best["bot"], best["bot_id"])
        assert open_source(source, "retest").path == run.path
    for source in (f"{run.path}:{second['bot_id']}", (run, second["bot_id"])):
        found = one_bot(source, "signal")
        assert found.bot.written() == second["bot"]
        assert (found.run.path, found.name) == (run.path, f"{run.path}:{second['bot_id']}")
    file = run.path.parent / "bot:7"
    file.write_text(json.dumps(second["bot"]))
    for source in (file, second["bot"]):
        found = one_bot(source, "signal")
        assert (found.bot.written(), found.run, found.bot_id) == (second["bot"], None, None)


def test_a_bad_source_is_named(run):
    for source, message in {
        f"{run.path}:10M": "ids go from 0 to",
        f"{run.path}:best": "'best' is not a whole number",
        f"{run.path}x:3": "does not exist; a source is a bot file, RUN:ID or RUN",
        run.path.parent: "is not a run",
        STORED / "trade_grid": "export needs bots",
        7: "not int",
    }.items():
        with pytest.raises(InputError, match=message):
            one_bot(source, "export")
