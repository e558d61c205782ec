"""A service on the machine that ends it when the job has been gone a while, or time is up.

SkyPilot's idle timer does the first as well, but only until a reboot: it compares boot times,
and nothing starts its daemon again.
"""

SERVICE = "orchestrator-guard.service"

# What SkyPilot's idle timer calls. Powering off would not stop the bill on many clouds.
TERMINATE = """\
import os
from sky import provision
from sky.utils import cluster_utils, yaml_utils
config = yaml_utils.read_yaml(os.path.expanduser(cluster_utils.SKY_CLUSTER_YAML_REMOTE_PATH))
provider = cluster_utils.get_provider_name(config)
provision.terminate_instances(provider, config['cluster_name'], config['provider'])
"""
# The clouds' own commands are beside SkyPilot's Python.
_WATCH = """\
busy=$(date +%s)
while now=$(date +%s); [ $now -lt $(( $(cat started) + {limit} )) ]; do
  flock --shared --nonblock {lock} true || busy=$now
  [ $now -lt $(( busy + {idle} )) ] || break
  sleep 5
done
python=$(cat ~/.sky/python_path)
until PATH="$(dirname "$python"):$PATH" "$python" terminate.py; do sleep 60; done
"""
_UNIT = """\
[Service]
User=$(id -un)
WorkingDirectory=$PWD
ExecStart=/bin/sh $PWD/guard.sh
Restart=on-failure
RestartSec=10
[Install]
WantedBy=multi-user.target
"""
_INSTALL = """\
cat > terminate.py << 'END'
{terminate}END
cat > guard.sh << 'END'
{watch}END
cat > {service} << END
{unit}END
sudo -n cp {service} /etc/systemd/system/ \\
  && sudo -n systemctl enable --now {service} && sync \\
  || echo "Warning: {warning}" >> {log}
"""
_WARNING = (
    "this machine runs no services, so no timer on it outlives a restart. "
    "Keep this command running until it has shut the machine down."
)


def install_script(limit_seconds: int, idle_seconds: int, lock: str, log: str) -> str:
    """For a folder whose file `started` holds the time. The job holds `lock` while it lives."""
    watch = _WATCH.format(limit=limit_seconds, idle=idle_seconds, lock=lock)
    return _INSTALL.format(
        terminate=TERMINATE, watch=watch, unit=_UNIT, service=SERVICE, warning=_WARNING, log=log
    )
