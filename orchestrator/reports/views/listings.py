"""The runs of a folder, and the record of looks."""

from orchestrator.figures import MISSING
from orchestrator.reports.blocks import Column, Table
from orchestrator.reports.views.cells import words
from orchestrator.runs.inventory import ListedRun
from orchestrator.runs.look_record import ListedLook

_EARLIER = (
    "* An earlier release's, whose Sharpe ratios do not compare with today's. If it is finished, "
    "`retest` gives today's figures. If not, `resume` computes it afresh."
)


def runs_table(runs: list[ListedRun]) -> Table:
    names, kinds, states, done, sizes, verdicts = zip(*map(_run_cells, runs), strict=True)
    columns = [
        *(words("Run", names), words("Kind", kinds), words("State", states)),
        *(Column("Done", done), Column("Size", sizes), words("Verdict", verdicts)),
    ]
    return Table(columns, caption=_EARLIER * any(run.get("earlier_release") for run in runs))


def _run_cells(run: ListedRun) -> list[str]:
    if run["state"] == "unreadable":
        return [run["run"], "", run["state"], "", "", ""]
    is_unmarked = run["synthetic"] and "synthetic" not in run["run"]
    return [
        run["run"] + (" (synthetic)" if is_unmarked else ""),
        run["kind"],
        run["state"] + "*" * bool(run["earlier_release"]),
        f"{100 * run['done'] // run['total']}%",
        f"{run['total']:,}",
        run["verdict"] or "",
    ]


def looks_table(looks: list[ListedLook]) -> Table:
    searched, holdouts = [it["searched"] for it in looks], [it["holdout"] for it in looks]
    columns = [
        words("Look", (look["name"] for look in looks)),
        words("Market", (look["markets"] for look in looks)),
        words("Searched from", (it["period"][:10] if it else MISSING for it in searched)),
        words("Holdout", (it["period"] if it else MISSING for it in holdouts)),
        Column("Shown", [f"{look['bots_shown']:,}" for look in looks]),
    ]
    return Table(columns)
