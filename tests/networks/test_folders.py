"""Model folders as people name them, and as they get damaged."""

import json
import shutil

import pytest
from hypothesis import given
from hypothesis import strategies as st

import geogen
from geogen.errors import ModelError
from geogen.networks.folders import find_model
from geogen.networks.interface import Sampling
from geogen.networks.loading import load_synthesizer, resolve_sampling
from tests.support.command_line import ROOT

MODEL = ROOT / "tests" / "compatibility" / "format-1" / "synth-model"
CARD = json.loads((MODEL / "card.json").read_bytes())


@pytest.fixture
def model(tmp_path):
    return shutil.copytree(MODEL, tmp_path / "model")


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"res": 0}, '"res" is 0'),
        ({"res": "1"}, '"res" cannot be "1"'),
        ({"res": float("nan")}, '"res" cannot be NaN'),
        ({"credits": None}, '"credits" cannot be null'),
        ({"credits": "me"}, '"credits" cannot be "me"'),
        ({"styles": [1]}, '"styles" cannot be'),
        ({"styles": ["other"]}, 'default "style"'),
        ({"task": "paint"}, '"task" cannot be'),
        ({"format": "1"}, '"format" cannot be'),
        ({"format": 99, "later": 1}, "newer geogen"),
        ({"credit": []}, '"credit" is not a known field'),
        ({"defaults": {"steps": "2"}}, '"steps" cannot be'),
        ({"defaults": {}}, 'no "steps"'),
        ({"map_style": None}, '"map_style"'),
        ({"config": {"widths": []}}, "not the card's"),
        ({"config": {"widths": [16, 16], "depth": 1}}, "not the card's"),
    ],
)
def test_a_bad_field_is_named(model, change, cause):
    (model / "card.json").write_text(json.dumps(CARD | change))
    with pytest.raises(ModelError, match=cause):
        load_synthesizer(find_model(model, "synth"), Sampling(), "cpu")


VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=3),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(["steps", "a"]), inner),
    max_leaves=3,
)


@given(st.sampled_from(sorted(CARD)), VALUES)
def test_any_value_is_kept_or_plainly_refused(tmp_path, name, value):
    (tmp_path / "card.json").write_text(json.dumps(CARD | {name: value}))
    try:
        card = find_model(tmp_path, "synth").card
        resolve_sampling(card, Sampling())
    except ModelError as error:
        assert "\n" not in str(error)
    else:
        assert json.dumps(getattr(card, name)) == json.dumps(value)


@pytest.mark.parametrize("name", ["card.json", "model.safetensors"])
@pytest.mark.parametrize(
    "content", [None, b"", b"[]", b"version https://git-lfs.github.com/spec/v1\n", "half"]
)
def test_a_missing_or_cut_file_is_refused(model, name, content):
    whole = (model / name).read_bytes()
    (model / name).unlink()
    if content is not None:
        (model / name).write_bytes(whole[: len(whole) // 2] if content == "half" else content)
    with pytest.raises(ModelError, match=r"damaged|has no"):
        load_synthesizer(find_model(model, "synth"), Sampling(), "cpu")


def test_weights_that_are_not_numbers_are_refused(model):
    from safetensors.torch import load_file, save_file

    weights = load_file(MODEL / "model.safetensors")
    next(value for name, value in weights.items() if name.endswith("weight")).fill_(float("nan"))
    save_file(weights, model / "model.safetensors")
    with pytest.raises(ModelError, match="not finite"):
        load_synthesizer(find_model(model, "synth"), Sampling(), "cpu")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_card_saved_by_notepad_opens(model, encoding):
    (model / "card.json").write_text(json.dumps(CARD, ensure_ascii=False), encoding=encoding)
    assert find_model(model, "synth").card.credits == CARD["credits"]


@pytest.mark.parametrize("typed", ["~/model", "~/model/", "~/model/card.json", "~/model/model.safetensors"])
def test_a_folder_is_found_by_its_files_and_under_home(model, monkeypatch, typed):
    for variable in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(variable, str(model.parent))
    assert [found.path for found in geogen.models(typed)] == [model]
