"""The conditions that random bots choose among."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from orchestrator.bots import conditions, sides
from orchestrator.bots.open_choices import fillings
from orchestrator.bots.placeholders import Parameters
from orchestrator.bots.rankings import DEFAULT, rank_rules, rankings_of
from orchestrator.bots.rule_drafts import DraftCondition, Drafter, Rule
from orchestrator.bots.search_bars import PooledSeries, SearchBars
from orchestrator.errors import InputError, NoRulesError
from orchestrator.features.interpretations import Oscillator, usual_periods
from orchestrator.features.series import Series
from orchestrator.units import format_number

DEFAULT_INDICATORS = (
    *usual_periods("sma_{n}"),
    *usual_periods("ema_{n}"),
    *("rsi_7", "rsi_14", "rsi_21", "stochastic_k", "stochastic_rsi_14"),
    *("momentum_10", "roc_10", "williams_r"),
    *("atr_14", "atr_20", "atr_pct_14", "bb_upper", "bb_lower", "keltner_upper"),
    *("macd", "adx_14", "aroon_25", "cci_20", "dpo_20", "parabolic_sar", "supertrend"),
    *("lr_slope_20", "lr_slope_50", "lr_slope_100"),
    *("obv", "vwap", "mfi_14", "ad_line", "volume_ratio_20"),
    *("pivot_point", "fractal_high", "fractal_low", "donchian_middle", "prior_high_20"),
    *("bar_range", "close_position", "acceleration_10", "volume_roc_10"),
)


@dataclass(frozen=True)
class RuleFamily:
    """One indicator's rules, each a long and a short condition. Neighbours are alike."""

    indicator: str
    rules: tuple[tuple[str | None, str | None], ...]  # Only a template may lack a side.


def indicator_names(indicators: Sequence[str] | None) -> list[str]:
    listed = [DEFAULT] if indicators is None else indicators
    names = (DEFAULT_INDICATORS if name == DEFAULT else [name] for name in listed)
    return list(dict.fromkeys(name for group in names for name in group))


def rank_families(bars: SearchBars) -> list[RuleFamily]:
    return [
        RuleFamily(f"rank({highest})", tuple(rank_rules(highest, lowest, bars)))
        for highest, lowest in rankings_of(bars)
    ]


def template_family(
    template: dict[str, str], parameters: Parameters, bars: SearchBars
) -> RuleFamily:
    """The forms of a user's rule, but for those with a side that never holds."""
    rules: dict[tuple[str | None, str | None], None] = {}
    for written in fillings(template, parameters):
        rule = sides.Rule.checked(written).written()
        if min(bars.holds(text).sum() for text in rule.values()):
            rules[rule.get("long"), rule.get("short")] = None
    name = next(iter(template.values()))
    if not rules:
        raise NoRulesError(f"no form of {name!r} has sides that all hold in the search window")
    return RuleFamily(name, tuple(rules))


def rule_families(
    series: Series, indicators: Sequence[str] | None = None, crossings: bool = False
) -> tuple[list[RuleFamily], list[str]]:
    """The families, and notices for the user. `series` holds the search window alone.

    A default indicator that gives no rule is left out; one that was named is an error.
    """
    names = indicator_names(indicators)
    named = [name for name in indicators or () if name != DEFAULT]
    if not names:
        raise InputError("the list of indicators is empty; name at least one, such as rsi_14")
    for name in named:
        series.check(name)
    families: list[RuleFamily] = []
    notices: list[str] = []
    left_out: dict[str, list[str]] = {}
    for name in names:
        problem = _why_unusable(series, name)
        if not problem and (rules := _rules(Drafter(series, names), name, crossings, notices)):
            families.append(RuleFamily(name, rules))
        else:
            if not problem and isinstance(series, PooledSeries) and not series.is_comparable(name):
                problem = "its values depend on the scale of each market's prices or volume"
            problem = problem or "every condition holds always or never in the search window"
            if name in named:
                raise NoRulesError(f"the indicator {name!r} gives no rule: {problem}")
            left_out.setdefault(problem, []).append(name)
    if not families:
        raise NoRulesError(
            f"no indicator varies over the {len(series):,} bars of the search window"
        )
    notices += [f"left out {', '.join(group)}: {why}" for why, group in left_out.items()]
    return families, notices


def _why_unusable(series: Series, name: str) -> str | None:
    if need := series.missing(name):
        return f"the data has no {need}"
    if not np.isfinite(series[name]).any():
        return f"no value within the {len(series):,} bars of the search window"
    return None


def _rules(
    drafter: Drafter, name: str, crossings: bool, notices: list[str]
) -> tuple[tuple[str, str], ...]:
    rules = _useful(drafter.series, drafter.declared(name))
    registry = drafter.series.registry
    is_users = name in drafter.series.bars.extras or (
        name in registry and registry.find(name).feature.reading is None
    )
    if not rules and is_users:
        reading = drafter.infer_reading(name)
        rules = _useful(drafter.series, drafter.rules(name, reading))
        if isinstance(reading, Oscillator):
            notices.append(f"{name} is read as a signal centred on {format_number(reading.centre)}")
        else:
            notices.append(f"{name} is read as a price level")
    written = [(_write(long, "<", ">"), _write(short, "<", ">")) for long, short in rules]
    if crossings:
        words = "crosses_below", "crosses_above"
        drafts = {side for rule in rules for side in rule}
        crossed = {side for side in drafts if _ever_crosses(drafter.series, side)}
        kept = [rule for rule in rules if crossed.issuperset(rule)]
        written += [(_write(long, *words), _write(short, *words)) for long, short in kept]
    return tuple(written)


def _useful(series: Series, rules: list[Rule]) -> list[Rule]:
    """Drop the rules with a side that holds never or always, and those that repeat another."""
    if isinstance(series, PooledSeries):
        rules = [rule for rule in rules if all(_is_scale_free(series, side) for side in rule)]
    signatures = {
        side: _signature(series, side) for side in {side for rule in rules for side in rule}
    }
    distinct: dict[tuple[bytes, bytes], Rule] = {}
    for long, short in rules:
        if signatures[long] and signatures[short]:
            distinct.setdefault((signatures[long], signatures[short]), (long, short))
    return list(distinct.values())


def _is_scale_free(series: PooledSeries, condition: DraftCondition) -> bool:
    """Two features that are compared have one unit, and 0 is 0 in any."""
    left, _, right = condition
    return isinstance(right, str) or right == 0 or series.is_comparable(left)


def _signature(series: Series, condition: DraftCondition) -> bytes:
    """The bars on which it holds; empty if that is none or all."""
    holds, fails = _holds_and_fails(series, condition)
    return np.packbits(holds).tobytes() if holds.any() and fails.any() else b""


def _ever_crosses(series: Series, condition: DraftCondition) -> bool:
    holds, fails = _holds_and_fails(series, condition)
    return bool((holds[1:] & fails[:-1]).any())


def _holds_and_fails(
    series: Series, condition: DraftCondition
) -> tuple[NDArray[np.bool_], NDArray[np.bool_]]:
    """Where it holds and where it fails; a NaN does neither."""
    left, above, right = condition
    a, b = series[left], series[right] if isinstance(right, str) else right
    return (a > b, a <= b) if above else (a < b, a >= b)


def _write(condition: DraftCondition, below_word: str, above_word: str) -> str:
    left, above, right = condition
    return str(conditions.Comparison(left, above_word if above else below_word, right))
