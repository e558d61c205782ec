import pytest

from orchestrator.features import registry


@pytest.fixture(autouse=True)
def no_custom_features(monkeypatch):
    """What a test registers ends with it."""
    monkeypatch.setattr(registry, "_registered", {})
