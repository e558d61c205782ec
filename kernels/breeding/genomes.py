"""A genome picks one entry from each table of a search space. Drawing and expressing them.

Stored runs rely on every throw here and in `evolution`: a change needs a new GENERATOR_VERSION,
with the old code kept for old runs.
"""

from typing import Annotated, NamedTuple

import numpy as np

from orchestrator.kernels.breeding.dice import Dice, below, new_dice, seed_dice
from orchestrator.kernels.compiling import Kernel, shared
from orchestrator.kernels.records import Array, at, record_type
from orchestrator.kernels.trading.layout import MAX_RULES, NEVER

GENERATOR_VERSION = 1
GENES = (
    "rules",
    "min_votes",
    "sides",
    "take_profit",
    "stop_loss",
    "trailing",
    "max_bars",
    "exit_on_opposite",
    "leverage",
    "size",
    "sizing",
    "max_positions",
)
GENE_COUNT = len(GENES)
(
    RULES,
    MIN_VOTES,
    SIDES,
    TAKE_PROFIT,
    STOP_LOSS,
    TRAILING,
    MAX_BARS,
    EXIT_ON_OPPOSITE,
    LEVERAGE,
    SIZE,
    SIZING,
    MAX_POSITIONS,
) = range(GENE_COUNT)
_TRIES = 8


class Genome:
    rules: Annotated[Array, np.int32, (MAX_RULES,)]  # only as many count as the RULES gene says
    genes: Annotated[Array, np.int32, (GENE_COUNT,)]  # each an index into its gene's choices


GENOME = record_type(Genome)


class Space(NamedTuple):
    rule_rows: Array  # [rule, 2]: its long and its short row in the signal table
    rule_families: Array
    family_starts: Array  # each family's first rule, then the number of rules
    gene_starts: Array  # likewise, for each gene's choices in `values`
    values: Array  # SIDES is 1 for long only, -1 for short only, 0 for both
    in_atr: Array  # beside each value


@shared
def choices(space: Space, gene: int) -> int:
    return int(at(space.gene_starts, gene + 1) - at(space.gene_starts, gene))


@shared
def _place(space: Space, genome: Genome, gene: int) -> int:
    return int(at(space.gene_starts, gene) + at(genome.genes, gene))


@shared
def value(space: Space, genome: Genome, gene: int) -> float:
    return float(at(space.values, _place(space, genome, gene)))


@shared
def reachable_votes(space: Space, rule_count: int) -> int:
    """How many choices of MIN_VOTES, which rise, this many rules can meet."""
    count = 0
    for choice in range(choices(space, MIN_VOTES)):
        count += int(at(space.values, at(space.gene_starts, MIN_VOTES) + choice) <= rule_count)
    return count


@shared
def draw_rule(dice: Dice, space: Space) -> int:
    """Every indicator is as likely as any other, however many rules it has."""
    family = below(dice, len(space.family_starts) - 1)
    first = int(at(space.family_starts, family))
    return first + below(dice, int(at(space.family_starts, family + 1)) - first)


@shared
def place_rule(genome: Genome, slot: int, rule: int, dice: Dice, space: Space) -> None:
    """Draw again while an earlier slot has the rule's indicator, or, failing that, the rule."""
    for attempt in range(2 * _TRIES):
        repeated = False
        for earlier in range(slot):
            other = at(genome.rules, earlier)
            related = at(space.rule_families, other) == at(space.rule_families, rule)
            repeated |= _are_same(space, other, rule) | (related & (attempt < _TRIES))
        if not repeated:
            break
        rule = draw_rule(dice, space)
    genome.rules[slot] = rule


@shared
def _are_same(space: Space, first: int, second: int) -> bool:
    """A rule between two indicators can stand in the family of each."""
    rows = space.rule_rows
    return bool((rows[first, 0] == rows[second, 0]) & (rows[first, 1] == rows[second, 1]))


@shared
def draw(genome: Genome, dice: Dice, space: Space) -> None:
    for gene in range(GENE_COUNT):
        genome.genes[gene] = below(dice, choices(space, gene))
    rule_count = int(value(space, genome, RULES))
    genome.genes[MIN_VOTES] = below(dice, reachable_votes(space, rule_count))
    for slot in range(MAX_RULES):
        genome.rules[slot] = 0
    for slot in range(rule_count):
        place_rule(genome, slot, draw_rule(dice, space), dice, space)


@Kernel
def draw_genomes(index: int, ids: Array, seed: int, space: Space, genomes: Array) -> None:
    dice = new_dice()
    seed_dice(dice, seed, at(ids, index))
    draw(at(genomes, index), dice, space)


@Kernel
def express_genomes(index: int, genomes: Array, space: Space, bots: Array) -> None:
    genome, bot = at(genomes, index), at(bots, index)
    rule_count, sides = value(space, genome, RULES), value(space, genome, SIDES)
    for slot in range(MAX_RULES):
        rule, used = np.uint64(genome.rules[slot]), slot < rule_count
        long, short = space.rule_rows[rule, 0], space.rule_rows[rule, 1]
        bot.long_rows[slot] = long if used & (sides >= 0) else NEVER
        bot.short_rows[slot] = short if used & (sides <= 0) else NEVER
    bot.min_votes = int(value(space, genome, MIN_VOTES))
    bot.take_profit = value(space, genome, TAKE_PROFIT)
    bot.target_in_atr = at(space.in_atr, _place(space, genome, TAKE_PROFIT))
    bot.stop_loss = value(space, genome, STOP_LOSS)
    bot.stop_in_atr = at(space.in_atr, _place(space, genome, STOP_LOSS))
    bot.trailing = int(value(space, genome, TRAILING))
    bot.max_bars = int(value(space, genome, MAX_BARS))
    bot.exit_on_opposite = int(value(space, genome, EXIT_ON_OPPOSITE))
    bot.leverage = value(space, genome, LEVERAGE)
    bot.base_share = value(space, genome, SIZE)
    bot.sizing = int(value(space, genome, SIZING))
    bot.max_positions = int(value(space, genome, MAX_POSITIONS))
