"""Imports point one way."""

import ast

import pytest

from tests.cuda_tools import ROOT


def imports_of(path):
    for node in ast.walk(ast.parse(path.read_text("utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def parts_used_by(folder):
    files = list((ROOT / folder).rglob("*.py"))
    assert files
    names = {name for path in files for name in imports_of(path)}
    return {name.split(".")[1] for name in names if name.startswith("orchestrator.")}


@pytest.mark.parametrize(
    ("folder", "allowed"),
    [
        ("kernels", {"kernels"}),
        ("cluster", {"cluster", "kernels", "errors", "files", "version"}),
        ("tests/reference", set()),
        ("orchestrator/data", {"data", "errors", "files", "units"}),
    ],
)
def test_lower_layers_know_nothing_of_higher_ones(folder, allowed):
    assert parts_used_by(folder) <= allowed


def test_the_cluster_knows_no_trading_kernel():
    names = {name for path in (ROOT / "cluster").rglob("*.py") for name in imports_of(path)}
    assert all(
        name.split(".")[2] == "device" for name in names if name.startswith("orchestrator.kernels")
    )


def test_only_the_api_borrows_from_the_command_line():
    folders = [path.parent for path in (ROOT / "orchestrator").glob("*/__init__.py")]
    assert {folder.name for folder in folders if "cli" in parts_used_by(folder)} == {"cli", "api"}
