"""`orchestrator devices`: this machine's GPUs and cores, and whether each GPU gets it right."""

import orchestrator
from orchestrator.cli.options import flag, json_flag, section, subcommand
from orchestrator.errors import RunError
from orchestrator.reports.terminal.streams import print_json


@subcommand("devices", "devices", "devices --no-check --json")
@section("Checking", flag("--no-check", "Only list the GPUs, without running bots on them."))
@json_flag
def command(no_check: bool | None, json: bool | None) -> None:
    """List the GPUs, and check that each gives exactly the CPU's results."""
    from orchestrator.reports.terminal.draw import print_blocks
    from orchestrator.reports.views.devices import devices_blocks

    devices = orchestrator.check_devices(check=not no_check, progress=True)
    print_json(devices) if json else print_blocks(devices_blocks(devices))
    if failed := [gpu for gpu in devices["gpus"] if gpu["failure"]]:
        raise RunError("\n".join(f"GPU {gpu['index']}: {gpu['failure']}" for gpu in failed))
