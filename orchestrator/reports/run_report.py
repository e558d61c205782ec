"""A run's `report.html`."""

from html import escape
from pathlib import Path

from orchestrator.files import write_text
from orchestrator.runs.folder import RunFolder

REPORT = "report.html"


def write_report(run: RunFolder) -> Path:
    verdict = run.result.get("verdict") or {}
    write_text(run.path / REPORT, f"<!doctype html><p>{escape(verdict.get('text', ''))}</p>")
    return run.path / REPORT
