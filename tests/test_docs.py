"""The manual's commands and code run, at small sizes, and its links lead somewhere."""

import os
import re
import shutil
import subprocess
import sys

import pytest

import orchestrator
from orchestrator.data.demo import synthetic_market
from tests.commands import write_prices
from tests.cuda_tools import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
# A later flag wins over an earlier one.
SHELL = """set -eo pipefail
make() { command make --dry-run -C "$ROOT" "$@"; }
orchestrator() {
    case "$1" in submit) set -- "$@" --bots 1000 --dashboard off;; esac
    "$PYTHON" -m orchestrator "$@"
}
"""


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```$", page.read_text("utf-8"), re.M | re.S)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text("utf-8"), re.M)
    return {re.sub(r"[^\w -]", "", text).lower().replace(" ", "-") for text in headings}


@pytest.mark.slow
@pytest.mark.parametrize(
    "page", [page for page in PAGES if blocks(page, "(?:sh|python)")], ids=lambda page: page.name
)
def test_the_examples_run(page, tmp_path):
    write_prices(tmp_path / "prices.csv")
    (tmp_path / "coins").mkdir()
    for seed, symbol in enumerate(("BTC", "ETH", "SOL"), 1):
        write_prices(tmp_path / "coins" / f"{symbol}.csv", synthetic_market(seed, 3000, effect=0.3))
    shutil.copy(tmp_path / "coins" / "ETH.csv", tmp_path / "eth.csv")
    shutil.copytree(ROOT / "configs", tmp_path / "configs")
    environment = os.environ | {"PYTHON": sys.executable, "ROOT": str(ROOT)}
    # As a script with no `__main__` guard.
    (tmp_path / "example.py").write_text("\n".join(blocks(page, "python")), "utf-8")
    script = SHELL + "\n".join(blocks(page, "sh")) + '\n"$PYTHON" example.py'
    finished = subprocess.run(
        ["bash", "-c", script], cwd=tmp_path, env=environment, capture_output=True, text=True
    )
    assert finished.returncode == 0, finished.stderr


@pytest.mark.parametrize("page", [*PAGES, ROOT / "CHANGELOG.md"], ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for name, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / name if name else page
        assert target.exists() and (not anchor or anchor in anchors(target)), (name, anchor)


def test_the_readme_lists_every_page_and_the_api_page_every_name():
    readme, api = (page.read_text("utf-8") for page in (PAGES[0], ROOT / "docs" / "python.md"))
    assert [page.name for page in PAGES[1:] if f"docs/{page.name}" not in readme] == []
    assert [name for name in orchestrator.__all__ if not re.search(rf"`{name}[`(]", api)] == []
