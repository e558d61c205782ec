"""Every metric of the one curve that several markets' trades make, in one account or in many."""

from typing import Any

import numpy as np

from orchestrator.data.arrays import Mask
from orchestrator.data.bars import Floats
from orchestrator.engine.performance import performance, returns_of


def curve_metrics(
    equity: Floats, is_exposed: Mask, balance: float, cycles: int, steps_a_year: float
) -> dict[str, Any]:
    """`balance` is the equity before the first step. No position is open after the last."""
    ends = np.arange(1, cycles + 1) * len(equity) // cycles - 1
    cycle_returns = returns_of(equity[ends], balance)
    return {
        **performance(equity / balance, is_exposed, steps_a_year),
        "total_pnl": float(equity[-1] - balance),
        "final_balance": float(equity[-1]),
        "worst_cycle_return": float(cycle_returns.min()),
        "profitable_cycles": int(np.sum(cycle_returns > 0)),
    }


def trade_metrics(pnl: Floats) -> dict[str, Any]:
    """`pnl` is in the order in which the trades closed."""
    is_win = pnl > 0
    wins, losses = pnl[is_win], pnl[~is_win]
    return {
        "win_rate": len(wins) / max(1, len(pnl)),
        "avg_win": float(wins.sum()) / max(1, len(wins)),
        "avg_loss": float(losses.sum()) / max(1, len(losses)),
        "profit_factor": float(wins.sum() / -losses.sum()) if losses.sum() else None,
        "total_trades": len(pnl),
        "winning_trades": len(wins),
        "losing_trades": len(losses),
        "max_consecutive_wins": _longest_streak(is_win),
        "max_consecutive_losses": _longest_streak(~is_win),
    }


def _longest_streak(holds: Mask) -> int:
    return int(np.diff(np.flatnonzero(~holds), prepend=-1, append=len(holds)).max()) - 1
