import pytest
from libero_setup import assets_folder


@pytest.fixture(scope="module", autouse=True)
def real_assets():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("ENVCORE_LIBERO_ASSETS", str(assets_folder()))
        yield
