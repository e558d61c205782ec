"""The few metrics that validation keeps of each backtest."""

from typing import Any

from orchestrator.validation.validation_json import Figures


def figures_of(metrics: dict[str, Any]) -> Figures:
    return Figures(
        sharpe_ratio=metrics["sharpe_ratio"],
        total_return=metrics["total_return"],
        max_drawdown=metrics["max_drawdown"],
        total_trades=metrics["total_trades"],
    )
