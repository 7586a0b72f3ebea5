"""What `sd21` cards say, and a card for a stock ControlNet, which has none. No torch."""

import json
from collections.abc import Collection
from pathlib import Path
from typing import Any

from geogen.errors import ModelError
from geogen.networks.card import CARD_FILE, Card
from geogen.networks.interface import BRANCH_WEIGHTS

PROMPT = "Convert this map to its satellite view."
UNET_SHAPE = ("in_channels", "block_out_channels", "layers_per_block", "cross_attention_dim")
"""The settings in which a ControlNet and its U-Net must agree."""

_STOCK_RES = 0.6  # a web map's zoom 18, which the published map ControlNets read
_STOCK_PROMPT = "Satellite image"


def synth_defaults(branches: Collection[str], prompt: str = PROMPT) -> dict[str, Any]:
    weights = {f"{name}_weight": BRANCH_WEIGHTS[name] if len(branches) > 1 else 1.0 for name in branches}
    return {"steps": 50, "guidance": 7.5, "prompt": prompt, **weights}


def stock_card(folder: Path) -> Card | None:
    """For a folder that diffusers' `ControlNetModel.save_pretrained` wrote; None for any other."""
    for part in (".", "controlnet"):
        if not (folder / part / "config.json").is_file():
            continue
        config = read_config(folder / part / "config.json")
        if config.get("_class_name") != "ControlNetModel":
            continue
        if folder.name == "wavelet" and (folder.parent / CARD_FILE).is_file():
            raise ModelError(
                f"{folder} is the wavelet branch of a model. Give {folder.parent}, with --map-weight 0."
            )
        # The hub's cache keeps a repository in models--OWNER--NAME/snapshots/COMMIT.
        cached = folder.parent.name == "snapshots"
        return Card(
            name=folder.parents[1].name.removeprefix("models--").replace("--", "/")
            if cached
            else folder.name,
            task="synth",
            preset="sd21",
            res=_STOCK_RES,
            config={
                "branches": {"map": part},
                "fits": {key: config[key] for key in UNET_SHAPE if key in config},
            },
            defaults=synth_defaults(["map"], _STOCK_PROMPT),
            map_style="carto",
            limits=["A stock ControlNet: the map style and pixel size that it learned are assumed."],
        )
    if (folder / "model_index.json").is_file():
        raise ModelError(
            f"{folder} is a Stable Diffusion backbone. Give it to --backbone, and --model a ControlNet "
            "or a folder that `geogen train` finished."
        )
    return None


def read_config(path: Path) -> dict[str, Any]:
    try:
        return dict(json.loads(path.read_bytes()))
    except (OSError, ValueError, TypeError) as error:
        raise ModelError(f"{path} is missing or damaged ({error}). Download or copy it again.") from error
