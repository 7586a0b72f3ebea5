import pytest

from geogen.evaluation import segmenter
from tests.support.scored_datasets import town, write_dataset


@pytest.fixture(autouse=True)
def short_segmenter(monkeypatch):
    monkeypatch.setattr(segmenter, "STEPS", 120)


@pytest.fixture(scope="session")
def towns(tmp_path_factory):
    return write_dataset(tmp_path_factory.mktemp("towns"), "synth", [town(0), town(1)], [town(2), town(3)])
