"""The report in headless Chromium, driven over the WebDriver protocol."""

import base64
import io

import numpy as np
import pytest
from PIL import Image

from geogen.evaluation.report import pick_chips, render_report
from geogen.evaluation.results import ChipResult, SetResult, jpeg

TYPED = "</title><b id=\"typed\">Ann's & Bo's</b> {{ 6 * 7 }}"
COLOURS = {"Model": (1, 0, 0), "Map": (0, 1, 0), "Real": (0, 0, 1)}


def chips(count):
    pictures = {
        caption: jpeg(np.full((32, 64, 3), colour, np.float32)) for caption, colour in COLOURS.items()
    }
    return [ChipResult(f"{TYPED}{index}", index / 100, 0, pictures) for index in range(count)]


@pytest.fixture
def page(browser, tmp_path):
    facts = {
        "dataset": TYPED,
        "source": TYPED,
        "res": 1,
        "chips": 3,
        "tiles": 0,
        "settings": {"prompt": TYPED},
    }
    scores = {"model": {"kernel_distance": 12.34, "ssim": None}, "flat_colours": {"kernel_distance": 220}}
    metrics = {
        "geogen": "0",
        "task": "synth",
        "model": {"name": TYPED, "preset": "compact", "sha256": "0"},
        "scores": scores,
        "sets": [facts],
        "judges": {},
        "notes": [TYPED],
        "credits": [TYPED],
    }
    path = tmp_path / "report.html"
    path.write_text(render_report(metrics, [SetResult(facts, scores, chips(3))]), encoding="utf-8")
    browser("/url", {"url": path.as_uri()})
    return lambda script: browser("/execute/sync", {"script": f"return {script}", "args": []})


def test_the_page_is_whole_and_shows_users_text_as_text(browser, page):
    assert page("document.querySelector('tbody').innerText").split("\n")[0] == "Model\t12.3\t–"
    assert page("[...document.images].map(image => image.naturalWidth)") == [64] * 9
    assert page("document.querySelector('li').textContent") == TYPED
    assert page("document.getElementById('typed')") is None
    assert page("performance.getEntriesByType('resource').length") == 0
    assert browser("/se/log", {"type": "browser"}) == []


def test_dragging_swipes_and_the_menus_choose_the_pictures(browser, page):
    swipe = page("document.querySelector('.swipe')")

    def shown():
        """The picture at a third and at two thirds of the width."""
        shot = base64.b64decode(browser(f"/element/{next(iter(swipe.values()))}/screenshot"))
        image = np.asarray(Image.open(io.BytesIO(shot)))
        return [list(COLOURS)[image[20, image.shape[1] * third // 3, :3].argmax()] for third in (1, 2)]

    assert shown() == ["Model", "Real"]
    moves = [{"type": "pointerMove", "origin": swipe, "x": x, "y": 50} for x in (0, 200)]
    drag = [moves[0], {"type": "pointerDown", "button": 0}, moves[1], {"type": "pointerUp", "button": 0}]
    browser("/actions", {"actions": [{"type": "pointer", "id": "mouse", "actions": drag}]})
    assert shown() == ["Model", "Model"]
    option = page("document.querySelector('option:nth-child(2)')")
    browser(f"/element/{next(iter(option.values()))}/click", {})
    assert shown() == ["Map", "Map"]


def test_the_worst_chips_and_an_even_sample_of_the_rest_are_shown():
    picked = {title: [chip.distance for chip in some] for title, some in pick_chips(chips(20)).items()}
    assert picked == {"Typical chips": [0.13, 0.09, 0.05, 0.01], "Worst chips": [0.19, 0.18, 0.17, 0.16]}
