"""Running command lines inside the test's own process, which spares their start-up."""

import io
import json
from contextlib import redirect_stderr, redirect_stdout
from pathlib import Path
from types import SimpleNamespace

from pyarrow import dataset

from orchestrator.cli.main import run
from orchestrator.data.demo import synthetic_market
from orchestrator.data.writer import write_table


def command(*arguments):
    with redirect_stdout(io.StringIO()) as out, redirect_stderr(io.StringIO()) as err:
        code = run([str(argument) for argument in arguments])
    return SimpleNamespace(code=code, out=out.getvalue(), err=err.getvalue())


def document(*arguments):
    finished = command(*arguments, "--json", "--debug")
    assert finished.code == 0, finished.err
    return json.loads(finished.out)


def submit(out, *arguments):
    return document("submit", *arguments, "--out", out, "--device", "cpu", "--dashboard", "off")


def refusal(*arguments):
    finished = command(*arguments)
    assert (finished.code, finished.out) == (2, ""), finished.err
    assert "Traceback" not in finished.err
    return finished.err.splitlines()[-1]


def write_prices(path, bars=None):
    write_table((bars or synthetic_market(3, 3000, effect=0.1)).to_arrow(), Path(path))
    return path


def stored_rows(run_folder):
    return dataset.dataset(run_folder / "results").to_table().sort_by("bot_id")
