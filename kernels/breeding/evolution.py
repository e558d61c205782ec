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
from orchestrator.kernels.breeding.random_stream import (
    RandomStream,
    below,
    chance,
    new_stream,
    seed_stream,
)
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
    rng, child = new_stream(), at(genomes, index)
    seed_stream(rng, seed, at(ids, index))
    if chance(rng, breeding.immigrants):
        draw(child, rng, rng, 0, space)
        return
    mother = _select(rng, len(parents), breeding.tournament)
    father = mother
    if chance(rng, breeding.crossover):
        father = _select(rng, len(parents), breeding.tournament)
    # One change is certain, so that few children are copies of a parent.
    certain = _pick_change(rng, space, value(space, at(parents, mother), RULES))

    for gene in range(gene_count(space)):
        choice = int(at(parents, father if below(rng, 2) else mother).genes[gene])
        if gene == certain or chance(rng, breeding.mutation):
            choice = _mutate(rng, choice, choices(space, gene))
        child.genes[gene] = choice
    rule_count = value(space, child, RULES)
    child.genes[MIN_VOTES] = min(child.genes[MIN_VOTES], reachable_votes(space, rule_count) - 1)

    # Starting at any slot lets a shorter child lose any of its parents' rules.
    turn = below(rng, 840)  # Every rule count divides 840.
    for slot in range(MAX_RULES):
        child.rules[slot] = 0
    for slot in range(rule_count):
        rule = _inherit(at(parents, father if below(rng, 2) else mother), slot, turn, rng, space)
        if slot + gene_count(space) == certain or chance(rng, breeding.mutation):
            rule = _mutate_rule(rng, space, rule)
        place_rule(child, slot, rule, rng, space)


@shared
def _select(rng: RandomStream, count: int, tournament: int) -> int:
    best = count
    for _ in range(tournament):
        best = min(best, below(rng, count))
    return best


@shared
def _pick_change(rng: RandomStream, space: Space, rule_count: int) -> int:
    """A gene that has a choice, or the number of genes plus a rule's slot."""
    while True:
        change = below(rng, gene_count(space) + rule_count)
        if change >= gene_count(space) or choices(space, change) > 1:
            return change


@shared
def _inherit(parent: Genome, slot: int, turn: int, rng: RandomStream, space: Space) -> int:
    count = value(space, parent, RULES)
    return int(parent.rules[(slot + turn) % count]) if slot < count else draw_rule(rng, space)


@shared
def _mutate(rng: RandomStream, choice: int, count: int) -> int:
    if chance(rng, _NUDGE):
        return _nudge(rng, choice, count)
    return (choice + 1 + below(rng, count - 1)) % count


@shared
def _mutate_rule(rng: RandomStream, space: Space, rule: int) -> int:
    if not chance(rng, _NUDGE):
        return draw_rule(rng, space)
    family = at(space.rule_families, rule)
    first = int(at(space.family_starts, family))
    return first + _nudge(rng, rule - first, int(at(space.family_starts, family + 1)) - first)


@shared
def _nudge(rng: RandomStream, choice: int, count: int) -> int:
    """A step of up to an eighth of the table, turning back at its ends."""
    step = (1 + below(rng, 1 + count // 8)) * (2 * below(rng, 2) - 1)
    moved = choice + step if 0 <= choice + step < count else choice - step
    return max(0, min(count - 1, moved))
