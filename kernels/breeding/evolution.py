"""Making a child from its id and a small table of parents, best first."""

from typing import NamedTuple

from orchestrator.kernels.breeding.genomes import (
    MIN_VOTES,
    RULES,
    Genome,
    Space,
    choices,
    draw,
    draw_rule,
    gene_count,
    place_rule,
    reachable_votes,
    value,
)
from orchestrator.kernels.breeding.random_stream import Dice, below, chance, new_dice, seed_dice
from orchestrator.kernels.compiler import Kernel, shared
from orchestrator.kernels.records import Array, at
from orchestrator.kernels.trading.structures import MAX_RULES

_NUDGE = 0.7  # the share of mutations that move to a neighbour, rather than anywhere


class Breeding(NamedTuple):
    immigrants: float
    crossover: float
    mutation: float
    tournament: int


@Kernel
def breed_genomes(
    index: int,
    ids: Array,
    seed: int,
    space: Space,
    parents: Array,
    breeding: Breeding,
    genomes: Array,
) -> None:
    dice, child = new_dice(), at(genomes, index)
    seed_dice(dice, seed, at(ids, index))
    if chance(dice, breeding.immigrants):
        draw(child, dice, dice, 0, space)
        return
    mother = _select(dice, len(parents), breeding.tournament)
    father = mother
    if chance(dice, breeding.crossover):
        father = _select(dice, len(parents), breeding.tournament)
    # One change is certain, so that few children are copies of a parent.
    certain = _pick_change(dice, space, value(space, at(parents, mother), RULES))

    for gene in range(gene_count(space)):
        choice = int(at(parents, father if below(dice, 2) else mother).genes[gene])
        if gene == certain or chance(dice, breeding.mutation):
            choice = _mutate(dice, choice, choices(space, gene))
        child.genes[gene] = choice
    rule_count = value(space, child, RULES)
    child.genes[MIN_VOTES] = min(child.genes[MIN_VOTES], reachable_votes(space, rule_count) - 1)

    # Starting at any slot lets a shorter child lose any of its parents' rules.
    turn = below(dice, 840)  # Every rule count divides 840.
    for slot in range(MAX_RULES):
        child.rules[slot] = 0
    for slot in range(rule_count):
        rule = _inherit(at(parents, father if below(dice, 2) else mother), slot, turn, dice, space)
        if slot + gene_count(space) == certain or chance(dice, breeding.mutation):
            rule = _mutate_rule(dice, space, rule)
        place_rule(child, slot, rule, dice, space)


@shared
def _select(dice: Dice, count: int, tournament: int) -> int:
    best = count
    for _ in range(tournament):
        best = min(best, below(dice, count))
    return best


@shared
def _pick_change(dice: Dice, space: Space, rule_count: int) -> int:
    """A gene that has a choice, or the number of genes plus a rule's slot."""
    while True:
        change = below(dice, gene_count(space) + rule_count)
        if change >= gene_count(space) or choices(space, change) > 1:
            return change


@shared
def _inherit(parent: Genome, slot: int, turn: int, dice: Dice, space: Space) -> int:
    count = value(space, parent, RULES)
    return int(parent.rules[(slot + turn) % count]) if slot < count else draw_rule(dice, space)


@shared
def _mutate(dice: Dice, choice: int, count: int) -> int:
    if chance(dice, _NUDGE):
        return _nudge(dice, choice, count)
    return (choice + 1 + below(dice, count - 1)) % count


@shared
def _mutate_rule(dice: Dice, space: Space, rule: int) -> int:
    if not chance(dice, _NUDGE):
        return draw_rule(dice, space)
    family = at(space.rule_families, rule)
    first = int(at(space.family_starts, family))
    return first + _nudge(dice, rule - first, int(at(space.family_starts, family + 1)) - first)


@shared
def _nudge(dice: Dice, choice: int, count: int) -> int:
    """A step of up to an eighth of the table, turning back at its ends."""
    step = (1 + below(dice, 1 + count // 8)) * (2 * below(dice, 2) - 1)
    moved = choice + step if 0 <= choice + step < count else choice - step
    return max(0, min(count - 1, moved))
