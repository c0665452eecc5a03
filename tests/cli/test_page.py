"""The page of `inspect --html`, in Chromium."""

import json
import re
import shutil
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import onnx
import pytest
from commands import BERT, save_model, tenon, tenon_json
from onnx.helper import make_node
from playwright.sync_api import Browser, Page, expect, sync_playwright

X = np.ones((4, 8), np.float32)


@pytest.fixture(scope="module")
def browser() -> Iterator[Browser]:
    chromium = shutil.which("chromium")
    if not chromium:
        pytest.skip("chromium is not installed")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def page(browser: Browser) -> Iterator[Page]:
    """It may neither fail nor load anything but itself."""
    page = browser.new_page(viewport={"width": 1400, "height": 900})
    problems: list[object] = []
    page.on("pageerror", lambda error: problems.append(error))
    page.on("console", lambda message: problems.append(message.text))
    page.on(
        "request", lambda request: None if request.url.endswith("/page.html") else problems.append(request)
    )
    yield page
    page.close()
    assert not problems


def show(page: Page, folder: Path, *words: str | Path) -> None:
    tenon("inspect", *words, "--html", folder / "page.html")
    page.goto((folder / "page.html").as_uri())


def test_a_real_model(page: Page, tmp_path: Path) -> None:
    words = (BERT / "model.onnx", "--opt-shapes", "input_ids:2x8,attention_mask:2x8", "--refittable")
    layers = tenon_json("inspect", *words)["layers"]
    attention = [layer for layer in layers if layer["kind"] == "attention"]
    show(page, tmp_path, *words)
    expect(page.locator("#count")).to_have_text(str(len(layers)))
    expect(page.locator("#memory-caption")).to_contain_text("the peak is")

    for layer in json.loads(page.locator("#report").text_content() or "")["layers"]:
        assert 0 < layer["floor_ms"] <= layer["ms"] * (1 + 1e-9)

    softmax = next(
        node.name for node in onnx.load(BERT / "model.onnx").graph.node if node.op_type == "Softmax"
    )
    page.get_by_label("Filter").fill(softmax)
    page.locator("#rows .row", has_text="attention").first.click()
    details = page.locator("#details")
    expect(details.locator("h3")).to_contain_text(attention[0]["name"])
    for text in (f"Softmax: {softmax}", "with a floor of", "FLOP", "Reads from"):
        expect(details).to_contain_text(text)
    details.get_by_role("button").last.click()
    expect(page.locator("#rows [aria-selected=true] .kind")).to_have_text("matmul")

    page.get_by_text("refitter", exact=True).click()
    expect(page.locator("details[open] pre")).to_contain_text("all_named_weights")


def test_5000_layers(page: Page, tmp_path: Path) -> None:
    names = ["x", *(f"t{index}" for index in range(4999)), "y"]
    nodes = [make_node("Softmax", [names[i]], [names[i + 1]], f"step{i}.", axis=i % 2) for i in range(5000)]
    show(page, tmp_path, save_model(tmp_path / "m.onnx", nodes, X), "--backend", "cpu")
    expect(page.locator("#count")).to_have_text("5000")
    assert page.locator("#rows .row").count() < 100
    page.locator("#scroller").evaluate("(list) => list.scrollTo(0, list.scrollHeight)")
    expect(page.locator("#rows .row").last).to_contain_text("step4999.")
    page.locator("#memory").click()
    expect(page.locator("#details h3")).to_have_text(re.compile(r"2[45]\d\d step"))
    page.get_by_label("Filter").fill("step4321.")
    expect(page.locator("#count")).to_have_text("1 of 5000")


def test_names_stay_text(page: Page, tmp_path: Path) -> None:
    name = "</script><!--<script><b id=bold>@js@ REPORT_JSON \u2028 &amp;"
    model = save_model(
        tmp_path / "m.onnx", [make_node("Neg", ["x"], [name], name), make_node("Exp", [name], ["y"])], X
    )
    named = onnx.load(model)
    named.graph.name = name
    onnx.save(named, model)
    show(page, tmp_path, model)
    assert page.locator("h1").text_content() == name
    assert f"Neg: {name}" in (page.locator("#details").text_content() or "")
    assert page.locator("#bold").count() == 0


def test_an_engine_that_cannot_run_says_so(page: Page, tmp_path: Path) -> None:
    model = save_model(tmp_path / "m.onnx", [make_node("Mul", ["x", "w"], ["y"])], X, {"w": X})
    show(page, tmp_path, model, "--strip-weights")
    expect(page.locator("#notice")).to_contain_text("stripped")
    expect(page.locator("#rows .row")).to_have_count(1)
