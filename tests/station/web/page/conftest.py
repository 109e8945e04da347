"""The page in one headless Chromium, at a phone's size."""

import shutil
import socket
import threading

import pytest
import uvicorn
from playwright.sync_api import expect, sync_playwright

PATIENCE_MS = 90_000

expect.set_options(timeout=PATIENCE_MS)


@pytest.fixture(scope="package")
def browser():
    program = shutil.which("chromium")
    assert program, "chromium is missing; `make test` installs it"
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=["--no-proxy-server"])


@pytest.fixture
def page(browser):
    """A script error, anything that the page's policy blocks, or a request to elsewhere fails the test."""
    phone = {"viewport": {"width": 360, "height": 740}, "has_touch": True, "reduced_motion": "reduce"}
    page, faults = browser.new_page(**phone, timezone_id="UTC"), []
    own = ("http://127.0.0.1:", "blob:", "data:")
    page.set_default_timeout(PATIENCE_MS)
    page.on("pageerror", lambda error: faults.append(error))
    page.on("console", lambda message: "Content Security" in message.text and faults.append(message.text))
    page.on("request", lambda request: request.url.startswith(own) or faults.append(request.url))
    yield page
    page.close()
    assert faults == []


@pytest.fixture
def serve():
    """Puts a room's page on a loopback port, and returns its address."""
    servers = []

    def start(room):
        listener = socket.create_server(("127.0.0.1", 0))
        server = uvicorn.Server(uvicorn.Config(room.http.app, ws="none", lifespan="off", log_config=None))
        servers.append((server, threading.Thread(target=server.run, args=([listener],))))
        servers[-1][1].start()
        return f"http://127.0.0.1:{listener.getsockname()[1]}"

    yield start
    for server, thread in servers:
        server.should_exit = server.force_exit = True
        thread.join()
