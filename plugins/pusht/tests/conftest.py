import os
from pathlib import Path

import numpy as np
import pytest
from pusht_helpers import scripted_store


@pytest.fixture(scope="session")
def recorded():
    """The original's recordings: all of them if ENVCORE_REFERENCE names their folder."""
    folder = os.environ.get("ENVCORE_REFERENCE")
    excerpt = Path(__file__).parent / "data/recordings_excerpt.npz"
    return dict(np.load(Path(folder, "pusht.npz") if folder else excerpt))


@pytest.fixture(scope="session")
def public_store():
    if not os.environ.get("ENVCORE_PUSHT_DEMOS"):
        pytest.skip("ENVCORE_PUSHT_DEMOS does not name the public demonstrations")
    return Path(os.environ["ENVCORE_PUSHT_DEMOS"])


@pytest.fixture(scope="session")
def small_store(tmp_path_factory):
    return scripted_store(tmp_path_factory.mktemp("demos") / "small.zarr", lengths=(120, 70, 30))


@pytest.fixture(params=["compiled", "pymunk"])
def engine(request):
    return request.param
