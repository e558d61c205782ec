"""A genome picks one entry from each table of a search space. Drawing and expressing them.

Generators differ in their tables alone. Stored runs rely on every draw here and in `evolution`.
"""

from typing import NamedTuple

import numpy as np

from orchestrator.kernels.breeding.random_stream import (
    RandomStream,
    below,
    look_ahead,
    new_stream,
    seed_stream,
)
from orchestrator.kernels.compiler import Kernel, shared
from orchestrator.kernels.primitives import highest_bit, wrapping_product
from orchestrator.kernels.records import Array, at, local_array
from orchestrator.kernels.trading.structures import MAX_RULES, NEVER, TERM_WORDS

# Every list of genes starts with these, which the kernels know. The others are only data to them.
LEADING_GENES = ("rules", "min_votes", "sides")
RULES, MIN_VOTES, SIDES = range(len(LEADING_GENES))
_DRAWS_BEFORE_RULES = 12
_TRIES = 8
_new_words = local_array(np.uint64, TERM_WORDS)


class Genome:
    rules: Array  # only as many count as the RULES gene says
    genes: Array  # each an index into its gene's choices


def genome_type(genes: int) -> np.dtype[np.void]:
    return np.dtype([("rules", np.int32, MAX_RULES), ("genes", np.int32, (genes,))], align=True)


class Space(NamedTuple):
    rule_rows: Array  # [rule, 2]: its long and its short row in the signal table
    rule_families: Array
    family_starts: Array  # each family's first rule, then the number of rules
    gene_starts: Array  # likewise, for each gene's choices
    gene_draws: Array  # which draw of the random stream picks each gene
    gene_strides: Array  # in 2**-64ths of its choices; 0 unless groups of ids share the gene
    values: Array  # of the leading genes' choices; SIDES is 1 for long, -1 for short, 0 for both
    terms: Array  # [choice, word]: the bits that it sets in a bot; a last row is set in all
    group_lag: int  # Groups double in size after every 2**group_lag of them,
    largest_group: int  # up to this power of 2.


@shared
def gene_count(space: Space) -> int:
    return len(space.gene_draws)


@shared
def choices(space: Space, gene: int) -> int:
    return int(at(space.gene_starts, gene + 1) - at(space.gene_starts, gene))


@shared
def _place(space: Space, genome: Genome, gene: int) -> int:
    return int(at(space.gene_starts, gene) + at(genome.genes, gene))


@shared
def value(space: Space, genome: Genome, gene: int) -> int:
    return int(at(space.values, _place(space, genome, gene)))


@shared
def reachable_votes(space: Space, rule_count: int) -> int:
    """How many choices of MIN_VOTES, which rise, this many rules can meet."""
    count = 0
    for choice in range(choices(space, MIN_VOTES)):
        count += int(at(space.values, at(space.gene_starts, MIN_VOTES) + choice) <= rule_count)
    return count


@shared
def draw_rule(rng: RandomStream, space: Space) -> int:
    """Every indicator is as likely as any other, however many rules it has."""
    family = below(rng, len(space.family_starts) - 1)
    first = int(at(space.family_starts, family))
    return first + below(rng, int(at(space.family_starts, family + 1)) - first)


@shared
def place_rule(genome: Genome, slot: int, rule: int, rng: RandomStream, space: Space) -> None:
    """Draw again while an earlier slot has the rule's indicator, or, failing that, the rule."""
    for attempt in range(2 * _TRIES):
        repeated = False
        for earlier in range(slot):
            other = at(genome.rules, earlier)
            related = at(space.rule_families, other) == at(space.rule_families, rule)
            repeated |= _are_same(space, other, rule) | (related & (attempt < _TRIES))
        if not repeated:
            break
        rule = draw_rule(rng, space)
    genome.rules[slot] = rule


@shared
def _are_same(space: Space, first: int, second: int) -> bool:
    """A rule between two indicators can stand in the family of each."""
    rows = space.rule_rows
    return bool((rows[first, 0] == rows[second, 0]) & (rows[first, 1] == rows[second, 1]))


@shared
def draw(
    genome: Genome, rng: RandomStream, search_rng: RandomStream, group: int, space: Space
) -> None:
    """A shared gene moves on by its stride from group to group, which covers its choices evenly."""
    for gene in range(gene_count(space)):
        offset, count = at(space.gene_draws, gene), choices(space, gene)
        stride = at(space.gene_strides, gene)
        turn = wrapping_product(stride, np.uint64(group))
        if stride:
            genome.genes[gene] = look_ahead(search_rng, offset, turn, count)
        else:
            genome.genes[gene] = look_ahead(rng, offset, turn, count)
    rng.draws += _DRAWS_BEFORE_RULES
    rule_count = value(space, genome, RULES)
    genome.genes[MIN_VOTES] = below(rng, reachable_votes(space, rule_count))
    for slot in range(MAX_RULES):
        genome.rules[slot] = 0
    for slot in range(rule_count):
        place_rule(genome, slot, draw_rule(rng, space), rng, space)


@shared
def group_of(space: Space, bot_id: int) -> int:
    """Groups grow with their ids: a small search sees many plans, and a large one fills caches."""
    size = min(bot_id >> space.group_lag | 1, space.largest_group)
    doublings = highest_bit(np.uint64(size))
    return (bot_id >> doublings) + (doublings << space.group_lag)


@Kernel
def draw_genomes(index: int, ids: Array, seed: int, space: Space, genomes: Array) -> None:
    rng, search_rng = new_stream(), new_stream()
    seed_stream(rng, seed, at(ids, index))
    seed_stream(search_rng, seed, 0)
    draw(at(genomes, index), rng, search_rng, group_of(space, at(ids, index)), space)


@Kernel
def express_genomes(index: int, genomes: Array, space: Space, bots: Array, words: Array) -> None:
    """`words` are the same bytes as `bots`."""
    genome, bot, row = at(genomes, index), at(bots, index), np.uint64(index)
    rule_count, sides = value(space, genome, RULES), value(space, genome, SIDES)
    for slot in range(MAX_RULES):
        rule, used = np.uint64(genome.rules[slot]), slot < rule_count
        long, short = space.rule_rows[rule, 0], space.rule_rows[rule, 1]
        bot.long_rows[slot] = long if used & (sides >= 0) else NEVER
        bot.short_rows[slot] = short if used & (sides <= 0) else NEVER
    terms = _new_words()  # which stay in registers until all genes are in
    for word in range(TERM_WORDS):
        terms[word] = space.terms[len(space.terms) - 1, word]
    for gene in range(gene_count(space)):
        choice = np.uint64(_place(space, genome, gene))
        for word in range(TERM_WORDS):
            terms[word] |= space.terms[choice, word]
    for word in range(TERM_WORDS):
        words[row, word] = terms[word]
