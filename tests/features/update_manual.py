"""Write the registry's tables into docs/features.md: python -m tests.features.update_manual"""

from itertools import groupby
from pathlib import Path

from orchestrator.features.descriptions import list_features
from orchestrator.features.registry import Registry

MANUAL = Path(__file__).parents[2] / "docs" / "features.md"


def markdown_tables():
    """The catalogue, as it stands in docs/features.md."""
    sections = []
    for family, entries in groupby(list_features(Registry(())), lambda entry: entry.family):
        lines = [f"### {family}", "", "| Name | n | Warm-up | Definition |", "|---|---|---|---|"]
        lines += [
            f"| `{entry.usage}` | {_joined(entry.periods)} | {_joined(entry.warm_up)} "
            f"| {entry.summary} |"
            for entry in entries
        ]
        sections.append("\n".join(lines))
    return "\n\n".join(sections)


def _joined(numbers):
    return ", ".join(map(str, numbers))


def current_manual():
    tables = markdown_tables()
    prose = MANUAL.read_text("utf-8").partition(tables.splitlines()[0])[0]
    return f"{prose}{tables}\n"


if __name__ == "__main__":
    MANUAL.write_text(current_manual(), "utf-8")
