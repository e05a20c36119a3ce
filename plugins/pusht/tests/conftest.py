import os
from pathlib import Path

import pytest
from pusht_helpers import ENGINES, recording, scripted_store


@pytest.fixture(scope="session")
def recorded():
    return recording("pusht")


@pytest.fixture(scope="session")
def public_store():
    if not os.environ.get("ENVCORE_PUSHT_DEMOS"):
        pytest.skip("ENVCORE_PUSHT_DEMOS does not name the public demonstrations")
    return Path(os.environ["ENVCORE_PUSHT_DEMOS"])


@pytest.fixture(scope="session")
def small_store(tmp_path_factory):
    return scripted_store(tmp_path_factory.mktemp("demos") / "small.zarr", lengths=(120, 70, 30))


@pytest.fixture(params=ENGINES)
def engine(request):
    return request.param
