"""`python -m tests.benchmarks [NAME...] [--huge]`: the benchmarks, each in a process of its own."""

import subprocess
import sys

NAMES = (
    "command",
    "peers",
    "sweep",
    "presets",
    "last_release",
    "generators",
    "warps",
    "cuda_cache",
    "evolution",
    "trade_grid",
    "features",
    "memory",
    "reading",
    "launching",
    "scheduler",
    "host",
    "verdict",
    "baskets",
    "looks",
    "databank",
    "exports",
)

chosen = [word for word in sys.argv[1:] if word != "--huge"] or NAMES
if unknown := set(chosen) - set(NAMES):
    sys.exit(f"There is no benchmark {unknown.pop()!r}; choose from {', '.join(NAMES)}.")
failed = []
for name in chosen:
    print(f"\n== {name} ==", flush=True)
    flags = (
        ["--huge"] if name in ("command", "launching", "memory") and "--huge" in sys.argv else []
    )
    if subprocess.run([sys.executable, "-m", f"tests.benchmarks.{name}", *flags]).returncode:
        failed.append(name)
sys.exit(f"Failed: {', '.join(failed)}" if failed else 0)
