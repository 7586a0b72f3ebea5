import numpy as np
import pytest

from geogen.datasets.folder import Chip
from tests.support.orthophotos import landscape
from tests.support.scored_datasets import town, write_dataset


@pytest.fixture(scope="session")
def towns(tmp_path_factory):
    folder = tmp_path_factory.mktemp("data") / "towns"
    return write_dataset(folder, "synth", [town(0)], [town(1), town(2)])


@pytest.fixture(scope="session")
def fields(tmp_path_factory):
    pictures = [np.moveaxis(landscape(128, bands, seed), 0, 2) for seed, bands in enumerate((3, 3, 4))]
    chips = [Chip(picture, np.ones(picture.shape[:2], bool)) for picture in pictures]
    return write_dataset(tmp_path_factory.mktemp("data") / "fields", "superres", chips[:1], chips[1:])
