"""Dask's private names stand in one module."""

import ast
import re

from tests.cuda_tools import ROOT

HOME = ROOT / "cluster" / "dask_internals.py"
SOURCES = {
    path.resolve()
    for folder in ("cluster", "kernels", "orchestrator")
    for path in (ROOT / folder).rglob("*.py")
}
# Whatever is public can be imported from the top of its package.
INNER_MODULE = re.compile(r"(dask|distributed|dask_cuda)\.(_|\w+\.)")
ATTRIBUTES = {"handlers", "worker_plugins", "http_server", "http_application", "last_seen"}
ATTRIBUTES |= {"plugin_remove", "app_paths", "executor"}
DASK_OBJECT = re.compile(r"(.*[._])?(scheduler|worker|client|nanny|future)|super\(\)")


def private_names(source):
    """Attributes count only in code that has one of Dask's objects by its usual name."""
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            yield from (each.name for each in node.names if INNER_MODULE.match(f"{each.name}."))
        elif isinstance(node, ast.ImportFrom):
            names = (f"{node.module}.{each.name}" for each in node.names)
            yield from filter(INNER_MODULE.match, names)
        elif isinstance(node, ast.Attribute) and DASK_OBJECT.fullmatch(ast.unparse(node.value)):
            is_ours = isinstance(node.value, ast.Call) and "distributed" not in source
            if node.attr in ATTRIBUTES or (re.match("_[a-z]", node.attr) and not is_ours):
                yield node.attr


def test_private_names_stand_in_one_module():
    found = {path: set(private_names(path.read_text("utf-8"))) for path in SOURCES}
    assert {"_on_worker_exit", "http_server", "distributed.utils.get_ip"} <= found.pop(HOME)
    assert {path: names for path, names in found.items() if names} == {}
