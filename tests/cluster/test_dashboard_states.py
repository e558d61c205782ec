"""What the Search page says of a command, read without a browser."""

import re
from dataclasses import dataclass, replace
from html import unescape

import pytest

import orchestrator
from orchestrator.api import run as run_api
from orchestrator.cluster import job_state
from orchestrator.cluster.dashboard.charts import Histogram
from orchestrator.cluster.dashboard.text import summary
from orchestrator.cluster.job_state import RunContext
from orchestrator.cluster.scheduling.scheduler_plugin import NAME
from orchestrator.cluster.scheduling.session import Session
from orchestrator.cluster.workload import Stage
from orchestrator.searches.job import SearchJob
from tests.cluster.stand_in import StandIn


@dataclass
class Part(StandIn):
    @property
    def plan(self):
        return replace(super().plan, is_validation=True)


def latest(cluster):
    def read(dask_scheduler):
        return summary([*dask_scheduler.plugins[NAME].job_states().values()][-1])

    html = cluster.client.run_on_scheduler(read)
    return " ".join(unescape(re.sub("<[^>]*>", " ", html)).split())


def search(cluster, folder):
    return orchestrator.search(bots=50, out=folder, client=cluster.client)


def fail_with(error):
    def fail(*arguments):
        raise error

    return fail


def test_a_run_is_finished_only_once_its_report_is_written(cluster, tmp_path, monkeypatch):
    seen, write = [], run_api.write_report
    monkeypatch.setattr(
        run_api, "write_report", lambda *it: (seen.append(latest(cluster)), write(*it))
    )
    search(cluster, tmp_path / "mine")
    assert re.match("mine: .* concluding 50 of 50", seen[0]) and "Report" not in seen[0]
    assert "finished 50 of 50" in latest(cluster)
    assert f"Report: {tmp_path / 'mine' / 'report.html'}" in latest(cluster)


@pytest.mark.parametrize("step", [(SearchJob, "conclude"), (run_api, "write_report")])
def test_ctrl_c_after_the_last_batch_leaves_it_stopped(cluster, tmp_path, monkeypatch, step):
    monkeypatch.setattr(*step, fail_with(KeyboardInterrupt))
    with pytest.raises(KeyboardInterrupt):
        search(cluster, tmp_path / "run")
    said = latest(cluster)
    assert "stopped 50 of 50" in said and "orchestrator resume" in said and "Report" not in said


def test_a_report_that_failed_is_not_named(cluster, tmp_path, monkeypatch):
    monkeypatch.setattr(run_api, "write_report", fail_with(OSError("no room")))
    search(cluster, tmp_path / "run")
    assert "finished 50 of 50" in latest(cluster) and "Report" not in latest(cluster)


def test_the_latest_job_stays_the_latest_when_it_stops(cluster):
    with Session(cluster, StandIn(), run=RunContext("/runs/older")):
        with Session(cluster, StandIn(), run=RunContext("/runs/newer")):
            pass
        assert re.match("newer: .* stopped", latest(cluster))


def test_a_validation_is_one_command_through_its_parts(cluster):
    for part, said in enumerate(["validating, part 1 of 2: .* 25%", "part 2 of 2: .* 100%"]):
        with Session(cluster, Part(total=100), run=RunContext("/runs/v", 0, part, (1, 3))) as it:
            it.run(Stage(0, 100))
        assert re.search(f"{said} of the expected", latest(cluster))
        assert "finished" not in latest(cluster)
    cluster.link.conclude("finished")
    assert "finished, all parts" in latest(cluster)


def test_a_resumed_run_counts_its_earlier_time(cluster):
    with Session(cluster, StandIn(), run=RunContext("/runs/resumed", 2 * 86_400)):
        assert "2d 0h elapsed" in latest(cluster)


def test_a_silent_command_has_no_time_left(cluster, monkeypatch):
    with Session(cluster, StandIn()) as session:
        session.run(Stage(0, 1000))
        assert "running" in latest(cluster) and "left" in latest(cluster)
        monkeypatch.setattr(job_state, "_SILENT_SECONDS", 0)
        assert "waiting for the command" in latest(cluster) and "left" not in latest(cluster)


def test_the_end_bars_of_the_histogram_say_that_they_are_open():
    chart = Histogram()
    chart.show(replace(StandIn().plan, histogram_edges=(0, 1, 2, 3)), [4, 5, 6])
    assert chart.source.data["tip"] == ["under 1: 4", "1 to 2: 5", "2 or more: 6"]
