"""The machine gets no key but the one that it needs to end itself."""

from pathlib import Path

import pytest

from orchestrator.cloud.credentials import identity_config, stray_credentials
from tests.cloud.commands import rent
from tests.cloud.sky_stand_in import KEYS


def write(name, text="not a real key"):
    path = Path.home() / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    return path


def copied(cloud):
    return [event.split()[1] for event in cloud.events if event.startswith("copied")]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("infra", "needs_key"), [("aws", False), ("gcp", False), ("azure", True), ("lambda", True)]
)
def test_only_a_key_that_is_needed_is_copied(infra, needs_key, cloud, capfd):
    for name in {"aws", "gcp", "azure", "kubernetes", infra}:
        write(KEYS[name])
    cloud.start_fault("launch-fails")
    assert rent("--infra", infra) == 1
    assert cloud.events[0].startswith("rented")
    assert copied(cloud) == [KEYS[infra]] * needs_key
    assert (f"gets your {infra} key" in capfd.readouterr().err) == needs_key


@pytest.mark.slow
def test_a_key_that_cannot_be_held_back_stops_the_rental_unless_it_is_allowed(cloud, capfd):
    key = write(KEYS["runpod"])
    cloud.start_fault("launch-fails")
    assert rent() == 2
    err = capfd.readouterr().err
    assert str(key) in err and "--share-credentials" in err
    assert (cloud.actions, Path("run").exists()) == (["offer"], False)
    assert rent("--share-credentials") == 1
    assert str(key) in capfd.readouterr().err
    assert copied(cloud) == [KEYS["runpod"]]


def test_stray_credentials(monkeypatch):
    monkeypatch.setenv("XDG_CONFIG_HOME", str(Path.home() / "settings"))
    monkeypatch.setenv("HF_TOKEN", "not a real token")
    ocean, shared = write("settings/doctl/config.yaml"), write(KEYS["aws"], "[default]\n[nebius]")
    assert stray_credentials("do") == ["$HF_TOKEN"]
    assert stray_credentials("nebius") == [str(ocean), str(shared), "$HF_TOKEN"]


@pytest.mark.parametrize(
    ("written", "identity"),
    [
        ("LOCAL_CREDENTIALS", "NO_UPLOAD"),
        ("narrow", "narrow"),
        ("[{other-*: wide}, {orchestrator-*: narrow}]", "narrow"),
        ("[{other-*: wide}]", "NO_UPLOAD"),
    ],
)
def test_a_role_of_the_users_own_is_kept(written, identity):
    write(".sky/config.yaml", f"aws:\n  remote_identity: {written}")
    assert identity_config("aws", "orchestrator-1")["aws.remote_identity"] == identity
    assert identity_config("gcp", "orchestrator-1")["aws.remote_identity"] == "NO_UPLOAD"
