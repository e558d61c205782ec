"""Run the benchmarks, each in a process of its own."""

import argparse
import os
import subprocess
import sys

from tests.benchmarks.catalogue import NAMES, TAKE_HUGE, arguments_of, every_run
from tests.benchmarks.size import SWITCH


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.benchmarks", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(NAMES))
    size = parser.add_mutually_exclusive_group()
    size.add_argument("--huge", action="store_true", help="add the largest sizes")
    size.add_argument("--tiny", action="store_true", help="only show that every mode still runs")
    given = parser.parse_args()
    names = given.names or NAMES
    if unknown := [name for name in names if name not in NAMES]:
        parser.error(f"there is no benchmark {unknown[0]!r}; choose from {', '.join(NAMES)}")
    if given.tiny:
        os.environ[SWITCH], runs = "1", every_run(names)
        print("At the tiny size, the figures mean nothing.")
    else:
        runs = [(name, *["--huge"] * (given.huge and name in TAKE_HUGE)) for name in names]
    failed = []
    for run in runs:
        print(f"\n== {' '.join(run)} ==", flush=True)
        if (arguments := arguments_of(run)) is None:
            print("Not measured, as ORCHESTRATOR_TEST_DATA is not set.")
        elif subprocess.run([sys.executable, *arguments]).returncode:
            failed.append(" ".join(run))
    sys.exit(f"Failed: {', '.join(failed)}" if failed else 0)


if __name__ == "__main__":
    main()
