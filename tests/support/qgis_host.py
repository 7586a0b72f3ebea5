"""A real QGIS for the tests: the system's, or the one under the prefix that GEOGEN_TEST_QGIS names."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[2]
GEOGEN = shutil.which("geogen", path=Path(sys.executable).parent)
PREFIX = Path(os.environ.get("GEOGEN_TEST_QGIS", "/usr"))
# Debian 12's `qgis_process` is a wrapper that passes an option which the program refuses.
QGIS_PROCESS = next(filter(Path.exists, (PREFIX / "bin/qgis_process.bin", PREFIX / "bin/qgis_process")), None)


def qgis_environment(profile, **variables):
    return {
        **{name: value for name, value in os.environ.items() if not name.startswith(("PYTHON", "UV_"))},
        # QGIS would take the standard library of any other Python that came first.
        "PATH": f"{PREFIX}/bin:/usr/bin:/bin",
        "PYTHONPATH": f"{PREFIX}/share/qgis/python",
        "PYTHONDONTWRITEBYTECODE": "1",
        "QGIS_PREFIX_PATH": str(PREFIX),
        "QGIS_CUSTOM_CONFIG_PATH": str(profile),
        "QT_QPA_PLATFORM": "offscreen",
        "XDG_CACHE_HOME": str(profile),
        "LC_ALL": "C.UTF-8",
        "GEOGEN_EXECUTABLE": GEOGEN,
        **variables,
    }


class Qgis:
    """One QGIS Python for many tests. Its methods are the functions of `qgis_guest`, called over a pipe."""

    def __init__(self, plugin, profile):
        self.process = subprocess.Popen(
            [PREFIX / "bin/python3", Path(__file__).with_name("qgis_guest.py"), plugin],
            env=qgis_environment(profile),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )

    def __getattr__(self, function):
        def call(*arguments, **keywords):
            print(
                json.dumps([function, arguments, keywords], default=str), file=self.process.stdin, flush=True
            )
            reply = json.loads(self.process.stdout.readline())
            assert "crash" not in reply, reply["crash"]
            return reply["value"]

        return call


def write_command(path, body="", version="geogen.__version__"):
    """A program in the command's place, which answers --version and otherwise runs `body`."""
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(
        f"#!{sys.executable} -E\nimport json, os, sys, geogen\n"
        f"if sys.argv[1] == '--version':\n    print('geogen', {version})\n    sys.exit()\n{body}\n"
    )
    path.chmod(0o755)
    return path


def write_recorder(path, **keywords):
    """A command that only tells how it was called, in a remark."""
    body = "json.dump({'argv': sys.argv, 'environ': dict(os.environ)}, sys.stderr)\nprint('{}')"
    return write_command(path, body, **keywords)


def recorded(outcome):
    assert outcome["error"] is None, outcome["error"]
    return json.loads(outcome["log"][-1])
