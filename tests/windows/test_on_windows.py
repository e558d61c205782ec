"""What Windows does otherwise. On Linux, test_under_wine.py runs this."""

import ast
import io
import json
import re
import subprocess
import sys
import threading
import time
from contextlib import chdir, contextmanager, redirect_stderr, redirect_stdout
from pathlib import Path

import psutil
import pytest

from orchestrator import files
from orchestrator.cli.main import COMMANDS, run
from orchestrator.cluster.store.partitions import PartitionStore
from orchestrator.data.demo import synthetic_market
from orchestrator.shell import quote_argument
from tests.commands import document, refusal, stored_rows, write_prices
from tests.data.fetch.kucoin import Kucoin
from tests.test_shell import WORDS

pytestmark = [pytest.mark.slow, pytest.mark.skipif(sys.platform != "win32", reason="for Windows")]

PROGRAM = Path(sys.executable).with_name("orchestrator.exe")
PRICES, BASKET = r"Mes données\Société Générale.csv", r"Mes données\Panier de Łódź"
RUN = r"Mes résultats\R&D (été)"
ALL = ("--symbols", "all")
PRESS_CTRL_C = """
import ctypes, sys
console = ctypes.windll.kernel32
console.FreeConsole()
assert console.AttachConsole(int(sys.argv[1]))
console.SetConsoleCtrlHandler(None, True)
assert console.GenerateConsoleCtrlEvent(0, 0)"""


@pytest.fixture(scope="module", autouse=True)
def folder(tmp_path_factory):
    with chdir(tmp_path_factory.mktemp("Zoë Müller")):
        Path(BASKET).mkdir(parents=True)
        write_prices(PRICES)
        for seed, symbol in enumerate(("日経 225", "Nestlé", "S&P"), 1):
            write_prices(Path(BASKET, f"{symbol}.csv"), synthetic_market(seed, 3000, effect=0.3))
        yield


@pytest.fixture(scope="module")
def printed(folder):
    return piped("submit", "--bots", 2000, "--data", PRICES, "--keep", "all", "--out", RUN)


def piped(*arguments):
    """Its output, in a pipe's encoding. It runs in this process, which spares its start."""
    out = io.TextIOWrapper(io.BytesIO(), "cp1252", write_through=True)
    with redirect_stdout(out), redirect_stderr(io.StringIO()) as err:
        assert run([*map(str, arguments), "--debug"]) == 0, err.getvalue()
    return out.buffer.getvalue().decode(out.encoding)


@contextmanager
def started(*arguments):
    """In a console of its own, and with all that it says in one pipe."""
    with subprocess.Popen(
        [PROGRAM, *map(str, arguments)],
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        encoding="locale",
        creationflags=subprocess.CREATE_NO_WINDOW,
    ) as process:
        try:
            yield process
        finally:
            process.kill()


def press_ctrl_c(process):
    subprocess.run([sys.executable, "-c", PRESS_CTRL_C, str(process.pid)], check=True)


def typed_into_cmd(line):
    return subprocess.run(line, shell=True, cwd=Path.cwd(), capture_output=True, check=True).stdout


def wait_for_more_work(process, folder):
    store = PartitionStore(folder)
    before = store.done_count()
    while store.done_count() == before:
        assert process.poll() is None, process.stdout.read()
        time.sleep(0.05)


def test_every_command(printed):
    few = ("--permutations", 3, "--skip", "walk-forward")
    demo = ("--data", r"Modèles\demo-prices.parquet", "--trades", r"Modèles\demo-trades.parquet")
    with Kucoin(int(time.time())) as server:
        exchange = ("--exchange", "kucoin", "--api-url", server.url, "--timeframe", "1h")
        lines = [
            ("Modèles", "init", "Modèles"),
            (
                "Téléchargé.csv",
                "fetch",
                "BTC/USDT",
                *exchange,
                "--days",
                2,
                "--out",
                "Téléchargé.csv",
            ),
            (r"\u65e5\u7d4c 225", "data", rf"{BASKET}\*.csv", *ALL, "--out", "Propre é.csv"),
            ("Idée.parquet", "features", PRICES, "--only", "rsi_14", "--out", "Idée.parquet"),
            ("Memory", "estimate", "--bots", 2000, "--data", PRICES),
            ("CPU", "devices"),
            ("Nestlé", "submit", "--bots", 500, "--data", BASKET, *ALL, "--out", "Łódź"),
            ("Leaderboard", "grid", r"Modèles\rsi-grid.toml", "--data", PRICES),
            ("Verdict", "grid", r"Modèles\trade-grid.toml", *demo),
            ("Leaderboard", "resume", RUN),
            ("(été)", "runs", "Mes résultats"),
            ("Sortino", "top", RUN, "--sort", "sortino_ratio"),
            ("Trades", "replay", RUN, "--html", "Détail.html", "--csv", "Détail.csv"),
            ("Permutation test", "validate", RUN, *few),
            ("Leaderboard", "retest", f"{Path(RUN).absolute()}:7", "--fee", "0.1%"),
            ("Société Générale", "explain", RUN, "--bots", 2000),
            ("Weight", "portfolio", RUN, "--size", 2),
            ("Société Générale", "looks"),
            ("report.html", "report", RUN),
            ("Nestlé", "signal", "Łódź", "--data", BASKET, *ALL),
            ("(été)", "export", RUN, "--to", "pine"),
            ("Clés", "cluster", "certificates", "Clés"),
        ]
        missing = [(words, text) for words, *line in lines if words not in (text := piped(*line))]
        server.shutdown()
    assert not missing
    assert "WSL2" in refusal("cloud", "--gpus", "L4:1", "--", "submit")
    names = {name for section in COMMANDS.values() for name in section}
    assert {line[1] for line in lines} | {"cloud"} == names
    assert not list(Path().rglob("*.tmp"))


def test_cmd_reads_the_commands_that_are_printed(printed):
    line = re.search("orchestrator (replay .*)", printed)[1].strip()
    replayed = json.loads(typed_into_cmd(f'"{PROGRAM}" {line} --json'))
    assert replayed["bot"] in [row["bot"] for row in document("top", RUN)["top"]]


def test_cmd_reads_any_text_as_it_was_written():
    texts = [*WORDS, "a b\\"]
    Path("echo.py").write_text("import json, sys; print(json.dumps(sys.argv[1:]))")
    Path("quote.py").write_text(
        "import json; from orchestrator.shell import quote_argument\n"
        f"print(json.dumps(' '.join(map(quote_argument, {texts!a}))))"
    )
    python = quote_argument(sys.executable)
    words = json.loads(typed_into_cmd(f"{python} quote.py"))
    assert json.loads(typed_into_cmd(f"{python} echo.py {words}")) == texts


def test_a_strategy_that_is_piped_into_a_file_is_python(printed):
    typed_into_cmd(f'"{PROGRAM}" export "{RUN}" --to freqtrade > Piped.py')
    assert "(été)" in Path("Piped.py").read_text("utf-8")
    assert ast.parse(Path("Piped.py").read_bytes()).body


def test_a_reader_that_leaves_is_no_error():
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([PROGRAM, "features", "--list"], **pipes) as process:
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 1)


def test_a_run_goes_on_after_a_kill_and_after_ctrl_c():
    out, search = Path("Tué (2)"), ("--bots", 20_000, "--data", PRICES, "--keep", "all")
    slowly = ("--workers", 2, "--batch-size", 20)
    with started("submit", *search, *slowly, "--out", out) as process:
        wait_for_more_work(process, out)
        family = psutil.Process(process.pid).children(recursive=True)
        process.kill()
        assert not psutil.wait_procs(family, 60)[1]
    assert re.search(r"Tué \(2\) .* interrupted", piped("runs", "."))

    with started("resume", out, *slowly) as process:
        wait_for_more_work(process, out)
        press_ctrl_c(process)
        said = process.communicate(timeout=60)[0]
    assert process.returncode == 130 and said.rstrip().endswith('resume "Tué (2)"'), said

    with started("resume", out, "--keep-dashboard") as process:
        assert any("until you press Ctrl-C" in line for line in process.stdout)
        press_ctrl_c(process)
        assert process.wait(60) == 0
    piped("submit", *search, "--out", "Entier")
    assert stored_rows(out).equals(stored_rows(Path("Entier")))


def test_a_search_outlasts_a_scanner_that_holds_each_file(printed, monkeypatch):
    held, replace = set(), Path.replace

    def replace_while_scanned(source, target):
        for path in (source, target):
            if path.is_file() and path not in held:
                held.add(path)
                threading.Timer(0.05, path.open("rb").close).start()
        return replace(source, target)

    monkeypatch.setattr(Path, "replace", replace_while_scanned)
    piped("submit", "--bots", 2000, "--data", PRICES, "--keep", "all", "--out", "Scanné")
    assert Path("Scanné", "run.json") in held
    assert stored_rows(Path("Scanné")).equals(stored_rows(Path(RUN)))


def test_a_file_that_stays_open_in_another_program_is_named_and_kept(printed):
    files.write_text(sheet := Path("Ouvert.csv"), "mine")
    hold = [sys.executable, "-c", "file = open('Ouvert.csv'); print(flush=True); input()"]
    with subprocess.Popen(hold, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as excel:
        excel.stdout.readline()
        assert "Ouvert.csv is open in another program" in refusal("replay", RUN, "--csv", sheet)
        assert sheet.read_text() == "mine"
        threading.Timer(0.5, excel.communicate, [b"\n"]).start()
        files.write_text(sheet, "theirs")
    assert sheet.read_text() == "theirs"
