"""The one training loop, for both tasks and both presets."""

import logging
import math
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from accelerate import Accelerator, DistributedDataParallelKwargs
from accelerate.state import AcceleratorState
from PIL import Image

from geogen.core.progress import Progress
from geogen.errors import ModelError
from geogen.networks.devices import has_fast_bfloat16
from geogen.training.checkpoint import Position, load_checkpoint, save_checkpoint
from geogen.training.recipe import Recipe

SAMPLES_FOLDER = "samples"
CHECKPOINT_FILE = "checkpoint.safetensors"
VALIDATIONS = 10
FEWEST_STEPS_BETWEEN_VALIDATIONS = 10
CHECKPOINT_SECONDS = 60.0

log = logging.getLogger("geogen")


@dataclass(frozen=True)
class Budget:
    """Training ends at whichever limit comes first."""

    steps: float = math.inf
    minutes: float = math.inf

    def share(self, position: Position) -> float:
        return min(1.0, max(position.step / self.steps, position.seconds / 60 / self.minutes))


@contextmanager
def accelerator_on(device: torch.device, accumulate: int, scales_loss: bool) -> Iterator[Accelerator]:
    """Mixed precision where it is quicker: bfloat16, or on older GPUs float16 if the recipe `scales_loss`."""
    half = "fp16" if scales_loss and device.type == "cuda" else "no"
    try:
        yield Accelerator(
            cpu=device.type == "cpu",
            device_placement=False,
            mixed_precision="bf16" if has_fast_bfloat16(device) else half,
            gradient_accumulation_steps=accumulate,
            kwargs_handlers=[DistributedDataParallelKwargs(find_unused_parameters=True)],
        )
    finally:
        # Its state is global, and would refuse a later run with other settings in the same process.
        AcceleratorState._reset_state(reset_partial_state=True)


class Loop:
    """Trains a recipe, keeping its checkpoint, its best weights and its sample pictures in `work`."""

    def __init__(self, recipe: Recipe, accelerator: Accelerator, work: Path, seed: int) -> None:
        self.recipe, self.accelerator, self.work, self.seed = recipe, accelerator, work, seed
        self.optimizers = recipe.optimizers()
        self.position, self.checkpoint_due = Position(), time.monotonic() + CHECKPOINT_SECONDS
        if (work / CHECKPOINT_FILE).exists():
            self.position = load_checkpoint(work / CHECKPOINT_FILE, recipe, self.optimizers)
            log.info("Resuming from step %d.", self.position.step)
            if accelerator.scaler and self.position.scaler:
                accelerator.scaler.load_state_dict(self.position.scaler)
        self.model, *self.steppers = accelerator.prepare(recipe, *self.optimizers)
        self.rates = [(group, group["lr"]) for each in self.optimizers for group in each.param_groups]

    def weights_at(self, step: int) -> Path:
        return self.work / f"step-{step}"

    def run(self, budget: Budget, progress: Progress) -> Position:
        position = self.position
        started = time.monotonic() - position.seconds
        share = self._agreed(budget.share(position))
        while share < 1:
            losses = self._step(share)
            position.step += 1
            position.seconds = time.monotonic() - started
            before, share = share, self._agreed(budget.share(position))
            if not self.accelerator.is_main_process:
                continue
            validated = position.history[-1]["step"] if position.history else 0
            due = int(share * VALIDATIONS) > int(before * VALIDATIONS)
            if share == 1 or (due and position.step - validated >= FEWEST_STEPS_BETWEEN_VALIDATIONS):
                self._validate({name: round(float(loss.detach()), 4) for name, loss in losses.items()})
            if time.monotonic() > self.checkpoint_due:
                self._checkpoint()
            progress("Training", 100 * share, 100)
        return position

    def _agreed(self, share: float) -> float:
        """Clocks differ, but all processes must stop at one step."""
        if self.accelerator.num_processes == 1:
            return share
        return float(self.accelerator.gather(torch.tensor([share], device=self.accelerator.device))[0])

    def _step(self, share: float) -> dict[str, torch.Tensor]:
        step, accelerator = self.position.step, self.accelerator
        rng = np.random.default_rng([self.seed % 2**64, step, accelerator.process_index])
        torch.manual_seed(int(rng.integers(2**63)))
        for group, rate in self.rates:
            group["lr"] = rate * self.recipe.rate(step, share)
        for _ in range(accelerator.gradient_accumulation_steps):
            with accelerator.accumulate(self.model):
                losses = self.model(rng, share)
                accelerator.backward(sum(losses.values()))
                for optimizer in self.steppers:
                    optimizer.step()
                    optimizer.zero_grad()
        self.recipe.after_step(step)
        return losses

    def _validate(self, losses: dict[str, float]) -> None:
        position, validation = self.position, self.recipe.validate()
        if not math.isfinite(validation.error):
            raise ModelError(f"Training diverged by step {position.step}. Use a lower --learning-rate.")
        position.history.append(
            {"step": position.step, "error": round(validation.error, 5), "losses": losses}
        )
        log.info("Step %d: validation error %.4f", position.step, validation.error)
        (self.work / SAMPLES_FOLDER).mkdir(exist_ok=True)
        Image.fromarray(validation.picture).save(
            self.work / SAMPLES_FOLDER / f"{position.step:06}.jpg", quality=92
        )
        if position.best["step"] == position.step:
            self.weights_at(position.step).mkdir(exist_ok=True)
            self.recipe.export(self.weights_at(position.step))
        self._checkpoint()
        # Only now does no checkpoint refer to the earlier best.
        for outdated in set(self.work.glob("step-*")) - {self.weights_at(position.best["step"])}:
            shutil.rmtree(outdated)

    def _checkpoint(self) -> None:
        self.position.scaler = self.accelerator.scaler.state_dict() if self.accelerator.scaler else None
        began = time.monotonic()
        save_checkpoint(self.work / CHECKPOINT_FILE, self.position, self.recipe, self.optimizers)
        # A full-size sd21 checkpoint is gigabytes, and must not take over the run.
        self.checkpoint_due = began + max(CHECKPOINT_SECONDS, 20 * (time.monotonic() - began))
