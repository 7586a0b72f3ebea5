from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

pytest_plugins = ["tests.support.chromium"]
SLOWEST_FOLDERS = ("library", "training", "sd21", "qgis", "datasets")

settings.register_profile(
    "quick", derandomize=True, max_examples=25, deadline=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("quick")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """In a parallel run, one process takes a whole folder, so that its fixtures are built once.

    The slowest folders start first, or the run would end with one process at work.
    """
    rank = {folder: index - len(SLOWEST_FOLDERS) for index, folder in enumerate(SLOWEST_FOLDERS)}
    items.sort(key=lambda item: rank.get(item.path.parent.name, 0))
    for item in items:
        item.add_marker(pytest.mark.xdist_group(item.path.parent.name))


@pytest.fixture(autouse=True, scope="session")
def private_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("GEOGEN_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(scope="session")
def real_data():
    """The folder of real imagery and maps beside the checkout, which is not distributed."""
    folder = Path(__file__).parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the real data is not here")
    return folder
