import json

import pandas as pd
import polars as pl
import pyarrow.compute as pc
import pytest
from distributed import Client

import orchestrator
from tests.commands import submit, write_prices

QUIET = {"device": "cpu", "dashboard": "off"}


@pytest.fixture(scope="module")
def prices(tmp_path_factory):
    return write_prices(tmp_path_factory.mktemp("market") / "prices.csv")


@pytest.fixture(scope="module")
def frame(prices):
    return orchestrator.read_bars(prices).to_pandas().set_index("timestamp")


@pytest.fixture(scope="module")
def run(frame, tmp_path_factory):
    return orchestrator.search(frame, bots=2000, out=tmp_path_factory.mktemp("run"), **QUIET)


def test_a_search_on_a_frame_equals_the_command_and_prints_nothing(prices, run, tmp_path, capfd):
    table = pl.from_arrow(orchestrator.read_bars(prices))
    again = orchestrator.search(table, config={"bots": "2k"}, out=tmp_path / "api", **QUIET)
    assert capfd.readouterr() == ("", "")
    listed = submit(tmp_path / "command", "--bots", 2000, "--data", prices)["top"]
    assert run.result["top"] == again.result["top"] == listed


def test_progress_is_shown_when_asked_for(tmp_path, capfd):
    orchestrator.search(bots=100, out=tmp_path, progress=True, **QUIET)
    out, err = capfd.readouterr()
    assert out == "" and "100 random bots" in err


def test_a_run_opens_as_tables_and_replays(run, frame):
    opened = orchestrator.open_run(str(run.path))
    leaders = opened.leaderboard().to_pandas()
    assert isinstance(leaders, pd.DataFrame) and list(leaders["rank"]) == [*range(1, 11)]
    best = leaders.iloc[0]
    assert opened.replay(best.bot_id).metrics["sharpe_ratio"] == best.sharpe_ratio
    assert opened.replay(window="holdout").metrics["total_pnl"] == best.holdout_total_pnl
    alone = orchestrator.replay(json.loads(best.bot), frame, holdout="20%", cycles=None)
    assert alone.trades == opened.replay().trades and alone.equity[-1] == best.final_balance
    busy = opened.results(["total_trades"], where=pc.field("total_trades") > 40)
    assert busy.column_names == ["total_trades"] and pc.min(busy[0]).as_py() > 40
    assert opened.resume().state == "finished" and opened.report().exists()


def test_a_replays_trades_make_a_typed_table_even_when_there_are_none(run, frame):
    replay = run.replay()
    table = replay.trade_table().to_pandas()
    assert list(table) == list(replay.trades[0])
    assert table.pnl.sum() == pytest.approx(replay.metrics["total_pnl"])
    assert list(table.entry_time) == list(frame.index[table.entry_bar])
    idle = orchestrator.replay({"rules": [{"long": "close < 0"}]}, frame).trade_table()
    assert len(idle) == 0 and idle.schema == replay.trade_table().schema


def test_a_trade_log_runs_from_frames(frame, tmp_path):
    entries = frame.iloc[100:900:4]
    times = {"Entry Time": entries.index, "Exit Time": frame.index[110:910:4]}
    log = pd.DataFrame(times | {"Entry Price": entries.open.to_numpy()})
    config = {"stages": [{"target": ["0.3%", "0.6%"], "stop": ["-0.5%"]}], "fee": "0%"}
    replay = orchestrator.grid(config, frame, trades=log, out=tmp_path, **QUIET).replay()
    table = replay.trade_table().to_pandas()
    assert isinstance(replay, orchestrator.CombinationReplay)
    assert list(table.entry_time) == list(entries.index[:160])
    assert table["return"].sum() == pytest.approx(replay.metrics["sum_return"])


def test_validation_and_portfolio_are_stored_in_the_run(run):
    assert run.portfolio(size=3) == json.loads((run.path / "portfolio.json").read_text())
    validation = run.validate(skip="permutation,walk_forward", **QUIET)
    assert validation.keys() == json.loads((run.path / "validation.json").read_text()).keys()


def test_a_grid_runs_on_the_callers_client_and_leaves_it_open(frame, tmp_path):
    config = {"parameters": {"n": [7, 14]}, "bot": {"rules": [{"long": "rsi_{n} < 40"}]}}
    config["bot"] |= {"max_bars": [2, 4, 8]}
    local = {"protocol": "tcp://", "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with Client(processes=False, n_workers=1, **local) as client:
        run = orchestrator.grid(config, frame, client=client, out=tmp_path, **QUIET)
        assert client.submit(abs, -1).result() == 1
    assert run.result["evaluated"] == len(run.leaderboard()) == 6


def test_paths_may_start_at_the_home_folder(frame, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    run = orchestrator.search(frame, bots=300, out="~/run", **QUIET)
    assert (tmp_path / "run" / "run.json").exists()
    assert orchestrator.open_run("~/run").result == run.result
    assert orchestrator.replay("~/run/best.json", frame).trades


def test_a_registered_feature_reaches_workers_and_tables(frame, tmp_path, monkeypatch):
    monkeypatch.setattr("orchestrator.features.registry._registered", {})
    orchestrator.register_feature("spread", kind="oscillator")(lambda m: m["close"] / m["open"] - 1)
    space = {"indicators": ["spread"], "rules": 1}
    run = orchestrator.search(frame, bots=300, space=space, out=tmp_path, **QUIET)
    table = orchestrator.feature_table({"A": frame, "B": frame}, ["spread"]).to_pandas()
    assert run.result["top"][0]["bot"]["rules"][0]["long"].startswith("spread ")
    assert list(table[table.symbol == "B"].spread) == list(frame.close / frame.open - 1)


def test_bad_arguments_raise_input_errors(tmp_path):
    with pytest.raises(orchestrator.InputError, match="did you mean 'fee'"):
        orchestrator.search(bots=1, fees="1%")
    with pytest.raises(orchestrator.InputError, match="is not a run"):
        orchestrator.open_run(tmp_path)


def test_tables_without_a_symbol_are_not_taken_for_one_market(frame, tmp_path):
    def looks(name, table):
        run = orchestrator.search(table, bots=200, out=tmp_path / name, **QUIET)
        return run.result["verdict"]["earlier_runs"]

    assert [looks("a", frame), looks("b", frame * 2), looks("c", frame)] == [[], [], ["a"]]


def test_a_fold_without_values_for_an_indicator_does_not_end_validation(frame, tmp_path):
    late = frame.assign(model=frame.close.diff().where(frame.index > frame.index[1500]))
    run = orchestrator.search(
        late, bots=200, space={"indicators": ["model"]}, out=tmp_path, **QUIET
    )
    folds = run.validate(skip="permutation,overfitting", **QUIET)["walk_forward"]["folds"]
    assert folds[0]["bot"] is None and folds[-1]["bot"] is not None
