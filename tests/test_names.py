"""A name means one thing."""

import ast
import pkgutil
from collections import Counter

import orchestrator
from orchestrator.api.kinds import KINDS, Lazy
from tests.cuda_tools import ROOT


def test_no_two_classes_share_a_name():
    files = [
        path
        for top in ("orchestrator", "kernels", "cluster")
        for path in (ROOT / top).rglob("*.py")
    ]
    trees = [ast.parse(path.read_text("utf-8")) for path in {path.resolve() for path in files}]
    names = Counter(
        node.name for tree in trees for node in tree.body if isinstance(node, ast.ClassDef)
    )
    assert names["Run"] == names["Tape"] == names["Session"] == 1
    assert [name for name, count in names.items() if count > 1] == []


def test_no_package_hides_a_public_name():
    """Importing `orchestrator.x` would replace a function of that name."""
    packages = {module.name for module in pkgutil.iter_modules(orchestrator.__path__)}
    assert "searches" in packages
    assert not packages & {*orchestrator.__all__}
    assert all(getattr(orchestrator, name) for name in orchestrator.__all__)


def test_the_table_of_kinds_names_what_exists():
    for name, kind in KINDS.items():
        for part in (*vars(kind).values(), *kind.replay_files.values()):
            if isinstance(part, Lazy):
                assert callable(pkgutil.resolve_name(f"orchestrator.{part.name}"))
        assert pkgutil.resolve_name(f"orchestrator.{kind.load.name}").__self__.kind == name
