"""The bots a second that host code allows, if a GPU's kernels cost nothing.

Run `python -m tests.benchmarks.host`. A worker's batch runs on the emulated GPU, and the CPU time
that the emulator takes in the card's place is left out. Nothing here runs on a GPU.
"""

import inspect
import time
from functools import wraps

from tests import warps
from tests.benchmarks import scheduler
from tests.benchmarks.size import sized
from tests.benchmarks.standard import search_job, standard_bars

CUPY_CALL_SECONDS = 20e-6  # an allowance for CuPy's own host code, which cannot run here
FIRST = 2**22


class CardClock:
    """Adds up the time that this thread spends on work that would be the card's."""

    def __init__(self):
        import cupy

        from tests.warps.program import Program

        self.seconds, self._is_running = 0.0, False
        self.arrays = []  # Freeing them here unmaps gigabytes, where CuPy only refills its pool.
        Program.run = self._timed(Program.run)
        for owner in (cupy, cupy.ndarray):
            for name, member in list(vars(owner).items()):
                if inspect.isfunction(member):
                    setattr(owner, name, self._timed(member))

    def _timed(self, function):
        @wraps(function)
        def timed(*arguments, **options):
            if self._is_running:
                return function(*arguments, **options)
            self._is_running, start = True, time.thread_time()
            try:
                self.arrays.append(function(*arguments, **options))
                return self.arrays[-1]
            finally:
                self.seconds += time.thread_time() - start
                self._is_running = False

        return timed


def time_batches(sizes):
    """By --keep: the host's seconds in `evaluate`, and its launches and array operations."""
    clock, found = CardClock(), {}
    for keep, count in sizes.items():
        evaluator = search_job(standard_bars(), keep=keep).workload.prepare("cuda")
        evaluator.evaluate(FIRST, sized(2**15, 2**10), None)
        with warps.counting() as launches:
            clock.seconds, start = 0.0, time.thread_time()
            evaluator.evaluate(FIRST, sized(count, 2**10), None)
            seconds = time.thread_time() - start - clock.seconds
        clock.arrays.clear()
        found[keep] = seconds, len(launches), launches.array_operations
    return found


def main():
    spent = scheduler.report_rows()
    sizes = {keep: each.bots // each.batches // 1024 * 1024 for keep, each in spent.items()}
    print("By the CPU time of one GPU worker's host code, its tasks and rows included:")
    for keep, (seconds, launches, operations) in warps.run_emulated(time_batches, sizes).items():
        a_batch = (
            seconds + operations * CUPY_CALL_SECONDS + spent[keep].workers / spent[keep].batches
        )
        rate = f"{sizes[keep] / a_batch / 1e6:>5,.0f} million bots a second"
        work = f"{launches} launches in {seconds * 1e3:.0f} ms, {operations} array operations"
        print(f"  --keep {keep:<10} {rate}; a batch has {work}")


if __name__ == "__main__":
    # By its real name, which the emulator's process can import.
    from tests.benchmarks import host

    host.main()
