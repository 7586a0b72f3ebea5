import pytest

from tests.support.stable_diffusion import write_backbone, write_controlnets


@pytest.fixture(scope="session")
def backbone(tmp_path_factory):
    return write_backbone(tmp_path_factory.mktemp("backbone"))


@pytest.fixture(scope="session")
def dual(tmp_path_factory, backbone):
    return write_controlnets(tmp_path_factory.mktemp("dual"), backbone)
