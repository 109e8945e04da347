import re

from playwright.sync_api import expect

from edge.station.clock import DAY_MS, HOUR_MS, MINUTE_MS, from_ms
from edge.station.simulated import SimulatedNode
from tests.broker import wait_for
from tests.station.web.page.ranger import box, button, fits_the_phone, refresh


def backlog(room, node, count):
    """Ended shots, two hours apart. Returns their events' ids, the latest first."""
    times = [room.now - 2 * HOUR_MS * (number + 1) for number in range(count)]
    room.take(*(each for time in times for each in (node.alert("gunshot", time), node.end(time))))
    return [event["id"] for event in room.threats()]


def verdict_of(room, event):
    return room.get("event", id=event)["event"]["verdict"]


def at(event):
    return re.compile(rf"#/incidents/{event}\b")


def test_a_ranger_hears_a_real_nodes_alert_marks_it_false_and_raises_its_threshold(
    page, broker, inbox, make_station, start_real_node
):
    station = make_station(broker).start()
    page.goto(station.url)
    expect(page.get_by_text("No node has reported yet")).to_be_visible()
    start_real_node(allow={"clips": True, "settings": True})

    page.locator("#unchecked .row", has_text="Gunshot").click()
    picture, audio = page.locator(".spectrogram img"), page.locator("audio[src]")
    expect(picture).to_have_js_property("naturalWidth", 720)
    expect(audio).to_have_js_property("readyState", 4)
    picture.click(position={"x": 1, "y": 70})
    wait_for(lambda: audio.evaluate("audio => !audio.paused && audio.currentTime > 0.3"), what="playback")

    button(page, "False alarm").click()
    threshold = page.get_by_label("Gunshot threshold")
    expect(threshold).to_have_value("0.5")
    threshold.fill("0.9999")
    threshold.press("Enter")
    expect(page.get_by_text("Confirmed by ridge: Gunshot 0.9999")).to_be_visible()
    inbox.wait("/status", lambda status: status.get("thresholds", {}).get("gunshot") == 0.9999)
    assert [event["verdict"] for event in station.get("overview")["checked"]] == ["false"]
    assert fits_the_phone(page)


def test_one_tap_judges_and_opens_the_next_with_its_clip_and_a_double_tap_does_no_more(page, room, serve):
    node = SimulatedNode("a")
    first, second, third = backlog(room, node, 3)
    page.goto(serve(room))
    with page.expect_response("**/api/prefetch"):
        page.locator("#unchecked .row").first.tap()
    room.answer_as(node)
    refresh(page)
    expect(page.locator("audio")).to_be_visible()

    # The second tap comes as soon as the next threat's buttons are under the finger.
    page.evaluate(
        """() => addEventListener("hashchange", () => new MutationObserver((_, observer) => {
            const button = document.querySelector(".verdict .false");
            if (button) observer.disconnect(), button.click();
        }).observe(document.body, { childList: true, subtree: true }), { once: true })"""
    )
    button(page, "False alarm").dblclick()
    expect(page).to_have_url(at(second))
    expect(page.locator("audio")).to_be_visible()
    button(page, "Real").tap(trial=True)
    assert [verdict_of(room, each) for each in (first, second, third)] == ["false", None, None]

    button(page, "Undo").tap()
    expect(page).to_have_url(at(first))
    assert verdict_of(room, first) is None
    page.go_back()
    expect(page.locator("#unchecked .row")).to_have_count(3)


def test_299_false_alarms_take_three_taps_spare_a_new_threat_and_can_be_undone(page, room, serve):
    node = SimulatedNode("a")
    backlog(room, node, 299)
    page.goto(serve(room))
    button(page, "Select many").tap()
    expect(button(page, "All 299")).to_be_visible()
    (late,) = room.take(SimulatedNode("b").alert("chainsaw", room.now - 40 * DAY_MS))
    button(page, "All 299").tap()
    button(page, "False alarm").tap()
    expect(page.locator("#toast")).to_contain_text("299 events marked false")
    assert [event["id"] for event in room.threats()] == [late.id]

    button(page, "Undo").tap()
    expect(page.locator("#listing h2")).to_contain_text("Threats to check: 300")
    # It is the oldest of them all, and still cannot be missed.
    page.get_by_role("link", name="New: Chainsaw at b").tap()
    expect(page.locator("#event h1")).to_have_text("Chainsaw")
    expect(page.locator("#new-threats")).to_be_empty()
    assert fits_the_phone(page)


def test_a_verdict_does_not_cover_a_shot_that_arrived_just_before_the_tap(page, room, serve):
    node = SimulatedNode("a")
    (event,) = room.take(node.alert("gunshot", room.now - MINUTE_MS))
    page.goto(f"{serve(room)}/#/incidents/{event.id}")

    def arrive_first(route):
        room.take(node.update(room.now, confidence=0.99))
        route.continue_()

    page.route("**/api/verdicts", arrive_first, times=1)
    button(page, "False alarm").tap()
    expect(page.locator("#toast")).to_contain_text("Not saved. More was heard")
    assert verdict_of(room, event.id) is None

    button(page, "Show the latest").tap()
    expect(page.locator(".clips button").last).to_have_attribute("aria-pressed", "true")
    with page.expect_response("**/api/clip"):
        button(page, "Get the sound").tap()
    room.answer_as(node)
    page.route("**/api/clip.wav*", lambda route: route.abort())
    refresh(page)
    expect(page.get_by_text("The sound did not load")).to_be_visible()
    page.unroute("**/api/clip.wav*")
    refresh(page)
    expect(page.locator("audio")).to_have_js_property("readyState", 4)
    button(page, "Real").tap()
    expect(page.locator("#toast")).to_contain_text("marked real")


def test_rangers_see_who_did_what_and_must_see_anothers_verdict_before_changing_it(page, room, serve):
    (event,) = backlog(room, SimulatedNode("a"), 1)
    page.goto(f"{serve(room)}/#/incidents/{event}")
    page.get_by_label("Your name").fill("Patrol 1")
    button(page, "On my way").tap()
    expect(page.locator("#event")).to_contain_text("Patrol 1 on the way")

    room.post("verdict", id=event, verdict="real", ranger="Patrol 2")
    refresh(page)
    expect(page.locator(".verdict")).to_contain_text("Meanwhile: Patrol 2 marked it real")
    button(page, "OK").tap()
    button(page, "False alarm").tap()
    page.get_by_label("Note").fill("A fallen <b>branch</b>")
    page.get_by_label("Outcome").select_option("Nothing found")
    button(page, "Save").press("Enter")
    deeds = [
        "1 set off",
        "2 marked it real",
        "1 marked it false",
        "wrote: A fallen <b>branch</b>",
        "Nothing found",
    ]
    expect(page.locator(".log li")).to_contain_text(deeds)
    expect(page.locator("#event .tag")).to_have_text(["False alarm", "Disputed", "Nothing found"])
    assert fits_the_phone(page)


def test_a_ranger_filters_and_pages_and_back_keeps_the_place(page, room, serve):
    ids = backlog(room, SimulatedNode("a"), 80)
    room.take(SimulatedNode("b").alert("chainsaw", room.now - 30 * DAY_MS))
    page.goto(serve(room))
    page.get_by_role("link", name="See all 81").tap()
    page.get_by_role("link", name="Older").tap()
    expect(page.locator("#listing .row")).to_have_count(31)
    row = page.locator(f'#listing [data-key="{ids[75]}"]')
    row.evaluate("row => row.scrollIntoView({ block: 'center' })")
    place = box(row)
    row.tap()
    button(page, "False alarm").tap()
    expect(page).to_have_url(at(ids[76]))
    page.go_back()
    expect(page.locator("#listing .row")).to_have_count(30)
    assert box(page.locator(f'#listing [data-key="{ids[76]}"]'))["y"] == place["y"]

    button(page, "Filter").tap()
    page.get_by_label("Node").select_option("b")
    expect(page.locator("#listing .row")).to_have_text([re.compile("Chainsaw")])
    page.get_by_label("From").fill(from_ms(room.now - 29 * DAY_MS).date().isoformat())
    expect(page.get_by_text("Nothing matches")).to_be_visible()
    assert fits_the_phone(page)
