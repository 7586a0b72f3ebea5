"""Run an outside program: away from QGIS's own libraries, line by line, and stoppable at any moment."""

import os
import queue
import signal
import subprocess
import sys
import threading
from contextlib import suppress
from pathlib import Path
from typing import Any, Callable, Dict, List, Optional, Tuple

from qgis.core import QgsApplication, QgsProcessingException, QgsProcessingFeedback
from qgis.PyQt.QtCore import QCoreApplication

# These would point the program's Python, GDAL and PROJ at QGIS's copies.
FOREIGN = ("PYTHON", "__PYVENV", "QT_", "PROJ_", "GDAL_DATA", "GDAL_DRIVER_PATH", "GDAL_PAM_", "GEOTIFF_CSV")
SEARCH_PATHS = ("PATH", "LD_LIBRARY_PATH", "DYLD_LIBRARY_PATH", "DYLD_FRAMEWORK_PATH")
POLL_SECONDS = 0.05
TIDY_SECONDS = 1.0


def stop_if_cancelled(feedback: QgsProcessingFeedback) -> None:
    if feedback.isCanceled():
        raise QgsProcessingException("Cancelled.")  # QGIS shows any subclass as a traceback


def clean_environment() -> Dict[str, str]:
    environment = {name: value for name, value in os.environ.items() if not name.startswith(FOREIGN)}
    roots = {Path(root) for root in (QgsApplication.prefixPath(), os.environ.get("OSGEO4W_ROOT")) if root}
    roots -= {Path("/usr"), Path("/usr/local")}  # shared with the rest of the system
    for name in environment.keys() & SEARCH_PATHS:
        folders = [Path(folder) for folder in environment[name].split(os.pathsep) if folder]
        environment[name] = os.pathsep.join(
            str(folder) for folder in folders if roots.isdisjoint((folder, *folder.parents))
        )
    return {**environment, "PYTHONUTF8": "1", "PYTHONUNBUFFERED": "1", "NO_COLOR": "1"}


def run(
    arguments: List[str],
    feedback: QgsProcessingFeedback,
    on_remark: Callable[[str], None],
    variables: Optional[Dict[str, str]] = None,
) -> Tuple[int, str]:
    """The exit code and standard output. Each line of standard error goes to `on_remark` as it comes."""
    process = _start(arguments, {**clean_environment(), **(variables or {})})
    output: List[str] = []
    remarks: queue.SimpleQueue[str] = queue.SimpleQueue()
    readers = [_read(process.stdout, output.append), _read(process.stderr, remarks.put)]
    try:
        while any(reader.is_alive() for reader in readers) or not remarks.empty() or process.poll() is None:
            # The batch dialog and qgis_process run on the main thread, where a cancel arrives as an event.
            QCoreApplication.processEvents()
            stop_if_cancelled(feedback)
            with suppress(queue.Empty):
                on_remark(remarks.get(timeout=POLL_SECONDS))
    except BaseException:
        _stop_tree(process)
        raise
    return process.returncode, "\n".join(output)


def _start(arguments: List[str], environment: Dict[str, str]) -> "subprocess.Popen[str]":
    try:
        return subprocess.Popen(
            arguments,
            env=environment,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            encoding="utf-8",
            errors="replace",
            start_new_session=True,
            creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
        )
    except OSError as error:
        raise QgsProcessingException(
            f'Cannot start {arguments[0]}: {error.strerror}. Run "Install geogen" to get a working copy.'
        ) from None


def _read(stream: Any, take: Callable[[str], None]) -> threading.Thread:
    def pump() -> None:
        with stream:
            for line in filter(None, map(str.rstrip, stream)):
                take(line)

    reader = threading.Thread(target=pump, daemon=True)
    reader.start()
    return reader


def _stop_tree(process: "subprocess.Popen[str]") -> None:
    if sys.platform == "win32":
        taskkill = Path(os.environ["SYSTEMROOT"], "System32", "taskkill.exe")
        _start([str(taskkill), "/T", "/F", "/PID", str(process.pid)], clean_environment()).communicate()
    else:
        # A group that has already ended is "not found" on Linux and "not permitted" on macOS.
        with suppress(OSError, subprocess.TimeoutExpired):
            os.killpg(process.pid, signal.SIGTERM)
            process.wait(TIDY_SECONDS)
        with suppress(OSError):
            os.killpg(process.pid, signal.SIGKILL)
    process.wait()
