"""The real uv, served from loopback, installs two tiny wheels in place of geogen and torch."""

import hashlib
import platform
import shutil
import sys
import threading
import zipfile
from http.server import BaseHTTPRequestHandler, HTTPServer
from importlib.metadata import version
from pathlib import Path

import pytest
import uv

import geogen
from tests.support.qgis_host import ROOT, recorded, write_command, write_recorder

COMMAND = """
import json, sys, torch
from importlib.metadata import version
def main():
    if sys.argv[1] == "--version":
        return print("geogen", version("geogen"))
    json.dump({"prefix": sys.prefix, "version": version("geogen")}, sys.stderr)
    print("{}")
"""


def write_wheel(folder, name, version, source="", scripts=""):
    path, info = folder / f"{name}-{version}-py3-none-any.whl", f"{name}-{version}.dist-info"
    with zipfile.ZipFile(path, "w") as wheel:
        wheel.writestr(f"{name}.py", source)
        needs = "Requires-Dist: torch\n" if name == "geogen" else ""
        wheel.writestr(
            f"{info}/METADATA", f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n{needs}"
        )
        wheel.writestr(f"{info}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
        wheel.writestr(f"{info}/entry_points.txt", f"[console_scripts]\n{scripts}\n")
        wheel.writestr(f"{info}/RECORD", "")
    return path


@pytest.fixture
def home(qgis):
    path = Path(qgis.private_environment()).parent
    yield path
    shutil.rmtree(path, ignore_errors=True)


@pytest.fixture
def carried(plugin_copy):
    wheel = write_wheel(plugin_copy, "geogen", geogen.__version__, COMMAND, "geogen = geogen:main")
    yield wheel
    wheel.unlink(missing_ok=True)


@pytest.fixture
def install(qgis, home, carried, tmp_path):
    """Serves `program` as uv. The checksum is made to fit, unless `pinned`."""
    download = tmp_path / "uv.whl"

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200 if self.path.startswith("/packages/") else 503)
            self.end_headers()
            self.wfile.write(download.read_bytes())

    (tmp_path / "torch.txt").write_text(f"torch @ {write_wheel(tmp_path, 'torch', '9+cpu').as_uri()}")
    offline = {"UV_OFFLINE": "1", "UV_NO_CONFIG": "1", "UV_OVERRIDE": tmp_path / "torch.txt"}
    offline |= {"PATH": f"{sys.base_prefix}/bin:/usr/bin:/bin", "GEOGEN_EXECUTABLE": ""}

    def run(program=None, pinned=False, folder="packages", **keywords):
        with zipfile.ZipFile(download, "w") as wheel:
            wheel.write(program or uv.find_uv_bin(), f"uv-{version('uv')}.data/scripts/uv")
        sha256 = None if pinned else hashlib.sha256(download.read_bytes()).hexdigest()
        address = f"http://127.0.0.1:{server.server_port}/{folder}"
        return qgis.install(address, platform.python_version(), sha256, variables=offline, **keywords)

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield run
        server.shutdown()


@pytest.fixture
def recording_uv(tmp_path):
    return write_command(tmp_path / "uv", f"print(*sys.argv, file=open({str(tmp_path / 'calls')!r}, 'a'))")


def test_the_installed_command_is_found_and_survives_a_failed_or_cancelled_reinstall(
    qgis, install, home, carried, folder
):
    def prefix_in_use():
        return recorded(qgis.run("render", {"OUTPUT": folder / "map.tif"}, {"GEOGEN_EXECUTABLE": ""}))[
            "prefix"
        ]

    for _ in ("first", "again"):
        outcome = install()
        assert outcome["results"] == {"EXECUTABLE": str(home / "env/bin/geogen")}, outcome["error"]
    assert prefix_in_use() == str(home / "env")

    assert install(cancel_at=20)["error"] == "Cancelled."
    carried.write_bytes(b"cut short")
    assert install()["error"].startswith("Installing packages failed")
    assert prefix_in_use() == str(home / "env")
    assert list(home.iterdir()) == [home / "env"]


@pytest.mark.parametrize(("parameters", "backend"), [({}, "cpu"), ({"GPU": True}, "auto")])
def test_it_asks_for_the_carried_wheel_and_the_right_torch(
    install, recording_uv, carried, tmp_path, parameters, backend
):
    install(recording_uv, parameters=parameters)
    request = (tmp_path / "calls").read_text().splitlines()[-1]
    assert f" --torch-backend={backend} " in request
    assert request.endswith(f" --only-binary=:all: geogen[all] @ {carried.as_uri()}")


def test_it_installs_the_projects_python():
    python = (ROOT / ".python-version").read_text().strip()
    assert f'PYTHON = "{python}"' in (ROOT / "qgis_plugin/installer.py").read_text()


def write_old_environment(home, torch):
    """As the plugin of 0.1.0 left it."""
    write_recorder(home / "env/bin/geogen", version="'0.1.0'")
    (home / f"env/lib/python3.11/site-packages/torch-2.13.0{torch}.dist-info").mkdir(parents=True)
    (home / "python/cpython-3.11.9-linux-x86_64-gnu").mkdir(parents=True)


def test_the_first_run_after_an_update_replaces_the_old_environment(install, home, folder):
    write_old_environment(home, "+cpu")
    render = {"name": "render", "parameters": {"OUTPUT": folder / "map.tif"}}
    offline = install(folder="down", **render)
    assert "geogen was not updated" in offline["warnings"][0]
    assert recorded(offline)["argv"][1] == "render"

    outcome = install(**render)
    assert (recorded(outcome)["version"], outcome["warnings"]) == (geogen.__version__, [])
    assert not [*home.glob("python/cpython-3.11*"), *home.glob("env/lib/python3.11")]


@pytest.mark.parametrize(("torch", "backend"), [("+cpu", "cpu"), ("", "cpu"), ("+cu130", "auto")])
def test_an_update_keeps_the_choice_of_graphics_card(install, recording_uv, home, tmp_path, torch, backend):
    write_old_environment(home, torch)
    install(recording_uv, name="models")
    assert f" --torch-backend={backend} " in (tmp_path / "calls").read_text()


@pytest.mark.parametrize(
    ("kernel", "release", "cause"),
    [
        ("root:xnu-10002/RELEASE_X86_64", "23.1.0", "Intel processor"),
        ("root:xnu-8796/RELEASE_ARM64_T8103", "22.6.0", "macOS is too old"),
        ("root:xnu-10002/RELEASE_ARM64_T8103", "23.1.0", "Service Unavailable"),
    ],
)
def test_a_mac_with_no_torch_is_told_so_before_any_download(install, recording_uv, kernel, release, cause):
    assert cause in install(recording_uv, folder="down", mac=[kernel, release])["error"]


def test_a_download_with_another_checksum_is_never_run(install, recording_uv, home, tmp_path):
    assert "does not match its checksum" in install(recording_uv, pinned=True)["error"]
    assert not (tmp_path / "calls").exists()
    assert not list(home.iterdir())


def test_a_failed_download_gives_the_servers_reason(install, recording_uv):
    assert "Service Unavailable" in install(recording_uv, folder="down")["error"]


def test_a_plugin_without_its_wheel_installs_nothing_by_name(install, recording_uv, carried, home):
    carried.unlink()
    assert "carries no geogen" in install(recording_uv)["error"]
    assert not home.exists()
