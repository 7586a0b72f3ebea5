"""The order of work: each window runs once, and a block is composed as soon as its windows are in."""

import json
from collections import Counter, defaultdict, deque
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import FIRST_COMPLETED, Executor, Future, wait
from functools import partial
from typing import Any, Protocol

from geogen.core.progress import Progress
from geogen.mosaic.compose import Composer
from geogen.mosaic.job import Job, Patch
from geogen.mosaic.store import PieceStore
from geogen.mosaic.windows import Cell, Lattice, split
from geogen.mosaic.workers import Made, Workers
from geogen.mosaic.write.cog import BLOCK


class Sink(Protocol):
    """Takes one raster, in blocks of side `BLOCK`."""

    def has(self, block: Cell) -> bool: ...

    def put(self, block: Cell, patch: Patch) -> None: ...


class Results:
    """Finished windows that a block still needs: on the store if there is one, else in memory."""

    def __init__(self, store: PieceStore | None, lattice: Lattice) -> None:
        self._store, self._lattice = store, lattice
        self._held: dict[Cell, Sequence[Patch]] = {}

    def has(self, cell: Cell) -> bool:
        return self._name(cell) in self._store if self._store else cell in self._held

    def put(self, cell: Cell, patches: Sequence[Patch]) -> None:
        if self._store:
            self._store.save(self._name(cell), patches)
        else:
            self._held[cell] = patches

    def get(self, index: int, cell: Cell) -> Patch | None:
        patches = self._store.load(self._name(cell)) if self._store else self._held[cell]
        return patches[index] if patches else None

    def drop(self, cell: Cell) -> None:
        if self._store:
            self._store.remove(self._name(cell))
        else:
            del self._held[cell]

    def _name(self, cell: Cell) -> str:
        return "window.{}.{}.{}.{}".format(*self._lattice.window(cell))


class Schedule:
    def __init__(self, job: Job, workers: Workers, sinks: Sequence[Sink], store: PieceStore | None) -> None:
        self._job, self._workers, self._sinks = job, workers, sinks
        self._composer = Composer(job, workers.tiling())
        self._parts = split(job.rasters[0].whole, BLOCK)
        self._cells = {block: self._composer.cells(part) for block, part in self._parts.items()}
        readers = Counter(cell for cells in self._cells.values() for cell in cells)
        self.total, self._store = len(readers), store
        self._counts: dict[Cell, Mapping[str, float]] = {cell: {} for cell in readers}
        # Where windows and blocks nest, a window is used at once, and the disk would only cost time.
        nested = max(readers.values()) == 1 or max(map(len, self._cells.values())) == 1
        plain = not job.lattice and not self._composer.lattice.tiling.overlap
        self._results = Results(None if nested and plain else store, self._composer.lattice)

        blocks = [block for block in self._parts if not all(sink.has(block) for sink in sinks)]
        self._readers: dict[Cell, list[Cell]] = defaultdict(list)
        for block in sorted(blocks, key=lambda block: self._cells[block][0]):
            for cell in self._cells[block]:
                self._readers[cell].append(block)
        self._windows = deque(cell for cell in self._readers if not self._results.has(cell))
        self._missing = Counter(block for cell in self._windows for block in self._readers[cell])
        self._ready = deque(block for block in blocks if not self._missing[block])
        self.left = len(self._windows)

    def run(self, pool: Executor, progress: Progress) -> None:
        """Fill the sinks. Blocks are composed in `pool`."""
        tasks: dict[Future[Any], Callable[[Any], None]] = {}
        with self._workers.running(self.left):
            while True:
                progress(self._job.stage, self.total - self.left, self.total)
                while (self._ready or self._windows) and len(tasks) < self._workers.capacity():
                    if self._ready:
                        block = self._ready.popleft()
                        tasks[pool.submit(self._write, block)] = self._release
                    else:
                        cell = self._windows.popleft()
                        task = self._workers.submit(self._composer.lattice.window(cell))
                        tasks[task] = partial(self._collect, cell)
                if not tasks:
                    return
                # The timeout lets Ctrl-C through on Windows, and a growing cluster get more work.
                for task in wait(tasks, timeout=1, return_when=FIRST_COMPLETED).done:
                    tasks.pop(task)(task.result())

    def totals(self) -> dict[str, float]:
        """The sums of the windows' counts, with those of the run that this one continues."""
        totals: dict[str, float] = {}
        for cell, counts in self._counts.items():
            if not counts and self._store and self._count_name(cell) in self._store:
                with self._store.open(self._count_name(cell)) as file:
                    counts = json.loads(file.readline())
            for name, count in counts.items():
                totals[name] = totals.get(name, 0) + count
        return totals

    def _count_name(self, cell: Cell) -> str:
        return "counts.{}.{}.{}.{}".format(*self._composer.lattice.window(cell))

    def _collect(self, cell: Cell, made: Made) -> None:
        self._counts[cell] = made.counts
        if made.counts and self._store:
            with self._store.create(self._count_name(cell)) as file:
                file.write(json.dumps(dict(made.counts), default=float).encode() + b"\n")
        self._results.put(cell, made.patches)
        self.left -= 1
        for block in self._readers[cell]:
            self._missing[block] -= 1
            if not self._missing[block]:
                self._ready.append(block)

    def _write(self, block: Cell) -> Cell:
        for index, sink in enumerate(self._sinks):
            lookup = partial(self._results.get, index)
            sink.put(block, self._composer.compose(index, self._parts[block], lookup))
        return block

    def _release(self, block: Cell) -> None:
        for cell in self._cells[block]:
            self._readers[cell].remove(block)
            if not self._readers[cell]:
                self._results.drop(cell)
