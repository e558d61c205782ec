"""Run by SkyPilot's own Python, with no network: python sky_check.py TASK COMMAND..."""

import shlex
import sys

import sky
import yaml
from sky.client.cli.command import cli
from sky.utils import common_utils, schemas

with open(sys.argv[1]) as file:  # noqa: PTH123
    config = yaml.safe_load(file)
common_utils.validate_schema(config, schemas.get_task_schema(), "task: ", skip_none=False)
common_utils.validate_schema(config["resources"], schemas.get_resources_schema())
(resources,) = sky.Task.from_yaml_config(config).resources
autostop = resources.autostop_config
assert (autostop.enabled, autostop.down, autostop.wait_for.value) == (True, True, "jobs")
assert (autostop.idle_minutes, resources.use_spot, resources.ports) == (7, True, None)

try:
    common_utils.validate_schema({"autostops": 1}, schemas.get_resources_schema())
except ValueError:
    pass
else:
    sys.exit("the schema lets anything through")

for command in sys.argv[2:]:
    _, action, *arguments = shlex.split(command)
    given = cli.commands[action].make_context(action, arguments).params  # parsed, never run
    assert given["yes"]
    common_utils.check_cluster_name_is_valid(given.get("cluster") or given["clusters"][0])
