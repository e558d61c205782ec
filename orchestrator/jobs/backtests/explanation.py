"""What each part of the bots did for them, from the sums of a random sample."""

import math
from collections.abc import Sequence

import numpy as np

from orchestrator.bots.parts import Part
from orchestrator.data.bars import Floats
from orchestrator.jobs.backtests.sample import BOTS, COST, DRIFT, RISK, RISK_TAKEN
from orchestrator.runs.results import Explanation, PartEffect
from orchestrator.statistics.effects import LEVEL, luck_p_values


def explain_parts(parts: Sequence[Part], sums: Floats, years: float) -> Explanation:
    """`sums` are those of `Sample.sums_in`. Ratios are means over bots, weighted by their risk."""
    own, everyone = sums[:-2], sums[-2:][[int(part.is_directional) for part in parts]]
    is_compared = (own[:, RISK] > 0) & (own[:, RISK] < everyone[:, RISK])
    is_compared &= everyone[:, RISK_TAKEN] > 0
    compared = [part for part, is_kept in zip(parts, is_compared, strict=True) if is_kept]
    explanation: Explanation = {"sampled": int(sums[-1, BOTS]), "parts": []}
    if not compared:
        return explanation
    own, everyone = own[is_compared], everyone[is_compared]
    others, share = everyone - own, everyone[:, [RISK_TAKEN]] / everyone[:, [RISK]]
    differences = (own / own[:, [RISK]] - others / others[:, [RISK]]) / share / math.sqrt(years)
    by_period, drifts = differences[:, :DRIFT], differences[:, DRIFT]
    effects = by_period.sum(axis=1) - drifts
    # The clock does not follow prices, so hours are judged without the drift alone.
    taken_out = drifts * [part.kind == "hours" for part in compared]
    p_values = luck_p_values(by_period.T - taken_out / by_period.shape[1], drifts - taken_out)
    listed: dict[tuple[str, str], PartEffect] = {}
    # An indicator is listed once, in the reading that did better.
    for place in np.argsort(-effects, kind="stable"):
        part = compared[place]
        effect: PartEffect = {
            "kind": part.kind,
            "name": part.name,
            "reading": part.reading,
            "bots": int(own[place, BOTS]),
            "effect": float(effects[place]),
            "from_costs": float(0.0 - differences[place, COST]),
            "from_drift": float(drifts[place]),
            "p_value": float(p_values[place]),
            "beyond_luck": bool(p_values[place] <= LEVEL),
        }
        listed.setdefault((part.kind, part.name), effect)
    return explanation | {"parts": list(listed.values())}
