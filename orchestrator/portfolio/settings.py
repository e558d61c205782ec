"""The settings of `portfolio`. The keys are the flags' names."""

from typing import Annotated

from orchestrator.config.model import AsText, Model, Parsed, number, one_of, rate, whole
from orchestrator.portfolio.weights import WEIGHTINGS
from orchestrator.units import Amount


def _parse_weighting(written: object) -> str:
    return one_of("weighting", tuple(WEIGHTINGS))(str(written).replace("-", "_"))


class PortfolioSettings(Model):
    size: Annotated[int, Parsed(whole(1, 100))] = 5
    max_correlation: Annotated[float, Parsed(number(-1, 1))] = 0.5
    weights: Annotated[str, Parsed(_parse_weighting)] = "risk_parity"
    confidence: Annotated[Amount, Parsed(rate(50, 99.99)), AsText] = Amount("%", 95)
