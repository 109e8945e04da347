import json
import re

from playwright.sync_api import expect

from edge.station.clock import HOUR_MS, MINUTE_MS
from edge.station.simulated import SimulatedNode
from tests.station.harness import km_north
from tests.station.web.page.ranger import box, button, fits_the_phone, refresh
from tests.station.web.tile_files import lake, mbtiles, pmtiles, png

MARKUP = "<img src=x onerror=alert(1)>\"'&amp;<b>?"
PASSWORD = "under the oaks"


def test_markup_from_a_node_stays_text_in_every_view_and_a_malformed_address_says_so(page, room, serve):
    facts = {"problems": [MARKUP], "versions": {MARKUP: MARKUP}, "thresholds": {MARKUP: 0.5}}
    facts["updates"] = [{"kind": "sounds", "state": "failed", "error": MARKUP}]
    node = SimulatedNode(MARKUP, microphone={"state": MARKUP, "faults": [MARKUP]}, **facts, **km_north(0))
    room.take(
        node.alert(MARKUP, room.now, kind="gunshot"),
        node.alert(f"{MARKUP} bird", room.now, common_name=MARKUP + "w" * 150),
        node.status(room.now),
    )
    page.goto(url := serve(room))
    for link, shows in [
        (None, "#unchecked .row"),
        ("#other .row", "#event"),
        ("#event .facts a", "#node .problem:has-text('Threat model update: failed')"),
        ("nav >> text=Map", ".pin"),
        ("nav >> text=Nodes", "#nodes .row"),
        ("nav >> text=Species", "#species .who"),
        ("#species a.line", ".rows"),
    ]:
        if link:
            page.tap(link)
        expect(page.locator(shows)).to_contain_text(MARKUP)
        assert page.locator("main img[src=x], main [onerror]").count() == 0
        assert fits_the_phone(page)
    expect(page.locator(".counts tbody tr").first).to_have_text(re.compile("1$"))

    for address, message in [
        ("nodes/%E0%A4%A", "There is no such page"),
        ("nodes/nobody", "There is no such node"),
        ("constructor", "There is no such page"),
        ("incidents/12x", "There is no such incident"),
        ("incidents?from=yesterday", "This address has a mistake"),
    ]:
        page.goto(f"{url}/#/{address}")
        expect(page.get_by_text(message)).to_be_visible()


def test_in_the_demo_a_ranger_signs_in_finds_a_located_shot_and_signs_out_with_the_station_gone(
    page, make_station
):
    station = make_station(None, password=PASSWORD).start("--demo")
    page.goto(f"{station.url}/#/nodes")
    page.get_by_label("password").fill("wrong")
    page.keyboard.press("Enter")
    expect(page.get_by_text("That is not the password.")).to_be_visible()
    page.get_by_label("password").fill(PASSWORD)
    page.keyboard.press("Enter")

    expect(page.get_by_text("Simulated fleet")).to_be_visible()
    reasons = ["Deaf.*No microphone.*Bring a spare", "Overdue", "Never connected", "Battery low", "hums"]
    expect(page.locator("#nodes .row:has(.visit)")).to_have_text([re.compile(each) for each in reasons])
    expect(page.locator(".badge.nodes")).to_have_text("5")
    page.tap("nav >> text=Map")
    north, south = (box(page.locator(f'.pin[href$="{name}"] .marker')) for name in ("gate", "road"))
    assert north["y"] < south["y"] and north["x"] < south["x"], "north-gate is north-west of south-road"
    page.tap('.pin[href$="marsh-01"] .marker')
    expect(page.locator("#node .chart")).to_contain_text(["Battery", "Background noise"])

    page.tap("nav >> text=Incidents")
    expect(page.locator("#possible .row")).to_contain_text("Possible")
    page.locator("#unchecked .row", has_text="located to").last.tap()
    expect(page.locator(".pin.shot")).to_be_visible()
    expect(page.locator(".error.point")).to_have_count(1)
    place = page.locator(".place", has_text="Fired here")
    expect(place.get_by_text("Open")).to_have_attribute(
        "href", re.compile(r"geo:52\.73[12]\d+,23\.88[78]\d+;u=\d")
    )
    place.get_by_text("Copy").click()
    expect(page.locator("#toast")).to_contain_text("Copied 52.73")
    with page.expect_download() as download:
        place.get_by_text("GPX").press("Enter")
    assert '<wpt lat="52.73' in download.value.path().read_text()
    assert fits_the_phone(page)

    page.tap("nav >> text=Records")
    with page.expect_download() as download:
        page.get_by_text("Download CSV").tap()
    assert "Great Tit" in download.value.path().read_text("utf-8-sig")

    (cookie,) = page.context.cookies()
    page.route("**/api/*", lambda route: route.abort())
    refresh(page)
    expect(page.get_by_role("alert")).to_contain_text("The station does not answer. What you see is from")
    button(page, "Sign out").click()
    expect(page.get_by_label("password")).to_be_visible()
    page.unroute("**/api/*")
    page.reload()
    expect(page.get_by_label("password")).to_be_visible()
    assert (
        station.http.get("/api/alerts", headers={"Cookie": "{name}={value}".format(**cookie)}).status_code
        == 401
    )


def test_the_map_draws_the_users_tiles_and_boundary_and_one_mistyped_node_does_not_shrink_it(
    page, make_room, serve, tmp_path
):
    boundary = tmp_path / "reserve.geojson"
    boundary.write_text(json.dumps({"type": "LineString", "coordinates": [[22.99, 52], [23.01, 52.01]]}))
    tile = (10, 577, 338)  # holds 52 N, 23 E
    room = make_room(map_file=mbtiles(tmp_path / "raster", {tile: png("green")}), boundary_file=boundary)
    nodes = [
        SimulatedNode("a", latitude=23, longitude=52),
        *(SimulatedNode(f"b{km}", **km_north(km)) for km in (0, 1)),
    ]
    room.take(*(node.status(room.now) for node in nodes))
    page.goto(f"{serve(room)}/#/map")
    expect(page.locator(".leaflet-tile-loaded")).to_have_js_property("naturalWidth", 256)
    expect(page.locator(".boundary")).to_be_visible()
    expect(page.locator("figcaption")).to_contain_text("© SurveyorsFar from the others, perhaps mistyped: a")
    south, north = (box(page.locator(f'.pin[href$="{name}"] .marker'))["y"] for name in ("b0", "b1"))
    scale = page.locator(".leaflet-control-scale-line")
    metres_a_pixel = int(scale.text_content().removesuffix(" m")) / box(scale)["width"]
    assert south - north > 200 and abs((south - north) * metres_a_pixel - 1000) < 30

    vector = make_room(map_file=pmtiles(tmp_path / "vector", {tile: lake()}, vector=True))
    page.goto(f"{serve(vector)}/#/map")
    colour = "tile => [...tile.getContext('2d').getImageData(99, 99, 1, 1).data].join()"
    assert page.locator("canvas.leaflet-tile-loaded").first.evaluate(colour) == "169,205,234,255", "water"


def test_a_trial_shows_on_every_view_and_lowering_a_threshold_says_what_it_lets_through(page, room, serve):
    node = SimulatedNode("a")
    room.take(node.status(room.now))
    page.goto(f"{serve(room)}/#/nodes/a")
    card = page.locator("#node")
    card.get_by_text("start a silent trial").click()
    card.get_by_label("What").select_option("Silent trial")
    card.get_by_role("button", name="Start").click()
    expect(page.locator("#silences")).to_contain_text("Silent trial: no phone rings for a until")
    room.now += HOUR_MS
    room.take(
        node.alert("gunshot", room.now, confidence=0.9),
        node.alert("gunshot", room.now, confidence=0.6, possible=True),
    )
    card.get_by_text("Notices a day at each threshold").click()
    expect(card.locator("tbody tr").first).to_have_text("0.602.00")

    warnings = []
    page.on("dialog", lambda dialog: (warnings.append(dialog.message), dialog.accept()))
    card.get_by_label("Gunshot threshold").fill("0.5")
    card.get_by_label("Gunshot threshold").press("Enter")
    button(page, "Withdraw").click()
    expect(card).to_contain_text("Nothing is waiting to change")
    assert "at least 1 more notice: 2.0 a day in place of 1.0" in warnings[0]
    assert fits_the_phone(page)

    page.tap("nav >> text=Incidents")
    expect(page.locator("#unchecked .row")).to_contain_text("Trial")
    button(page, "End").tap()
    expect(page.locator("#silences")).to_be_empty()

    page.tap("nav >> text=Nodes")
    page.get_by_text("Mute all").click()
    button(page, "Start").click()
    expect(page.locator("#silences")).to_contain_text("Muted: no phone rings for Chainsaw at any node")
    for _ in range(6):
        room.post("rule", type="trial", node="a", hours=1)
    refresh(page)
    expect(page.locator("#silences summary")).to_have_text("7 trials or mutes are on")
    assert box(page.locator("#silences"))["height"] < 60


def test_the_page_says_what_was_promoted_or_folded_and_what_could_not_be_forwarded(
    page, make_room, make_endpoint, serve
):
    room = make_room(forward={"webhook": make_endpoint(lambda _post: 401).url})
    neighbours = [SimulatedNode(f"n{km}", **km_north(km)) for km in (0, 1)]
    noisy = SimulatedNode("noisy")
    for _ in range(30):
        room.take(noisy.alert("chainsaw", room.now), noisy.end(room.now))
    room.take(*(node.status(room.now) for node in neighbours))
    room.take(*(node.alert("gunshot", room.now, confidence=0.6, possible=True) for node in neighbours))
    room.deliver()
    room.station.problem = "the broker refused the login"
    room.station.warn("disk", "the station's disk is full")
    page.goto(serve(room))
    expect(page.get_by_role("alert").locator("p")).to_have_text(
        [
            "No alerts are coming in. The broker refused the login.",
            "The station's disk is full.",
            re.compile("not yet sent to webhook.*401"),
        ]
    )
    expect(page.locator("#unchecked .row", has_text="noisy").first).to_contain_text("Folded")
    expect(page.locator("#possible .row").first).to_contain_text("Possible")
    expect(page.locator("#new-threats")).to_be_empty()
    room.wait(MINUTE_MS)
    refresh(page)
    page.get_by_role("link", name="New: Gunshot").tap()
    expect(page.locator("#event")).to_contain_text(
        "Promoted. No node was sure of it, but neighbours heard it"
    )
    expect(page.locator(".error.area")).to_be_visible()
    expect(page.locator(".pin.shot")).to_have_count(0)
