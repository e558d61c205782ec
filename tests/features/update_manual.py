"""Write the registry's tables into docs/features.md: python -m tests.features.update_manual"""

from pathlib import Path

from orchestrator.features.listing import markdown_tables

MANUAL = Path(__file__).parents[2] / "docs" / "features.md"


def current_manual():
    tables = markdown_tables()
    prose = MANUAL.read_text("utf-8").partition(tables.splitlines()[0])[0]
    return f"{prose}{tables}\n"


if __name__ == "__main__":
    MANUAL.write_text(current_manual(), "utf-8")
