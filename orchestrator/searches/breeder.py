"""Making a search's bots on a device: drawn at random, or bred where there are parents."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from orchestrator.bots.encoding import Needs
from orchestrator.bots.numbering import Numbering
from orchestrator.bots.space import SearchSpace
from orchestrator.engine.backtester import BaseBacktester
from orchestrator.kernels.breeding.evolution import Breeding, breed_genomes
from orchestrator.kernels.breeding.genomes import draw_genomes, express_genomes
from orchestrator.kernels.device import Device
from orchestrator.kernels.records import Array
from orchestrator.kernels.trading.structures import BOT
from orchestrator.searches.settings import EvolutionSettings


@dataclass(frozen=True)
class SpaceSource:
    space: SearchSpace
    seed: int
    evolution: EvolutionSettings

    @property
    def needs(self) -> Needs:
        return self.space.needs

    @property
    def conditions(self) -> Numbering:
        return self.space.conditions

    def prepare(self, device: Device) -> "Breeder":
        return Breeder(self, device)


class Breeder:
    def __init__(self, source: SpaceSource, device: Device) -> None:
        self._seed, self._device, self._genome = source.seed, device, source.space.genome
        self._tables = device.upload(source.space.tables)
        rates = source.evolution
        self._breeding = Breeding(
            rates.immigrants.value, rates.crossover.value, rates.mutation.value, rates.tournament
        )

    def genomes(self, ids: Any, parents: Array | None) -> Any:
        """`ids` and the result are on the device. A generation without parents is drawn afresh."""
        device, genomes = self._device, self._device.empty(len(ids), self._genome)
        common = (len(ids), ids, self._seed, self._tables)
        if parents is None or not len(parents):
            device.launch(draw_genomes, *common, genomes)
        else:
            table = device.upload(np.array(parents, self._genome, order="C"))
            device.launch(breed_genomes, *common, table, self._breeding, genomes)
        return genomes

    def make(self, backtester: BaseBacktester, first: int, count: int, inputs: Array | None) -> Any:
        genomes = self.genomes(self._device.xp.arange(first, first + count, dtype=np.int64), inputs)
        bots = self._device.empty(count, BOT)
        words = self._device.words(bots)
        self._device.launch(express_genomes, count, genomes, self._tables, bots, words)
        return bots
