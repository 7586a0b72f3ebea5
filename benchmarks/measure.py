"""Time whole processes, and watch their memory from outside."""

import os
import shutil
import subprocess
import tempfile
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from statistics import median

import psutil

ROOT = Path(__file__).parents[1]
SAMPLE_SECONDS = 0.01
SAMPLES_A_CENSUS = 50
"""Looking for child processes costs far more than reading their memory."""

Command = Sequence[object]


@dataclass(frozen=True)
class Timing:
    seconds: float
    peak_mib: float
    printed: str


def measure(command: Command, folder: Path, kill_after: float | None = None) -> Timing:
    """Run in `folder`, which also holds geogen's cache, so that an empty folder makes a cold start."""
    folder.mkdir(parents=True, exist_ok=True)
    environment = os.environ | {"GEOGEN_CACHE": str(folder / "cache")}
    for limit in ("OMP_NUM_THREADS", "MKL_NUM_THREADS"):  # they would hold back the peer, and not geogen
        environment.pop(limit, None)
    words = [str(word) for word in command]
    with tempfile.TemporaryFile("w+") as printed, tempfile.TemporaryFile("w+", errors="replace") as remarks:
        start = time.perf_counter()
        with psutil.Popen(words, cwd=folder, env=environment, stdout=printed, stderr=remarks) as process:
            peak = _watch(process, start + (kill_after or float("inf")))
        seconds = time.perf_counter() - start
        printed.seek(0)
        remarks.seek(0)
        if process.returncode and kill_after is None:
            raise subprocess.CalledProcessError(process.returncode, words, stderr=remarks.read())
        return Timing(seconds, peak / 2**20, printed.read())


def _watch(process: psutil.Popen, deadline: float) -> int:
    """The most resident memory of the process and its children together; kills them at the deadline."""
    peak, samples, family = 0, 0, [process]
    while process.poll() is None:
        with suppress(psutil.Error):  # any of them may end at any moment
            if samples % SAMPLES_A_CENSUS == 0:
                family = [process, *process.children(recursive=True)]
            if time.perf_counter() > deadline:
                for member in family:
                    member.kill()
            peak = max(peak, sum(member.memory_info().rss for member in family if member.is_running()))
        samples += 1
        time.sleep(SAMPLE_SECONDS)
    return peak


def take_turns(commands: Mapping[str, Command], folder: Path, rounds: int) -> dict[str, list[Timing]]:
    """Run each command once a round, so that a change in the machine's speed meets them all."""
    timings: dict[str, list[Timing]] = {name: [] for name in commands}
    for _ in range(rounds):
        for name, command in commands.items():
            shutil.rmtree(folder, ignore_errors=True)
            timings[name].append(measure(command, folder))
    return timings


@dataclass
class Row:
    name: str
    runs: list[float]
    """Seconds."""
    peak_mib: float
    note: str = ""

    @classmethod
    def of(cls, name: str, timings: Sequence[Timing]) -> Row:
        return cls(name, [timing.seconds for timing in timings], max(timing.peak_mib for timing in timings))

    @property
    def seconds(self) -> float:
        return median(self.runs)
