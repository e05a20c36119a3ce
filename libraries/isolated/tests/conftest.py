from pathlib import Path

import pytest


@pytest.fixture(autouse=True)
def odd_envs_on_the_path(monkeypatch):
    data = Path(__file__).parent / "data"
    monkeypatch.setenv("PYTHONPATH", str(data))
    monkeypatch.syspath_prepend(data)
