"""tests/windows/ puts the same words through cmd.exe."""

import json
import shutil
import subprocess
import sys

import pytest

from orchestrator import shell

WORDS = {
    "runs/été-1:17": "runs/été-1:17",
    r"runs\first": r'"runs\first"',
    "S&P 500 (10%)": '"S&P 500 (10%)"',
    "^GSPC": '"^GSPC"',
    "Zoë's; #1, @a|b>c": '"Zoë\'s; #1, @a|b>c"',
    'a" & "b': '"a"" & ""b"',
    "$SPX": "'$SPX'",
    "$(echo it's) `n": "'$(echo it''s) `n'",
    "“a” ‘b’": "'“a” ‘‘b’’'",  # noqa: RUF001
    "%OS%": "'%OS%'",
}


@pytest.fixture
def quoted(monkeypatch):
    def on_windows(words, typed_in):
        with monkeypatch.context() as patch:
            patch.setattr(sys, "platform", "win32")
            patch.setattr(shell, "_nearest_shell", lambda: typed_in)
            return list(map(shell.quote_argument, words))

    return on_windows


def test_windows_gets_double_quotes_unless_its_shells_would_differ(quoted):
    assert quoted(WORDS, "powershell") == quoted(WORDS, None) == list(WORDS.values())
    assert quoted(["$SPX", "a%OS%b", "\\\\a\\b c\\"], "cmd") == [
        '"$SPX"',
        '"a"%"OS"%"b"',
        '"\\\\a\\b c\\\\"',
    ]


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("pwsh"), reason="PowerShell is not installed")
def test_powershell_reads_them_back(quoted, tmp_path):
    echo = "import json, sys; print(json.dumps(sys.argv[1:]))"
    line = " ".join(["&", *quoted([sys.executable, "-c", echo, *WORDS], "pwsh")])
    (script := tmp_path / "line.ps1").write_text(line, "utf-8")
    read = subprocess.check_output(["pwsh", "-NoProfile", "-File", script])
    assert json.loads(read) == list(WORDS)
