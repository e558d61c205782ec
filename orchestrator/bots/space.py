"""A search space with nothing left open: the tables that give each bot id its meaning."""

from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from typing import Any, Self

import numpy as np

from orchestrator.bots.conditions import Condition, parse_condition
from orchestrator.bots.definition import Bot
from orchestrator.bots.encoding import Needs, encode_distance, number_conditions, sizing_mask
from orchestrator.errors import InputError
from orchestrator.features.series import Series
from orchestrator.features.vocabulary import RuleFamily, rule_families
from orchestrator.kernels.breeding.genomes import GENERATOR_VERSION, GENES, Space
from orchestrator.settings.space import SIDES, SpaceSettings, spread, write_choice
from orchestrator.units import Amount, parse_distance, parse_rate


@dataclass(frozen=True)
class SearchSpace:
    families: tuple[RuleFamily, ...]
    choices: dict[str, list[Any]]  # for each gene, as a bot file would write them

    @classmethod
    def resolve(cls, settings: SpaceSettings, series: Series) -> tuple[Self, list[str]]:
        """Fit the settings to a search window. Also returns notices."""
        families, notices = rule_families(series, settings.indicators, settings.crossings)
        if not families:
            raise InputError(
                f"no indicator gives a rule on the {len(series.bars):,} bars of the search window; "
                "use more bars, or prices that move"
            )
        choices = settings.written() | {
            "rules": sorted(count for count in settings.rules if count >= min(settings.min_votes)),
            "min_votes": sorted(settings.min_votes),
            "sizing": [
                list(names)
                for count in sorted(set(settings.sizing_rules))
                for names in combinations(dict.fromkeys(settings.sizing), count)
            ],
        }
        for gene in ("take_profit", "stop_loss"):
            if gene not in choices:
                choices[gene] = list(map(write_choice, _suitable_distances(series)))
        return cls(tuple(families), {gene: choices[gene] for gene in GENES}), notices

    def to_json(self) -> dict[str, Any]:
        vocabulary = [{"indicator": f.indicator, "rules": f.rules} for f in self.families]
        return {"generator": GENERATOR_VERSION, "choices": self.choices, "vocabulary": vocabulary}

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> Self:
        if stored["generator"] > GENERATOR_VERSION:
            raise InputError("this run's bots were made by a newer release; upgrade to open it")
        families = tuple(
            RuleFamily(family["indicator"], tuple(map(tuple, family["rules"])))
            for family in stored["vocabulary"]
        )
        return cls(families, stored["choices"])

    @cached_property
    def rules(self) -> list[tuple[str, str]]:
        return [rule for family in self.families for rule in family.rules]

    @cached_property
    def conditions(self) -> dict[Condition, int]:
        return number_conditions(self._parsed.values())

    @cached_property
    def _parsed(self) -> dict[str, Condition]:
        texts = dict.fromkeys(text for rule in self.rules for text in rule)
        return {text: parse_condition(text) for text in texts}

    @property
    def needs(self) -> Needs:
        return Needs.of(
            self.choices["max_positions"], list(map(sizing_mask, self.choices["sizing"]))
        )

    @cached_property
    def tables(self) -> Space:
        sizes = [len(family.rules) for family in self.families]
        rows = [[self.conditions[self._parsed[text]] for text in rule] for rule in self.rules]
        encoded = [_encode(gene, choice) for gene in GENES for choice in self.choices[gene]]
        return Space(
            rule_rows=np.array(rows, np.int32),
            rule_families=np.repeat(np.arange(len(sizes), dtype=np.int32), sizes),
            family_starts=np.cumsum([0, *sizes], dtype=np.int32),
            gene_starts=np.cumsum([0, *(len(self.choices[g]) for g in GENES)], dtype=np.int32),
            values=np.array([value for value, _ in encoded], np.float64),
            in_atr=np.array([in_atr for _, in_atr in encoded], np.int8),
        )

    def rules_of(self, genome: Any) -> list[int]:
        count = self.choices["rules"][genome["genes"][GENES.index("rules")]]
        return list(map(int, genome["rules"][:count]))

    def bot(self, genome: Any) -> Bot:
        fields = {g: self.choices[g][i] for g, i in zip(GENES, genome["genes"], strict=True)}
        sides = fields.pop("sides")
        fields["rules"] = [
            {
                side: text
                for side, text in zip(("long", "short"), self.rules[rule], strict=True)
                if sides in ("both", side)
            }
            for rule in self.rules_of(genome)
        ]
        return Bot.checked(fields)


def _encode(gene: str, choice: Any) -> tuple[float, bool]:
    match gene:
        case "take_profit" | "stop_loss":
            return encode_distance(None if choice == "none" else parse_distance(choice))
        case "size":
            return parse_rate(choice).value, False
        case "sizing":
            return sizing_mask(choice), False
        case "sides":
            return SIDES[choice], False
    return 0 if choice == "none" else choice, False


def typical_range(series: Series) -> float:
    """The usual true range of a bar, as a share of the price."""
    shares = series.feature("atr_14") / series.bars.close
    if not np.any(shares > 0):
        raise InputError(
            "the search window is too short or too flat to choose targets and stops from; "
            "use more bars, or set take_profit and stop_loss under [space]"
        )
    return float(np.median(shares[shares > 0]))


def _suitable_distances(series: Series) -> list[Amount]:
    """Half in ATRs and half in percent, over the same span of the market's own volatility."""
    # A trade between levels k ATRs away lasts about 2 k^2 bars: the widest still trade 16 times.
    widest = float(np.clip(round(np.sqrt(len(series.bars) / 32)), 3, 16))
    percent = float(f"{min(100 * typical_range(series) * widest, 80):.2g}")
    narrowest = float(f"{percent / 8:.2g}")
    in_atr = [Amount("atr", value) for value in spread(widest / 8, widest)]
    return in_atr + [Amount("%", value) for value in spread(narrowest, percent)]
