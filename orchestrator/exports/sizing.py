"""The sizing rules as formulas, in Python's syntax."""

from orchestrator.features.catalogue.volatility import inverse_atr, inverse_deviation

# What some rules read of the market, at the signal bar.
FACTORS = {each.__name__: each for each in (inverse_atr, inverse_deviation)}
_KELLY = (
    "size if trades < 10 else "
    "max(size / 10, (wins / trades * (1 - lost / won) if wins > 0 else 0) / {})"
)
# The share of the balance, from `size`, those factors and the account's closed trades.
SIZING = {
    "fixed_percent": "size",
    "fixed_amount": "size * start / balance",
    "fixed_risk": "size / min(1, leverage * stop_rate)",
    "kelly": _KELLY.format(1),
    "half_kelly": _KELLY.format(2),
    "quarter_kelly": _KELLY.format(4),
    "atr_volatility": "size * inverse_atr",
    "stdev_volatility": "size * inverse_deviation",
    "martingale": "size * pow(2, min(loss_streak, 60))",
    "anti_martingale": "size * pow(2, min(win_streak, 60))",
    "win_streak": "size * (1 + win_streak / 2)",
    "loss_streak": "size / (1 + loss_streak / 2)",
    "equity_curve": "size / 2 if balance < average_balance else size",
    "drawdown_scaled": "size * max(0.1, 1 - 2 * (1 - balance / best_balance))",
    "progressive": "size * balance / start",
}
# Under cross margin, the loss at a stop may be more than the margin.
CROSS_SIZING = SIZING | {"fixed_risk": "size / (leverage * stop_rate)"}
