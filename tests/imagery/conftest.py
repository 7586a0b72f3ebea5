import pytest
from planetary_computer.settings import Settings
from urllib3.util import Retry

from geogen.imagery.stac import search as client
from tests.support.stac_server import stac_server


@pytest.fixture(autouse=True)
def quick_retries(monkeypatch):
    monkeypatch.setattr(Retry, "sleep", lambda *args: None)
    monkeypatch.setenv("GDAL_HTTP_RETRY_DELAY", "0.01")


@pytest.fixture
def stac(monkeypatch):
    """A server that also stands at every built-in address, so that no test can reach a real one."""
    with stac_server() as server:
        for name in client.CATALOGS:
            monkeypatch.setitem(client.CATALOGS, name, server.url)
        monkeypatch.setattr(Settings.get(), "sas_url", f"{server.url}/token")
        yield server
