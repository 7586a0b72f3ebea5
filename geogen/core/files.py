"""Files and folders that appear only when whole, and never in place of an input or unasked."""

import errno
import hashlib
import os
import re
import shutil
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from geogen.core.formats import TILES, ZARR_INDEX, format_of, sidecars, spread_of
from geogen.core.inputs import paths_read
from geogen.core.ownership import DESKTOP_FILES, foreign_file
from geogen.errors import InputError, OutputError

_LONGEST_NAME = 255
_WORTH_KEEPING_SECONDS = 60
_SAMPLED_BYTES = 1 << 19
_SPREAD_MARK = b"generated samples. It ranks the errors"
_REFUSALS = {
    **dict.fromkeys((errno.ENOSPC, errno.EDQUOT, errno.EFBIG), "Make room on that disk"),
    **dict.fromkeys((errno.EACCES, errno.EPERM, errno.EBUSY), "Close it in other programs or get permission"),
    **dict.fromkeys((errno.EROFS, errno.EIO), "Choose another disk"),
    **dict.fromkeys((errno.ENAMETOOLONG, errno.EINVAL, errno.ELOOP, errno.ENOTDIR), "Choose another name"),
}


def check_output(
    out: str | Path, *, overwrite: bool, inputs: Iterable[object] = (), marker: str | None = None
) -> Path:
    """The absolute path of an output that may be written. It changes nothing on disk.

    `inputs` are as the user gave them: see `paths_read`. `marker` makes the output a folder, and is the
    file that names its kind. A folder is replaced only if geogen wrote all that it holds.
    """
    if "://" in str(out):
        raise OutputError("--out must be a path on this machine. Write it here, then upload it.")
    if not marker and str(out).endswith(("/", os.sep)):
        raise OutputError(f"{out} is not a file. Add a file name to --out.")
    inputs = list(inputs)
    with writing(out):
        path = Path(out).expanduser().absolute()
        for name in (path, *inputs):
            check_name(name)
        beside = [] if marker else list(filter(Path.is_file, sidecars(path)))
        if path.exists() or beside:
            _check_unread([path, *beside] if path.exists() else beside, inputs)
        if path.exists():
            _check_replaceable(path, overwrite, marker)
        elif not overwrite and (kept := [each for each in beside if not _disposable(each, path)]):
            raise OutputError(
                f"{kept[0]} already exists, and would be read as part of {path.name}. "
                "Add --overwrite to replace it, or choose another --out."
            )
        parent = next(folder for folder in path.resolve().parents if folder.exists())
        if not parent.is_dir() or not os.access(parent, os.W_OK):
            raise OutputError(f"Cannot write {out}: {parent} is not a writable folder. Choose another --out.")
    return path


def check_raster(
    out: str | Path, *, overwrite: bool, inputs: Iterable[object] = (), classes: bool = False
) -> Path:
    """As `check_output`, and the extension must be that of a raster format which geogen writes.

    With `classes`, the format must keep each pixel's value.
    """
    kind = format_of(out)
    if kind is None:
        raise OutputError(
            f"geogen writes no {Path(out).suffix} rasters. Give {Path(out).name} one of these endings: "
            ".tif, .png, .jpg, .mbtiles, .pmtiles, .nc, .zarr."
        )
    if classes and kind in ("JPEG", *TILES):
        raise OutputError(
            f"{kind} holds colours, not classes. Give {Path(out).name} the ending .tif or .png."
        )
    marker = ZARR_INDEX if kind == "Zarr" else None
    return check_output(out, overwrite=overwrite, inputs=inputs, marker=marker)


def check_spread(image: Path, outputs: Iterable[Path], inputs: Iterable[object]) -> list[Path]:
    """The spread that an earlier run left beside `image`, if this run writes none.

    The user never typed that name, so any other file there is neither removed nor replaced.
    """
    spread = spread_of(image)
    ours = _SPREAD_MARK in _sample(spread / ".zattrs" if spread.is_dir() else spread)
    if spread in outputs:
        if spread.exists() and not ours:
            raise OutputError(
                f"The spread would go to {spread}, which geogen did not write. "
                "Move it, or choose another --out."
            )
    elif ours and (spread.suffix == image.suffix or not image.with_suffix(spread.suffix).exists()):
        with suppress(OutputError):  # this run reads it, or it holds other files
            return [check_raster(spread, overwrite=True, inputs=inputs)]
    return []


def check_name(name: object) -> None:
    """GDAL, SQLite and tags take only UTF-8, and Python keeps any other byte of a name as a surrogate."""
    if isinstance(name, str | os.PathLike) and re.search("[\udc80-\udcff]", text := os.fspath(name)):
        shown = os.fsencode(text).decode(errors="backslashreplace")
        raise InputError(f"The name {shown} is not valid UTF-8. Rename it.")


def _check_unread(replaced: list[Path], inputs: Iterable[object]) -> None:
    for source in paths_read(inputs, replaced[0]):
        for path in replaced:
            if path.samefile(source):
                relation = "is"
            elif path.is_dir() and any(map(path.samefile, source.resolve().parents)):
                relation = "holds"
            elif path is replaced[0] and _part_of(path, source):
                relation = f"is part of {source},"
            else:
                continue
            raise OutputError(
                f"{path} {relation} an input, which is never overwritten. Choose another --out."
            )


def _part_of(path: Path, folder: Path) -> bool:
    """Whether it is a file in that folder, other than a model's result that an earlier run put there."""
    if not (folder.is_dir() and path.is_file() and any(map(folder.samefile, path.resolve().parents))):
        return False
    return b"MODEL_SHA256" not in _sample(path)


def _disposable(sidecar: Path, raster: Path) -> bool:
    """Whether the sidecar of a deleted raster is geogen's own, or only statistics that a viewer cached."""
    text = _sample(Path(f"{raster}.aux.xml"))
    cached = b"STATISTICS_" in text and not re.search(rb"<(SRS|Geo|GCP|Categ)", text)
    return (b">geogen " in text and sidecar.suffix != ".ovr") or (cached and sidecar.suffix == ".xml")


def _check_replaceable(path: Path, overwrite: bool, marker: str | None) -> None:
    if not (path.is_dir() if marker else path.is_file()):
        raise OutputError(f"{path} is not a {'folder' if marker else 'file'}. Choose another --out.")
    if marker and (foreign := foreign_file(path, marker)):
        raise OutputError(
            f"{path} holds other files, such as {foreign.relative_to(path)}, and is never replaced. "
            "Move them, or choose a new or empty folder."
        )
    if not overwrite and not (marker and all(each.name in DESKTOP_FILES for each in path.iterdir())):
        raise OutputError(f"{path} already exists. Add --overwrite to replace it, or choose another --out.")


@contextmanager
def writing(out: str | Path) -> Iterator[None]:
    """Turn the system's refusal, such as a full disk, into a plain message."""
    try:
        yield
    except OSError as error:
        if error.errno not in _REFUSALS:
            raise
        raise OutputError(
            f"Cannot write {out}: {error.strerror}. {_REFUSALS[error.errno]}, and run the command again."
        ) from error


def workspace_of(out: Path, fingerprint: str) -> Path:
    return _hidden(out.resolve(), "geogen") / hashlib.sha256(os.fsencode(fingerprint)).hexdigest()[:16]


@contextmanager
def workspace(out: Path, fingerprint: str | None = None) -> Iterator[Path]:
    """A hidden folder beside `out` that belongs to this run alone, and goes when the run succeeds.

    With a `fingerprint`, what a failed run leaves there awaits the next run with the same fingerprint.
    """
    target = out.resolve()
    folder = workspace_of(out, fingerprint or os.urandom(16).hex())
    root = folder.parent
    with writing(out), _sole_writer(target):
        for stale in set(root.glob("[0-9a-f]" * len(folder.name))) - {folder}:
            shutil.rmtree(stale, ignore_errors=True)
        resumed, began = folder.exists(), time.monotonic()
        folder.mkdir(parents=True, exist_ok=True)
        resumable = fingerprint is not None
        try:
            yield folder
            resumable = False
        except InputError:
            # A damaged input should leave nothing behind, but a drive that drops out must not cost hours.
            resumable &= resumed or time.monotonic() - began > _WORTH_KEEPING_SECONDS
            raise
        finally:
            if not (resumable and any(folder.glob("*"))):
                shutil.rmtree(folder, ignore_errors=True)
                with suppress(OSError):  # it holds somebody else's files
                    root.rmdir()


def _hidden(target: Path, suffix: str) -> Path:
    name = os.fsencode(target.name)
    fits = len(name) < _LONGEST_NAME - 16
    return target.with_name(f".{target.name if fits else hashlib.sha256(name).hexdigest()}.{suffix}")


@contextmanager
def _sole_writer(target: Path) -> Iterator[None]:
    target.parent.mkdir(parents=True, exist_ok=True)
    path = _hidden(target, "geogen.lock")
    with suppress(FileNotFoundError):
        if path.lstat().st_size:  # a lock is empty
            raise OutputError(f"{path} is in the way, and is not geogen's. Move it, or choose another --out.")
    try:
        held = FileLock(path).acquire(blocking=False)
    except Timeout:
        raise OutputError(
            f"Another run is writing {target}. Let it finish, or choose another --out."
        ) from None
    with held:
        try:
            yield
        finally:
            with suppress(OSError):  # Windows refuses, and there the release removes it
                path.unlink()


def publish(draft: Path, out: Path) -> None:
    """Move a finished file or folder from its workspace into place, with the sidecars that lie beside it."""
    publish_all({out: draft})


def publish_all(drafts: Mapping[Path, Path], outdated: Iterable[Path] = ()) -> None:
    """Publish each output's draft and remove the `outdated` files: all of that, or on an error none of it.

    The first output comes last, so that whoever sees it finds the others too.
    """
    first = next(iter(drafts.values()))
    moves: list[tuple[Path | None, Path, Path]] = [
        (None, place, first.parent)
        for path in outdated
        for place in (*sidecars(path), path)
        if place.exists()
    ]
    for out, draft in reversed(list(drafts.items())):
        moves += [(new, place, draft.parent) for place, new in _places(draft, out).items()]
    with ExitStack() as undo:
        for new, place, scratch in moves:
            if new == first and first.is_file():
                first.replace(place)  # in one step, so that a reader always finds a whole file
                break
            if os.path.lexists(place):
                undo.callback(shutil.move, _move(place, scratch / f"replaced-{os.urandom(8).hex()}"), place)
            if new:
                undo.callback(shutil.move, _move(new, place), new)
        undo.pop_all()


def _places(draft: Path, out: Path) -> dict[Path, Path | None]:
    """What each path must hold once `out` is published. An old sidecar describes the old pixels."""
    target = out.resolve()
    if draft.is_dir():
        for name in DESKTOP_FILES:
            if (target / name).is_file():
                shutil.copy2(target / name, draft)
        return {target: draft}
    named = out.parent.resolve() / out.name
    stale = {place: None for place in (*sidecars(named), *sidecars(target)) if place.is_file()}
    made = {place: new for place, new in zip(sidecars(named), sidecars(draft), strict=True) if new.is_file()}
    return {**stale, **made, target: draft}


def _move(source: Path, target: Path) -> Path:
    try:
        return source.replace(target)
    except OSError as error:
        if error.errno != errno.EXDEV:  # the sidecars of a link lie on the link's disk
            raise
        return Path(shutil.move(source, target))


@contextmanager
def new_file(out: str | Path, *, overwrite: bool, inputs: Iterable[object] = ()) -> Iterator[Path]:
    """A path to write, which becomes `out` when the block ends without an error."""
    path = check_output(out, overwrite=overwrite, inputs=inputs)
    with workspace(path) as scratch:
        yield scratch / path.name
        publish(scratch / path.name, check_output(path, overwrite=overwrite))


@contextmanager
def new_folder(
    out: str | Path,
    *,
    marker: str,
    overwrite: bool,
    inputs: Iterable[object] = (),
    fingerprint: str | None = None,
) -> Iterator[Path]:
    """A folder to fill, which becomes `out` when the block ends without an error.

    With a `fingerprint`, it still holds what an unfinished run with the same fingerprint put there.
    """
    path = check_output(out, overwrite=overwrite, inputs=inputs, marker=marker)
    with workspace(path, fingerprint) as scratch:
        draft = scratch / "draft"
        draft.mkdir(exist_ok=True)
        try:
            yield draft
            publish(draft, check_output(path, overwrite=overwrite, marker=marker))
        finally:
            with suppress(OSError):  # an empty draft is nothing to resume
                draft.rmdir()


def file_stamp(path: str | Path) -> str:
    """A part of a fingerprint that changes when the file or folder does, but not with its permissions."""
    path, digest = Path(path).resolve(), hashlib.sha256()
    for file in sorted(filter(Path.is_file, path.rglob("*"))) if path.is_dir() else [path]:
        status = file.stat()
        digest.update(os.fsencode(f"{file}:{status.st_size}:{status.st_mtime_ns}"))
        if file is path:  # copying tools and archives restore a file's time
            digest.update(_sample(file))
    return digest.hexdigest()


def _sample(path: Path) -> bytes:
    """All of a small file, the two ends of a large one, and nothing of one that cannot be read."""
    if path.is_file():
        with suppress(OSError), path.open("rb") as file:
            head = file.read(_SAMPLED_BYTES)
            file.seek(max(len(head), path.stat().st_size - _SAMPLED_BYTES))
            return head + file.read()
    return b""
