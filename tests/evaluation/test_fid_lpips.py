"""On narrow random networks in the published files' layouts, since the real weights are not to hand."""

import numpy as np
import pytest
import torch
from safetensors.torch import save_file
from torch import nn

import geogen
from geogen.datasets.folder import unit_range
from geogen.errors import ModelError
from geogen.evaluation.inception import Inception
from geogen.evaluation.lpips import LPIPS
from tests.support.scored_datasets import town

CPU = torch.device("cpu")


@pytest.fixture
def alexnet(tmp_path):
    """Its five stages, the weights of their taps, and the file."""
    torch.manual_seed(0)
    stages = [nn.Conv2d(3, 6, 11, 4, 2), nn.Conv2d(6, 6, 5, padding=2)]
    stages += [nn.Conv2d(6, 6, 3, padding=1) for _ in range(3)]
    taps, tensors = torch.rand(5, 1, 6, 1, 1), {}
    for tap, (stage, position) in enumerate(zip(stages, (0, 3, 6, 8, 10), strict=True)):
        tensors |= stage.state_dict(prefix=f"net.slice{tap + 1}.{position}.")
        tensors[f"lin{tap}.model.1.weight"] = taps[tap].clone()
    save_file(tensors, tmp_path / "lpips.safetensors")
    return stages, taps, tmp_path / "lpips.safetensors"


def write_inception(path, classes=1008):
    """Every unit has one channel. Each branch is its name's ending and its units' suffixes."""
    forks = {"3x3": ["_1", "_2a", "_2b"], "3x3dbl": ["_1", "_2", "_3a", "_3b"]}
    plain = {"1x1": [""], "_pool": [""]}

    def row(length):
        return [f"_{position + 1}" for position in range(length)]

    blocks = {name: plain | {"5x5": row(2), "3x3dbl": row(3)} for name in ("5b", "5c", "5d")}
    blocks["6a"] = {"3x3": [""], "3x3dbl": row(3)}
    blocks |= {name: plain | {"7x7": row(3), "7x7dbl": row(5)} for name in ("6b", "6c", "6d", "6e")}
    blocks |= {"7a": {"3x3": row(2), "7x7x3": row(4)}, "7b": plain | forks, "7c": plain | forks}
    units = {"Conv2d_1a_3x3": 3} | {f"Conv2d_{name}": 1 for name in ("2a_3x3", "2b_3x3", "3b_1x1", "4a_3x3")}
    for (block, branches), width in zip(blocks.items(), (1, 4, 4, 4, 6, 4, 4, 4, 4, 6, 6), strict=True):
        for branch, suffixes in branches.items():
            for suffix in suffixes:
                units[f"Mixed_{block}.branch{branch}{suffix}"] = width if suffix in ("", "_1") else 1
    tensors = {"fc.bias": torch.zeros(classes)}
    for name, inputs in units.items():
        tensors[f"{name}.conv.weight"] = torch.full((1, inputs, 3, 3), 1 / (9 * inputs))
        tensors |= nn.BatchNorm2d(1).state_dict(prefix=f"{name}.bn.")
    tensors["Conv2d_1a_3x3.bn.bias"] += 1
    save_file(tensors, path)
    return path


def test_lpips_weighs_the_differences_of_unit_features(alexnet):
    stages, taps, path = alexnet
    images = np.stack([unit_range(town(seed).image) for seed in (0, 4)])
    features = torch.from_numpy((images - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225])
    features, expected = features.permute(0, 3, 1, 2).float(), 0
    for index, (stage, weights) in enumerate(zip(stages, taps, strict=True)):
        features = stage(nn.MaxPool2d(3, 2)(features) if index in (1, 2) else features).relu().detach()
        first, second = nn.functional.normalize(features, dim=1)
        expected += float(((first - second) ** 2 * weights).sum(1).mean())
    assert LPIPS(path, CPU)(*images)[0] == pytest.approx(expected, rel=1e-4)


def test_they_are_reported_only_with_their_weights(towns, alexnet, tmp_path):
    assert not {"fid", "lpips"} & geogen.eval(towns, quick=True)["scores"]["model"].keys()
    inception = write_inception(tmp_path / "fid.safetensors")
    metrics = geogen.eval(towns, quick=True, fid_weights=inception, lpips_weights=alexnet[2])
    assert all(row["fid"] > 0 and row["lpips"] > 0 for row in metrics["scores"].values())
    assert metrics["judges"]["lpips"].startswith("alexnet, sha256 ")


def test_other_weights_are_refused(alexnet, tmp_path):
    torch.save({}, tmp_path / "pickle.pth")
    later = write_inception(tmp_path / "later.safetensors", classes=1000)
    for network, path, message in [
        (Inception, tmp_path / "pickle.pth", "no other format"),
        (Inception, later, "1000 classes"),
        (Inception, alexnet[2], "does not hold FID's network"),
        (LPIPS, later, "does not hold LPIPS's network"),
    ]:
        with pytest.raises(ModelError, match=message):
            network(path, CPU)
