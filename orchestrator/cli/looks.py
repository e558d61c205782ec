import orchestrator
from orchestrator.cli import flags
from orchestrator.cli.options import flag, json_flag, section, subcommand
from orchestrator.reports.terminal.streams import print_json, print_note


@subcommand("looks", "looks", "looks --json", "looks --clear")
@flags.looks_flag
@section("Earlier looks", flag("--clear", "Forget them all. Stored verdicts stay as they are."))
@json_flag
def command(looks: str | None, clear: bool, json: bool) -> None:
    """List which prices have served as a search window or a holdout. Verdicts allow for them."""
    from orchestrator.reports.terminal.draw import print_blocks
    from orchestrator.reports.views.listings import looks_table

    if clear and (aside := orchestrator.clear_looks(looks)):
        print_note(f"The record could not be read, so it was moved to {aside}.")
    listed = orchestrator.list_looks(looks)
    if json:
        print_json(listed)
        return
    if listed["looks"]:
        print_blocks([looks_table(listed["looks"])])
    count = len(listed["looks"])
    print_note(f"{count or 'No'} look{'s' * (count != 1)} in {listed['record']}.")
