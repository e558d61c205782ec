"""Run folders that were damaged, edited, locked or moved."""

import errno
import json
import shutil

import pytest

import orchestrator
from orchestrator.runs import folder
from orchestrator.searches.job import SearchJob
from orchestrator.shell import quote_argument
from tests.commands import command, document, refusal, submit

HERE = ("--workers", 1, "--dashboard", "off")


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    submit(path := tmp_path_factory.mktemp("faults") / "run", "--bots", 2000, "--workers", 1)
    return path


@pytest.fixture
def run(finished, tmp_path):
    return shutil.copytree(finished, tmp_path / "run")


def edit(run, change):
    change(manifest := json.loads((run / "run.json").read_text()))
    (run / "run.json").write_text(json.dumps(manifest))


@pytest.mark.parametrize("name", ["leaderboard.parquet", "summary.json", "best.json"])
def test_resume_writes_a_truncated_file_again(run, name):
    whole = (run / name).read_bytes()
    (run / name).write_bytes(whole[:50])
    document("resume", run, *HERE)
    assert (run / name).read_bytes() == whole


@pytest.mark.parametrize("key", ["settings", "kind", "state", "markets", "total"])
def test_a_missing_key_is_named(run, key):
    edit(run, lambda manifest: manifest.pop(key))
    assert f"it lacks '{key}'" in refusal("resume", run)


def test_an_edited_seed_is_not_blamed_on_the_workers(run):
    edit(run, lambda manifest: manifest["settings"].update(seed=1))
    for name in ("resume", "replay", "validate"):
        assert "have been edited" in refusal(name, run)


def test_a_read_only_folder_is_said_to_be(run, monkeypatch):
    def refuse(self, **options):
        raise OSError(errno.EROFS, "Read-only file system")

    monkeypatch.setattr(folder.FileLock, "acquire", refuse)
    assert "cannot write in" in refusal("portfolio", run)
    assert command("top", run).code == 0


def test_a_folder_that_is_renamed_while_it_runs_is_resumed_there(tmp_path, monkeypatch, finished):
    def renaming(self, found, run, observer):
        run.path.rename(tmp_path / "moved")
        return conclude(self, found, run, observer)

    conclude = SearchJob.conclude
    with monkeypatch.context() as patch, pytest.raises(orchestrator.RunError, match="was moved"):
        patch.setattr(SearchJob, "conclude", renaming)
        orchestrator.search(bots=2000, out=tmp_path / "run", workers=1, dashboard="off")
    assert document("resume", tmp_path / "moved", *HERE)["top"] == document("top", finished)["top"]


def test_other_bars_are_sent_to_a_retest_of_the_same_bot(run):
    source = quote_argument(f"{run}:7")
    assert f"retest {source}`" in refusal("replay", run, "--bot", 7, "--data", "other.csv")


def test_the_confirmed_bot_is_the_one_shown_and_liquidations_are_told(run):
    result = json.loads((run / "result.json").read_text())
    for place, finalist in enumerate(result["verdict"]["finalists"]):
        finalist["confirmed"] = place == 2
    third = result["top"][2]
    third["metrics"]["liquidations"] = 2
    (run / "result.json").write_text(json.dumps(result))
    said = command("top", run).out
    assert f"Bot {third['bot_id']}, rank 3, which the verdict confirms" in said
    assert f"--bot {third['bot_id']}\n" in said and "was liquidated twice in the search" in said
    assert document("replay", run)["bot"] == document("signal", run)["bot"] == third["bot"]
    page = orchestrator.open_run(run).report().read_text()
    assert f'class="panel chosen" id="bot-{third["bot_id"]}"' in page and "liquidated twice" in page


def test_a_failed_read_names_its_file_and_is_not_called_a_write(run, monkeypatch):
    def refuse(*arguments):
        raise OSError(errno.EIO, "Input/output error", "elsewhere/bars.parquet")

    (run / "result.json").unlink()
    monkeypatch.setattr(SearchJob, "conclude", refuse)
    said = command("resume", run, *HERE).err
    assert "elsewhere/bars.parquet: Input/output error" in said and "write" not in said
