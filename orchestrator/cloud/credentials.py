"""Keeping keys off the machine. Left alone, SkyPilot copies those of every cloud that it knows.

The job needs none. The machine needs its own cloud's, on some clouds, in order to end itself.
"""

import os
from fnmatch import fnmatchcase
from pathlib import Path

import yaml

from orchestrator.cloud.offers import OWN_HARDWARE

# SkyPilot's config has `remote_identity` for these alone. Slurm has it too, but no files.
WITHHELD = ("aws", "azure", "gcp", "kubernetes", "nebius", "oci", "ssh", "vast")
# Their machines end themselves through a role that the cloud gives them.
_KEYLESS = ("aws", "gcp", *OWN_HARDWARE)
# No setting holds these back. `{config}` is XDG_CONFIG_HOME.
ALWAYS_COPIED = {
    "cudo": ["~/.config/cudo/cudo.yml"],
    "do": ["{config}/doctl/config.yaml", "~/Library/Application Support/doctl/config.yaml"],
    "fluidstack": ["~/.fluidstack/api_key"],
    "hyperbolic": ["~/.hyperbolic/api_key"],
    "ibm": ["~/.ibm/credentials.yaml"],
    "lambda": ["~/.lambda_cloud/lambda_keys"],
    "mithril": ["{config}/mithril/config.yaml"],
    "paperspace": ["~/.paperspace/config.json"],
    "primeintellect": ["~/.prime/config.json"],
    "runpod": ["~/.runpod/config.toml"],
    "scp": ["~/.scp/scp_credential"],
    "seeweb": ["~/.seeweb_cloud/seeweb_keys"],
    "shadeform": ["~/.shadeform/api_key"],
    "verda": ["~/.verda/config.json"],
    "vsphere": ["~/.vsphere/credential.yaml"],
    "yotta": ["~/.yotta/credentials"],
    # Storage, copied if SkyPilot finds that the keys work.
    "cloudflare": ["~/.cloudflare/r2.credentials"],
    "coreweave": ["~/.coreweave/cw.credentials"],
    "huggingface": ["~/.cache/huggingface/token", "~/.huggingface/token"],
    "vastdata": ["~/.vastdata/vastdata.credentials"],
}
_TOKEN_VARIABLES = ("HF_TOKEN", "HUGGING_FACE_HUB_TOKEN")
_CONFIGS = {"SKYPILOT_GLOBAL_CONFIG": "~/.sky/config.yaml", "SKYPILOT_PROJECT_CONFIG": ".sky.yaml"}


def needs_own_key(cloud: str) -> bool:
    return cloud not in _KEYLESS


def identity_config(cloud: str | None, cluster: str) -> dict[str, str]:
    """Overrides of SkyPilot's config, for a machine on `cloud`."""
    identities = dict.fromkeys(WITHHELD, "NO_UPLOAD")
    if cloud in OWN_HARDWARE:
        identities.pop(cloud, None)  # By default a pod gets a service account, and no file.
    elif cloud == "aws":
        identities[cloud] = _own_aws_role(cluster) or "NO_UPLOAD"
    elif cloud in WITHHELD and needs_own_key(cloud):
        identities[cloud] = "LOCAL_CREDENTIALS"
    return {f"{name}.remote_identity": identity for name, identity in identities.items()}


def stray_credentials(cloud: str) -> list[str]:
    """What SkyPilot may copy to a machine on `cloud` that has no use for it."""
    config = os.environ.get("XDG_CONFIG_HOME") or "~/.config"
    others = [paths for name, paths in ALWAYS_COPIED.items() if name != cloud]
    paths = [Path(path.format(config=config)).expanduser() for paths in others for path in paths]
    shared = Path("~/.aws/credentials").expanduser()
    if cloud == "nebius" and shared.is_file() and b"[nebius]" in shared.read_bytes():
        paths.append(shared)  # The whole file goes, for the sake of that one profile.
    variables = [f"${name}" for name in _TOKEN_VARIABLES if os.environ.get(name)]
    return [str(path) for path in paths if path.exists()] + variables


def _own_aws_role(cluster: str) -> str | None:
    """NO_UPLOAD would swap a role that the user has chosen for SkyPilot's own, wider one."""
    chosen = None
    for variable, default in _CONFIGS.items():
        if (path := Path(os.environ.get(variable) or default).expanduser()).is_file():
            config = yaml.safe_load(path.read_bytes()) or {}
            chosen = (config.get("aws") or {}).get("remote_identity", chosen)
    if isinstance(chosen, list):  # by patterns of the cluster's name
        pairs = [pair for entry in chosen for pair in entry.items()]
        chosen = next((role for pattern, role in pairs if fnmatchcase(cluster, pattern)), None)
    return None if chosen == "LOCAL_CREDENTIALS" else chosen
