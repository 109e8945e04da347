"""The page in headless Chromium."""

import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from edge.station.clock import now_ms
from edge.station.simulated import SimulatedNode
from tests.broker import wait_for
from tests.station.harness import Radio, km_north

PATIENCE_MS = 90_000
MARKUP = "<img src=x onerror=alert(1)>\"'&amp;<b>"

expect.set_options(timeout=PATIENCE_MS)


@pytest.fixture(scope="module")
def browser():
    program = shutil.which("chromium")
    assert program, "chromium is missing; `make test` installs it"
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=["--no-proxy-server"])


@pytest.fixture
def page(browser):
    """At a phone's width. A script error, or anything that the page's own policy blocks, fails the test."""
    page, faults = browser.new_page(viewport={"width": 360, "height": 740}), []
    page.set_default_timeout(PATIENCE_MS)
    page.on("pageerror", lambda error: faults.append(error))
    page.on("console", lambda message: "Content Security" in message.text and faults.append(message.text))
    yield page
    page.close()
    assert faults == []


def fits_the_phone(page):
    return page.evaluate("() => document.documentElement.scrollWidth <= innerWidth")


def test_a_ranger_hears_a_real_nodes_alert_marks_it_false_and_raises_its_threshold(
    page, broker, inbox, make_station, start_real_node
):
    station = make_station(broker).start()
    page.goto(station.url)
    expect(page.get_by_text("No node has reported yet")).to_be_visible()
    start_real_node(allow={"clips": True, "settings": True})

    page.locator("#unchecked .row", has_text="Gunshot").click()
    page.get_by_role("button", name="Get the sound").click()
    picture, audio = page.locator(".spectrogram img"), page.locator("audio[src]")
    expect(picture).to_have_js_property("naturalWidth", 720)
    expect(audio).to_have_js_property("readyState", 4)
    picture.click(position={"x": 1, "y": 70})
    wait_for(lambda: audio.evaluate("audio => !audio.paused && audio.currentTime > 0.3"), what="playback")

    page.get_by_role("button", name="False alarm").click()
    threshold = page.get_by_label("Gunshot threshold")
    expect(threshold).to_have_value("50")
    threshold.fill("99.99")
    page.get_by_role("button", name="Send").click()
    expect(page.get_by_text("Confirmed by ridge: Gunshot 99.99%")).to_be_visible()
    inbox.wait("/status", lambda status: status.get("thresholds", {}).get("gunshot") == 0.9999)
    assert [event["verdict"] for event in station.get("overview")["checked"]] == ["false"]
    assert fits_the_phone(page)


def test_markup_from_a_node_stays_text_in_every_view(page, broker, make_station):
    facts = {"problems": [MARKUP], "versions": {MARKUP: MARKUP}, "thresholds": {MARKUP: 0.5}}
    node = SimulatedNode(MARKUP, microphone={"state": MARKUP, "faults": [MARKUP]}, **facts, **km_north(0))
    station = make_station(broker).start()
    with Radio(broker) as radio:
        radio.send(
            node.alert(MARKUP, now_ms(), kind="gunshot"),
            node.alert(f"{MARKUP} bird", now_ms(), common_name=MARKUP + "w" * 150),
            node.status(now_ms()),
        )
    wait_for(station.conditions)
    page.goto(station.url)
    for link, shows in [
        (None, "#unchecked .row"),
        ("#other .row", "#event"),
        ("#event .facts a", "#node .problem"),
        ("nav >> text=Nodes", "#nodes .row"),
        ("nav >> text=Species", "#species .who"),
        ("#species a.line", ".rows"),
    ]:
        if link:
            page.click(link)
        expect(page.locator(shows)).to_contain_text(MARKUP)
        assert page.locator("main img, main b").count() == 0
        assert fits_the_phone(page)


def test_a_ranger_signs_in_finds_a_node_downloads_and_is_told_when_the_station_is_gone(page, make_station):
    station = make_station(None, password="under the oaks").start("--demo")
    page.goto(f"{station.url}/#/nodes")
    page.get_by_label("password").fill("wrong")
    page.keyboard.press("Enter")
    expect(page.get_by_text("That is not the password.")).to_be_visible()
    page.get_by_label("password").fill("under the oaks")
    page.keyboard.press("Enter")

    expect(page.get_by_text("Simulated fleet")).to_be_visible()
    expect(page.locator("#nodes .row").first).to_contain_text("north-gateDeaf")
    deaf, overdue = (page.locator(f'.pin [data-tone="{tone}"]').bounding_box() for tone in ("bad", "silent"))
    assert deaf["y"] < overdue["y"] and deaf["x"] < overdue["x"], "north-gate is north-west of south-road"
    page.click('.pin [data-tone="low"]')
    expect(page.locator("#node")).to_contain_text("31%")

    page.click("nav >> text=Records")
    with page.expect_download() as download:
        page.get_by_text("Download CSV").click()
    assert "Great Tit" in download.value.path().read_text("utf-8-sig")

    station.kill()
    expect(page.get_by_role("alert")).to_contain_text("The station does not answer. What you see is from")
