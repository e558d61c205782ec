"""A config for the next search, narrowed to the parts that helped the last one beyond luck."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any

import tomli_w

from orchestrator.bots.open_choices import placeholders_in
from orchestrator.bots.parts import Part
from orchestrator.bots.placeholders import read_parameters
from orchestrator.config.loader import rooted_at
from orchestrator.runs.results import Explanation
from orchestrator.searches.job import SearchJob


def next_config(
    job: SearchJob, folder: Path, parts: Sequence[Part], explanation: Explanation
) -> tuple[str, list[str]]:
    """The text, which names the run's own bars, and the keys of `[space]` that it narrows."""
    helped = {
        (it["kind"], it["name"])
        for it in explanation["parts"]
        if it["beyond_luck"] and min(it["effect"], it["effect"] + it["from_costs"]) > 0
    }
    # The counts of rules and of votes stay, as one limits the other.
    kept = [part for part in parts if (part.kind, part.name) in helped and part.kind != "votes"]
    config = rooted_at(folder.absolute(), job.config())
    del config["generator"]
    narrowed = _narrowed(config["space"], kept)
    config["space"] = space = config["space"] | narrowed
    if "filters" in narrowed:
        del space["filter_count"]
    parameters = space.pop("parameters")
    used = placeholders_in(space, read_parameters(parameters))
    space["parameters"] = {name: parameters[name] for name in used}
    config["seed"] = (job.settings.seed + 1) % 2**63
    return tomli_w.dumps(config), list(narrowed)


def _narrowed(space: dict[str, Any], parts: Sequence[Part]) -> dict[str, list[Any]]:
    indicators, rules = (
        [part for part in parts if part.kind == kind] for kind in ("indicator", "rule")
    )
    # Without a rule that says which way to trade, both sides would veto each other.
    usable = (it for it in (indicators, rules) if any(part.is_directional for part in it))
    families = dict.fromkeys(part.key for part in next(usable, []))
    narrowed = defaultdict(list, _sources_of_rules(space, families) if families else {})
    for part in parts:
        for choice in part.choices:
            narrowed[part.key] += [choice] * (choice not in narrowed[part.key])
    return narrowed


def _sources_of_rules(space: dict[str, Any], families: Collection[str]) -> dict[str, list[Any]]:
    """A template's family is named by its first condition, and a ranking's as `rank(...)`."""
    templates = {next(iter(each.values())): each for each in space["templates"]}
    others = [name for name in families if name not in templates]
    sources = {
        "indicators": [name for name in others if not name.startswith("rank(")],
        "templates": [each for name, each in templates.items() if name in families],
        "ranks": [name[len("rank(") : -1] for name in others if name.startswith("rank(")],
    }
    return {key: it for key, it in sources.items() if it or space.get(key) or key == "indicators"}
