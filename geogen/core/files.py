"""Files and folders that appear only when whole, and never in place of an input or unasked."""

import errno
import hashlib
import os
import shutil
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from geogen.errors import InputError, OutputError

# GDAL lets these override a raster's own overviews, mask and georeferencing.
SIDECARS = (".aux.xml", ".ovr", ".msk")
_LONGEST_NAME = 255
_WORTH_KEEPING_SECONDS = 60
_OTHER_FORMATS = {".png", ".jpg", ".jpeg", ".webp", ".jp2", ".gpkg", ".mbtiles", ".nc", ".zarr", ".vrt"}
_REFUSALS = {
    **dict.fromkeys((errno.ENOSPC, errno.EDQUOT, errno.EFBIG), "Make room on that disk"),
    **dict.fromkeys((errno.EACCES, errno.EPERM, errno.EBUSY), "Close it in other programs or get permission"),
    **dict.fromkeys((errno.EROFS, errno.EIO), "Choose another disk"),
    **dict.fromkeys((errno.ENAMETOOLONG, errno.EINVAL, errno.ELOOP), "Choose another name"),
}


def check_output(
    out: str | Path, *, overwrite: bool, inputs: Iterable[str | Path] = (), marker: str | None = None
) -> Path:
    """The absolute path of an output that may be written. It changes nothing on disk.

    `marker` makes the output a folder: it names a file by which an earlier one is known. No other folder
    with anything in it is ever replaced.
    """
    if "://" in str(out):
        raise OutputError("--out must be a path on this machine. Write it here, then upload it.")
    if not marker and str(out).endswith(("/", os.sep)):
        raise OutputError(f"{out} is not a file. Add a file name to --out.")
    with writing(out):
        path = Path(out).expanduser().absolute()
        if path.exists():
            _check_replaceable(path, overwrite, inputs, marker)
        parent = next(folder for folder in path.resolve().parents if folder.exists())
        if not parent.is_dir() or not os.access(parent, os.W_OK):
            raise OutputError(f"Cannot write {out}: {parent} is not a writable folder. Choose another --out.")
    return path


def check_geotiff(out: str | Path, *, overwrite: bool, inputs: Iterable[str | Path] = ()) -> Path:
    """As `check_output`, and the name must not promise another format."""
    path = check_output(out, overwrite=overwrite, inputs=inputs)
    if path.suffix.lower() in _OTHER_FORMATS:
        raise OutputError(
            f"The result is a GeoTIFF, not a {path.suffix} file. Give --out a name ending in .tif."
        )
    return path


def _check_replaceable(path: Path, overwrite: bool, inputs: Iterable[str | Path], marker: str | None) -> None:
    for source in (Path(name).expanduser() for name in inputs):
        if source.exists() and any(map(path.samefile, (source, *source.resolve().parents))):
            relation = "is" if path.samefile(source) else "holds"
            raise OutputError(
                f"{path} {relation} an input, which is never overwritten. Choose another --out."
            )
    if not (path.is_dir() if marker else path.is_file()):
        raise OutputError(f"{path} is not a {'folder' if marker else 'file'}. Choose another --out.")
    if marker and not any(path.iterdir()):
        return
    if marker and not (path / marker).is_file():
        raise OutputError(f"{path} holds other files, and is never replaced. Choose a new or empty folder.")
    if not overwrite:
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
    return _hidden(out.resolve(), "geogen") / hashlib.sha256(fingerprint.encode()).hexdigest()[:16]


@contextmanager
def workspace(out: Path, fingerprint: str | None = None) -> Iterator[Path]:
    """A hidden folder beside `out` that belongs to this run alone, and goes when the run succeeds.

    With a `fingerprint`, what a failed run leaves there awaits the next run with the same fingerprint.
    """
    target = out.resolve()
    folder = workspace_of(out, fingerprint or os.urandom(16).hex())
    root = folder.parent
    with writing(out), _sole_writer(target):
        for stale in set(root.glob("*")) - {folder}:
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
                shutil.rmtree(root, ignore_errors=True)


def _hidden(target: Path, suffix: str) -> Path:
    name = os.fsencode(target.name)
    fits = len(name) < _LONGEST_NAME - 16
    return target.with_name(f".{target.name if fits else hashlib.sha256(name).hexdigest()}.{suffix}")


@contextmanager
def _sole_writer(target: Path) -> Iterator[None]:
    target.parent.mkdir(parents=True, exist_ok=True)
    path = _hidden(target, "lock")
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
    """Move a finished file or folder from its workspace into place."""
    target = out.resolve()
    if target.is_dir():
        target.rename(draft.with_name(f"{draft.name}.replaced"))
    draft.replace(target)
    for suffix in SIDECARS:
        for name in (out, target):
            if os.path.lexists(f"{name}{suffix}"):
                Path(f"{name}{suffix}").unlink()


@contextmanager
def new_file(out: str | Path, *, overwrite: bool, inputs: Iterable[str | Path] = ()) -> Iterator[Path]:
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
    inputs: Iterable[str | Path] = (),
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
    """A part of a fingerprint that changes when the file does."""
    status = Path(path).stat()
    return f"{Path(path).resolve()}:{status.st_size}:{status.st_mtime_ns}:{status.st_ctime_ns}"
