"""Headless Chromium with no network, driven over the WebDriver protocol."""

import re
import shutil
import subprocess

import pytest
import requests


@pytest.fixture(scope="session")
def browser():
    if not shutil.which("chromedriver"):
        pytest.skip("chromedriver is not installed")
    with subprocess.Popen(["chromedriver", "--port=0"], stdout=subprocess.PIPE, text=True) as driver:
        port = next(filter(None, (re.search(r"successfully on port (\d+)", line) for line in driver.stdout)))[
            1
        ]
        address = f"http://127.0.0.1:{port}/session"

        def call(path, body=None):
            reply = requests.request("GET" if body is None else "POST", address + path, json=body, timeout=60)
            assert reply.ok, reply.text
            return reply.json()["value"]

        flags = [
            "--headless",
            "--no-sandbox",
            "--disable-dev-shm-usage",
            "--disable-background-networking",
            "--disable-component-update",
            "--window-size=1200,1400",
        ]
        wanted = {"goog:chromeOptions": {"args": [*flags, "--host-resolver-rules=MAP * ~NOTFOUND"]}}
        try:
            address += "/" + call("", {"capabilities": {"alwaysMatch": wanted}})["sessionId"]
            yield call
            requests.delete(address, timeout=60)
        finally:
            driver.terminate()
