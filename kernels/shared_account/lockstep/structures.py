"""What the bots of a group read and write. Each has a lane, and each of its places a number."""

from typing import Annotated, NamedTuple

import numpy as np

from orchestrator.kernels.records import Array, Flag, Float, Int8, Int32, record_type

LANES = 64
RANK_BITS = 6
MOST_MARKETS = NO_MARKET = 2**RANK_BITS  # The signals of a close are one word.
PLACES_AT_ONCE = 5  # A lane's numbers are a multiple of this, so that a loop over them is short.


class UnitTrade:
    """A planned trade's figures for a margin of 1. One cache line."""

    key: Annotated[int, np.int64]  # as in a `PlannedTrade`
    entry_price: Float
    stop_reading: Float
    units: Float  # negative for a short
    reserved: Float
    pnl: Float
    worst_excess: Annotated[float, np.float32]  # It only tells when a test is needed.
    exit_bar: Int32
    exit_step: Int32
    phase: Int8
    reason: Int8
    is_ordered_out: Flag
    is_admitted: Flag


class Holding:
    """An open position, with its figures in money. One cache line."""

    entry_price: Float
    units: Float
    reserved: Float
    pnl: Float
    worst_excess: Float
    signal: Int32  # twice the bar, and one more for a short
    exit_bar: Int32
    entry_step: Int32
    exit_step: Int32
    next_free: Annotated[int, np.uint16]
    lane: Annotated[int, np.uint8]
    market: Annotated[int, np.uint8]
    phase: Int8
    reason: Int8
    is_ordered_out: Flag


class Kept(NamedTuple):
    """Of some bots, each after the other, from tile to tile."""

    rows: Array  # their places in the batch
    plans: Array
    ledgers: Array
    counts: Array  # [bot, market], flat; starts as zeros
    holdings: Array  # [bot, place], flat; likewise
    markets: Array  # beside `holdings`: NO_MARKET at a free place
    carried: Array  # as long: a group's holdings that outlast a tile, oldest first
    waiting: Array  # as long: a bot's orders on markets that skip a step, oldest first
    places: int  # of each bot
    numbers: int  # that each has for them


class Scratch(NamedTuple):
    """For one tile, which the groups take in turn."""

    trade_cache: Array  # UnitTrade
    # [row of `Timeline.priorities`, step, RANK_BITS], with a bit for each bar of the step's queue:
    # set where that digit of its rank is 0, from the highest digit down
    ranks: Array
    has_gap: Array  # [step]: a market skips it, and so its orders wait
    votes: Array  # [lane, side, word]
    profits: Array  # [lane, step]; starts as zeros
    balances: Array  # [step, lane]
    # A list of the exits at each phase of each step, and one of all later ones, oldest first.
    links: Array  # the next after each of the group's holdings, and then the first of each list
    lasts: Array  # of each list, as a place in `links`


class Group(NamedTuple):
    bots: int
    places: int
    numbers: int
    terms: Array  # these two for each lane
    ledgers: Array
    counts: Array  # these four are its parts of `Kept`
    holdings: Array
    markets: Array
    waiting: Array
    buys: Array  # these two have a word for each lane, with a bit for each bar of the step's queue
    signals: Array  # on either side, that may still get a place
    bits: Array  # of each market in those words


UNIT_TRADE, HOLDING = map(record_type, (UnitTrade, Holding))
