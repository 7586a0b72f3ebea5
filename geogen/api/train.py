"""`geogen train`: tune a model for a region, or train one afresh. It needs no geospatial package."""

import hashlib
import json
import logging
import math
import shlex
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from importlib import import_module
from pathlib import Path
from typing import Any

from geogen.core.files import check_output, publish, workspace, workspace_of
from geogen.core.progress import Progress, silent
from geogen.datasets.folder import MANIFEST_FILE, Dataset, open_dataset
from geogen.errors import InputError, OutputError, needs_extra
from geogen.networks.card import CARD_FILE, Card, ModelFolder
from geogen.networks.folders import find_model, read_folder
from geogen.networks.loading import MOST_STEPS

DEFAULT_MINUTES = 15.0

log = logging.getLogger("geogen")


def train(
    datasets: str | Path | Dataset | Sequence[str | Path | Dataset],
    *,
    out: str | Path,
    start: str | Path | None = None,
    preset: str | None = None,
    backbone: str | None = None,
    steps: int | None = None,
    minutes: float | None = None,
    batch: int | None = None,
    crop: int | None = None,
    learning_rate: float | None = None,
    accumulate: int = 1,
    without: Iterable[str] = (),
    options: dict[str, Any] | None = None,
    seed: int = 0,
    device: str | None = None,
    overwrite: bool = False,
    progress: Progress = silent,
) -> ModelFolder:
    """Train on `datasets` and write the best step, by validation, to the model folder `out`.

    It tunes `start`, by default the bundled model, unless a `preset` is named. It stops after `steps` or
    `minutes`, by default 15 minutes. After an interruption, the same call carries on.
    """
    opened = _open_all([datasets] if isinstance(datasets, str | Path | Dataset) else datasets)
    if start is not None and preset is not None:
        raise InputError("--from tunes a model and --preset starts afresh. Give one of them.")
    if preset not in (None, *MOST_STEPS):
        raise InputError(f"There is no preset '{preset}'. Choose from: {', '.join(MOST_STEPS)}.")
    parent = None if preset else find_model(start, opened[0].task)
    kind = parent.card.preset if parent else preset
    if backbone is not None and kind != "sd21":
        raise InputError("Only sd21 models have a backbone. Add --preset sd21, or leave out --backbone.")
    if steps is None and minutes is None:
        minutes = DEFAULT_MINUTES
    amounts = {
        "steps": steps,
        "minutes": minutes,
        "batch": batch,
        "crop": crop,
        "learning-rate": learning_rate,
    }
    for name, amount in (amounts | {"accumulate": accumulate}).items():
        if amount is not None and not 0 < amount < math.inf:
            raise InputError(f"--{name} is {amount}. Give a number above 0.")
    without, options = sorted(without or ()), options or {}
    inputs = [dataset.path for dataset in opened] + [
        Path(each) for each in (parent and parent.path, backbone) if each
    ]
    path = check_output(out, overwrite=overwrite, inputs=inputs, marker=CARD_FILE)

    flags: dict[str, Any] = {
        "out": path.name,
        "from": parent and parent.card.name,
        "preset": preset,
        "backbone": backbone,
    }
    flags |= amounts | {"accumulate": accumulate if accumulate > 1 else None, "seed": seed or None}
    command = _command(opened, flags, without, options)
    fingerprint = _fingerprint(command, opened, parent)

    with needs_extra("sd21" if kind == "sd21" else "train"):
        import torch

        from geogen.networks.devices import explain_out_of_memory, pick_device
        from geogen.training.loop import SAMPLES_FOLDER, Budget, Loop, accelerator_on
        from geogen.training.recipe import Setup

        build = import_module(f"geogen.training.{kind}.{opened[0].task}").build

    chosen = pick_device(device)
    with (
        explain_out_of_memory("Use a smaller --batch with --accumulate, or a smaller --crop."),
        accelerator_on(chosen, accumulate, scales_loss=kind == "sd21") as accelerator,
        _resumable(path, fingerprint, overwrite)
        if accelerator.is_main_process
        else nullcontext(workspace_of(path, fingerprint)) as work,
    ):
        chosen = accelerator.device if accelerator.num_processes > 1 else chosen
        torch.manual_seed(seed)
        torch.backends.cudnn.benchmark = True
        recipe = build(
            Setup(
                path,
                opened,
                chosen,
                parent,
                backbone,
                batch,
                crop,
                learning_rate,
                frozenset(without),
                options,
                seed,
            )
        )
        loop = Loop(recipe, accelerator, work, seed)
        if accelerator.is_main_process:
            log.info("Sample pictures will appear in %s", work / SAMPLES_FOLDER)
        position = loop.run(Budget(steps or math.inf, minutes or math.inf), progress)
        if accelerator.is_main_process:
            hardware = torch.cuda.get_device_name(chosen) if chosen.type == "cuda" else chosen.type
            run = {"command": command, "steps": position.step, "kept_step": position.best["step"]}
            run |= {"minutes": round(position.seconds / 60, 1), "device": hardware}
            draft = loop.weights_at(position.best["step"])
            _describe(recipe.card, opened, parent, run, position.best["error"])
            recipe.card.save(draft)
            (work / SAMPLES_FOLDER / "history.json").write_text(json.dumps(position.history, indent=1))
            (work / SAMPLES_FOLDER).rename(draft / SAMPLES_FOLDER)
            publish(draft, check_output(path, overwrite=overwrite, marker=CARD_FILE))
        accelerator.wait_for_everyone()
    return read_folder(path)


def _open_all(datasets: Sequence[str | Path | Dataset]) -> list[Dataset]:
    opened = [each if isinstance(each, Dataset) else open_dataset(each) for each in datasets]
    if not opened:
        raise InputError("No dataset was given. Build one with `geogen dataset`.")
    if len({dataset.task for dataset in opened}) > 1:
        raise InputError("These datasets are for different tasks. Train synth and superres separately.")
    if opened[0].task == "synth" and len({dataset.res for dataset in opened}) > 1:
        raise InputError("These datasets have different pixel sizes. Build them with the same --res.")
    return opened


def _command(
    datasets: list[Dataset], flags: dict[str, Any], without: list[str], options: dict[str, Any]
) -> str:
    """The run as a command line. Cards get shared, so folders go by their names alone."""

    def shown(value: Any) -> str:
        if not isinstance(value, str):
            return json.dumps(value, separators=(",", ":"))
        return Path(value).name if Path(value).exists() else value

    words = ["geogen", "train", *(dataset.path.resolve().name for dataset in datasets)]
    words += [
        word for name, value in flags.items() if value is not None for word in (f"--{name}", shown(value))
    ]
    words += [word for part in without for word in ("--without", part)]
    words += [word for name, value in options.items() for word in ("--set", f"{name}={shown(value)}")]
    return shlex.join(words)


def _fingerprint(command: str, datasets: list[Dataset], parent: ModelFolder | None) -> str:
    digest = hashlib.sha256(f"{command} {parent and parent.sha256}".encode())
    for dataset in datasets:
        digest.update((dataset.path / MANIFEST_FILE).read_bytes())
    return digest.hexdigest()


@contextmanager
def _resumable(out: Path, fingerprint: str, overwrite: bool) -> Iterator[Path]:
    """The run's workspace. Hours of another run's training are not thrown away unasked."""
    own = workspace_of(out, fingerprint)
    if not overwrite and any(path.parent != own for path in own.parent.glob("*/*.safetensors")):
        raise OutputError(
            f"An unfinished run with other data or settings is saved for {out}. "
            "Repeat its command to finish it, or add --overwrite to discard it."
        )
    with workspace(out, fingerprint) as work:
        yield work


def _describe(
    card: Card, datasets: list[Dataset], parent: ModelFolder | None, run: dict[str, Any], error: float
) -> None:
    earlier = parent.card if parent else card
    data = [
        f"{dataset.name}: {len(dataset.records('train'))} training chips at {dataset.res:g} m"
        for dataset in datasets
    ]
    card.data = list(dict.fromkeys(earlier.data + data))
    card.credits = list(
        dict.fromkeys(earlier.credits + [line for dataset in datasets for line in dataset.credits])
    )
    card.training = [*earlier.training, run]
    held_out = any(dataset.records("val") for dataset in datasets)
    card.scores = {"validation_error" if held_out else "training_error": error}
