"""Every command, by section of the help page. Each is `command` in the module of its name."""

COMMANDS = {
    "Search": {
        "submit": "Backtest random bots, or evolve them.",
        "grid": "Try every combination of a bot template or a trade log.",
        "resume": "Finish an interrupted run.",
        "estimate": "Show the memory, disk and time that a search would need.",
    },
    "Results": {
        "runs": "List runs and their state.",
        "top": "Print a run's leaderboard and verdict.",
        "replay": "Show one bot trade by trade.",
        "validate": "Test a run's finalists harder.",
        "portfolio": "Combine finalists that are unlike each other.",
        "report": "Write a run's report.html again.",
    },
    "Data": {
        "data": "Show how a price file is read.",
        "fetch": "Download or extend bars from an exchange.",
        "features": "Write every feature for every bar.",
        "init": "Copy the example configs into a folder.",
    },
    "Machines": {
        "devices": "List the GPUs and check them against the CPU.",
        "cluster": "Start a lasting scheduler or workers.",
        "cloud": "Run a job on cloud GPUs.",
    },
}
