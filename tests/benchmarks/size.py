"""The one switch between a benchmark's full size and the tiny one at which the tests run it."""

import os

# In the environment, so that the processes which a benchmark starts agree with it.
SWITCH = "ORCHESTRATOR_TINY_BENCHMARKS"
TINY = os.environ.get(SWITCH) == "1"


def sized(full, tiny):
    return tiny if TINY else full
