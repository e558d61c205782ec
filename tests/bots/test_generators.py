"""What an id means: never less or other than when its run was stored."""

import hashlib
import json
from dataclasses import replace
from itertools import groupby

import numpy as np
import pytest

from orchestrator.api.device_jobs import EVERY_FIELD
from orchestrator.bots.definition import FIELDS, Bot
from orchestrator.bots.encoding import encode_field, is_in_exit_plan
from orchestrator.bots.space import SearchSpace
from orchestrator.errors import InputError
from orchestrator.kernels.device import CPU
from orchestrator.kernels.trading.structures import PLAN_WORDS
from orchestrator.searches.breeder import SpaceSource
from orchestrator.searches.settings import EvolutionSettings
from tests.bots.test_space import space_of

CHOICES = {
    "rules": [1, 2, 3],
    "min_votes": [1, 2],
    "sides": ["both", "long"],
    "take_profit": ["1%", "2%", "3atr", "none"],
    "stop_loss": ["1%", "2atr", "5atr"],
    "trailing": [False, True],
    "max_bars": ["none"],
    "exit_on_opposite": [False],
    "leverage": [1, 2],
    "size": ["5%", "10%", "20%"],
    "sizing": [["fixed_percent"]],
    "max_positions": [1],
}
VOCABULARY = [
    {"indicator": name, "rules": [[f"{name} < {n}", f"{name} > {100 - n}"] for n in (10, 20, 30)]}
    for name in ("rsi_7", "rsi_14", "mfi_14")
]
STORED = {
    "generator": 2,
    "genes": [
        "rules",
        "min_votes",
        "sides",
        "take_profit",
        "stop_loss",
        "trailing",
        "leverage",
        "size",
    ],
    "groups": {
        "shared": ["take_profit", "stop_loss", "trailing", "leverage"],
        "lag": 7,
        "largest": 16384,
    },
    "choices": CHOICES,
    "vocabulary": VOCABULARY,
}
THIRD = STORED | {
    "generator": 3,
    "groups": STORED["groups"] | {"shared": [*STORED["groups"]["shared"], "size"]},
}
IDS = np.array([*range(300), 2**14, 2**21 - 1, 2**21, 10**12 - 1])


def breeder_of(space, seed=3):
    return SpaceSource(space, seed, EvolutionSettings()).prepare(CPU)


def bots_of(space, parents=None):
    genomes = breeder_of(space).genomes(IDS, parents)
    return [space.bot(genome).written() for genome in genomes], genomes


def plans_of(space, first, count, seed=3):
    words = CPU.words(breeder_of(space, seed).make(None, first, count, None))
    return [row.tobytes() for row in words[:, :PLAN_WORDS]]


def fingerprint(bots):
    """Of the fields that STORED knows, so that further ones leave it alone."""
    known = [{name: bot.get(name) for name in CHOICES} for bot in bots]
    return hashlib.sha256(json.dumps(known).encode()).hexdigest()[:16]


@pytest.mark.parametrize(
    ("stored", "drawn", "bred"),
    [
        (
            {"generator": 1, "choices": CHOICES, "vocabulary": VOCABULARY},
            "5c90dc178457586f",
            "080e4584dff37875",
        ),
        (STORED, "6d30f7fba5053bd8", "01fe85fe3ca6c0d3"),
        (THIRD, "bbb70232e1178557", "e6bfd0fa7e0871a9"),
    ],
    ids=["1", "2", "3"],
)
def test_stored_ids_keep_their_bots(stored, drawn, bred):
    """These are promises to users: never change them."""
    space = SearchSpace.from_json(stored)
    bots, genomes = bots_of(space)
    assert (fingerprint(bots), fingerprint(bots_of(space, genomes[:20])[0])) == (drawn, bred)


def test_a_run_from_before_a_field_existed_keeps_its_bots():
    older = STORED | {"choices": {k: v for k, v in CHOICES.items() if k != "max_bars"}}
    spaces = [SearchSpace.from_json(each) for each in (STORED, older)]
    assert bots_of(spaces[0])[0] == bots_of(spaces[1])[0]
    assert plans_of(spaces[0], 0, 50) == plans_of(spaces[1], 0, 50)


@pytest.mark.parametrize("newer", [{"generator": 4}, {"choices": CHOICES | {"pyramiding": [1]}}])
def test_a_run_with_bots_of_a_newer_release_is_refused(newer):
    with pytest.raises(InputError, match="newer release; upgrade"):
        SearchSpace.from_json(STORED | newer)


def test_a_extended_gene_moves_no_other():
    spaces = {"size": "50%"}, {"size": "50%", "max_positions": [1, 2]}
    plain, extended = (bots_of(space_of(written))[0] for written in spaces)
    assert {bot["max_positions"] for bot in extended} == {1, 2}
    assert [bot | {"max_positions": 1} for bot in extended] == plain


@pytest.mark.parametrize(
    ("first", "size"),
    [(0, 1), (128, 2), (2**13, 128), (2**19, 8192), (2**20, 2**14), (2**39, 2**14)],
)
def test_groups_grow_with_their_ids_and_share_their_exits(first, size):
    plans = plans_of(space_of(EVERY_FIELD), first, 3 * size)
    assert [len(list(run)) for _, run in groupby(plans)] == [size] * 3


@pytest.mark.parametrize("seed", range(3))
def test_a_few_groups_cover_the_exits_evenly(seed):
    space = space_of({"leverage": [1, 2, 3]})
    genomes = breeder_of(space, seed).genomes(np.arange(128) * 2**14 + 2**21, None)
    places = [genomes["genes"][:, space.generator.genes.index(g)] for g in space.generator.shared]
    sizes = [len(space.choices[gene]) for gene in space.generator.shared]
    target, stop, leverage = (each * 3 // size for each, size in zip(places, sizes, strict=True))
    assert np.ptp(np.bincount(leverage)) <= 4
    assert np.ptp(np.bincount(3 * target + stop)) <= 8


@pytest.mark.parametrize(
    "written",
    [
        {},
        {"rules": [1, 2]},
        {"indicators": ["rsi_14", "macd"]},
        {"indicators": ["rsi_14"], "rules": 1},
    ],
)
def test_few_bots_of_a_group_are_copies(written):
    space = space_of(written)
    records = breeder_of(space).make(None, 2**30, 2**15, None)
    plans = [row.tobytes() for row in CPU.words(records)[:, :PLAN_WORDS]]
    rules = map(
        frozenset,
        np.dstack([records["long_rows"], records["short_rows"]]).view("i8")[..., 0].tolist(),
    )
    groups = np.arange(2**15) // space.generator.largest_group
    assert len(set(zip(groups, plans, rules, records["min_votes"], strict=True))) > 0.87 * 2**15
    assert (space.generator.largest_group == 2**14) == (not written)


@pytest.mark.parametrize(("version", "plans"), [(2, 6), (3, 1)])
def test_groups_share_their_size_from_generator_3_on(version, plans):
    space = space_of({"size": ["5%", "10%", "20%"], "sizing": ["kelly", "martingale"]})
    generator = type(space.generator).of(version, space.choices, len(space.rules))
    assert len(set(plans_of(replace(space, generator=generator), 2**30, 200))) == plans


@pytest.mark.parametrize(
    ("written", "sizes"),
    [
        ({}, ["100%"]),
        ({"max_positions": [1, 3]}, ["33.33%"]),
        ({"sizing": "martingale"}, [f"{percent}%" for percent in range(5, 55, 5)]),
        ({"size": ["1%", "2%"], "max_positions": 4}, ["1%", "2%"]),
    ],
)
def test_a_space_stakes_the_whole_balance_unless_it_needs_room(written, sizes):
    choices = space_of(written).choices
    assert (choices["size"], choices["leverage"]) == (sizes, [1])


def test_generator_1_shares_nothing():
    space = space_of({})
    first = replace(space, generator=type(space.generator).of(1, space.choices, len(space.rules)))
    assert len(set(plans_of(first, 2**30, 200))) > 190


def test_every_field_is_in_the_table_and_has_bits_of_its_own():
    assert {*FIELDS, "rules"} == Bot.model_fields.keys()
    space, taken = space_of(EVERY_FIELD), np.uint64(0)
    for name, term in FIELDS.items():
        if name == "warm_up_bars":  # It is in the rows of the rules.
            continue
        bits = np.bitwise_or.reduce(encode_field(name, list(map(term.parse, space.choices[name]))))
        assert bits.any() and not (bits & taken).any()
        assert is_in_exit_plan(name) == bits[:PLAN_WORDS].any() != bits[PLAN_WORDS:].any()
        taken |= bits
