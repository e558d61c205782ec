"""Public names and the table of kinds resolve."""

import pkgutil

import orchestrator
from orchestrator.api.kinds import KINDS, Lazy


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
