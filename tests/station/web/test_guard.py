"""The headers are those that a browser would send. Nothing here leaves the test's own process."""

import pytest

from edge.config.station import StationSettings
from edge.station.simulated import SimulatedNode
from edge.station.web.access import GUESSES_A_MINUTE, page_password
from edge.system.errors import InputError

PASSWORD = "żubr under oaks"


@pytest.mark.parametrize(
    "settings",
    [
        {"listen": "0.0.0.0:8080"},
        {"listen": "[::]:8080"},
        {"listen": "192.0.2.1:80"},
        {"listen": "localhost.example:80"},
        {"url": "https://station.example"},
    ],
)
def test_any_address_but_loopback_needs_a_password(settings):
    with pytest.raises(InputError, match="needs a password"):
        page_password(StationSettings(**settings))
    assert page_password(StationSettings(**settings, password=PASSWORD)) == PASSWORD


@pytest.mark.parametrize("listen", ["127.0.0.1:8080", "[::1]:8080", "localhost:8080", "8080"])
def test_loopback_needs_none(listen):
    assert page_password(StationSettings(listen=listen)) is None


def test_a_password_file_is_read_as_an_editor_saves_it_and_an_empty_one_is_refused(tmp_path):
    settings = StationSettings(password_file=tmp_path / "password")
    with pytest.raises(InputError, match="password_file"):
        page_password(settings)
    settings.password_file.write_bytes(f"\ufeff{PASSWORD}\r\n".encode())
    assert page_password(settings) == PASSWORD
    for text, cause in [("\n", "empty"), ("short\n", "at least 8")]:
        settings.password_file.write_text(text)
        with pytest.raises(InputError, match=cause):
            page_password(settings)


@pytest.mark.parametrize(
    "headers",
    [
        {"Host": "rebound.example:8080"},
        {"Host": "127.0.0.1.example"},
        {"Origin": "https://other.example"},
        {"Origin": "http://127.0.0.1:9999"},
        {"Origin": "null"},
        {"Sec-Fetch-Site": "cross-site"},
        {"Sec-Fetch-Site": "same-site"},
        {"X-Forwarded-For": "192.0.2.1"},
    ],
)
def test_another_site_can_neither_read_nor_post(room, headers):
    (event,) = room.take(SimulatedNode("a").alert("gunshot", room.now))
    verdict = {"id": event.id, "verdict": "false"}
    assert room.http.get("/api/alerts", headers=headers).status_code == 403
    assert room.http.post("/api/verdict", json=verdict, headers=headers).status_code == 403
    assert len(room.threats()) == 1


def test_only_small_json_can_be_posted(room):
    form = room.http.post("/api/verdict", content='{"id": 1}', headers={"Content-Type": "text/plain"})
    assert form.status_code == 415
    assert room.http.post("/api/verdict", json={"id": "1" * 100_000}).status_code == 413
    assert room.http.get("/api/verdict", params={"id": 1, "verdict": "false"}).status_code == 405


def test_a_link_from_a_message_opens_the_page_which_cannot_be_framed_or_load_outside_scripts(room):
    page = room.http.get("/", headers={"Sec-Fetch-Site": "cross-site"})
    policy = page.headers["content-security-policy"]
    assert page.status_code == 200
    assert "frame-ancestors 'none'" in policy and "script-src 'self';" in policy and "unsafe" not in policy
    assert not any(name.startswith("access-control") for name in room.http.get("/api/alerts").headers)


def test_with_a_password_every_answer_under_api_needs_it(make_room):
    room = make_room(password=PASSWORD)
    routes = [route for route in room.http.app.routes if route.path.startswith("/api/")]
    statuses = {
        route.path: room.http.request(min(route.methods), route.path, json={}).status_code for route in routes
    }
    assert statuses.pop("/api/login") == 400
    assert len(statuses) > 10 and set(statuses.values()) == {401}


def test_a_program_gives_the_password_by_basic_auth(make_room):
    http = make_room(password=PASSWORD).http
    for user in ("", "a", "ab"):
        assert http.get("/api/alerts", auth=(user, PASSWORD)).json() == []
    assert http.get("/api/alerts", auth=("ranger", "wrong")).status_code == 401
    assert http.get("/api/alerts", headers={"Authorization": "Basic a"}).status_code == 401


def test_a_session_outlasts_a_restart_but_not_a_new_password_or_an_edit(make_room):
    room = make_room(password=PASSWORD)
    room.post("login", password=PASSWORD)
    ((name, value),) = room.http.cookies.items()

    def status(password, cookie):
        http = make_room(password=password).http
        return http.get("/api/alerts", headers={"Cookie": f"{name}={cookie}"}).status_code

    assert status(PASSWORD, value) == 200
    assert status(PASSWORD, f"9{value}") == status("another password", value) == 401
    room.post("logout")
    assert room.http.get("/api/alerts").status_code == status(PASSWORD, value) == 401


def test_signing_out_ends_that_session_for_every_copy_of_its_cookie_and_no_other(make_room):
    room, cookies = make_room(password=PASSWORD), []
    for _ in range(3):
        room.post("login", password=PASSWORD)
        cookies.append("=".join(*room.http.cookies.items()))
        offline = room.get("session")["signed_out_cookie"]
        room.http.cookies.clear()

    def statuses(http=room.http):
        return [http.get("/api/alerts", headers={"Cookie": cookie}).status_code for cookie in cookies]

    room.http.post("/api/logout", json={}, headers={"Cookie": cookies[0]})
    assert statuses() == [401, 200, 200]
    assert room.http.get("/api/alerts", headers={"Cookie": f"{cookies[1]}; {offline}=1"}).status_code == 401
    assert statuses() == statuses(make_room(password=PASSWORD).http) == [401, 401, 200]


@pytest.mark.parametrize("scheme", ["http", "https"])
def test_the_cookie_is_kept_from_scripts_and_other_sites_and_from_http_if_it_came_by_https(make_room, scheme):
    login = make_room(password=PASSWORD).http.post(
        f"{scheme}://127.0.0.1/api/login", json={"password": PASSWORD}
    )
    cookie = login.headers.get_list("set-cookie")[-1]
    assert "httponly; samesite=strict" in cookie and ("secure" in cookie) == (scheme == "https")


def test_guessing_is_slowed(make_room):
    http = make_room(password=PASSWORD).http
    # Enough to fill one minute's allowance, even if the minute turns meanwhile.
    tries = [http.post("/api/login", json={"password": "guess"}) for _ in range(2 * GUESSES_A_MINUTE + 1)]
    assert {each.status_code for each in tries} == {401, 429}


@pytest.mark.parametrize(
    ("host", "status"),
    [
        ("192.0.2.1:8080", 200),
        ("[2001:db8::1]:8080", 200),
        ("station.example", 200),
        ("rebound.example", 403),
    ],
)
def test_on_a_network_the_station_answers_to_addresses_and_its_own_name(make_room, host, status):
    http = make_room(password=PASSWORD, url="https://station.example/").http
    answer = http.get("/api/alerts", auth=("", PASSWORD), headers={"Host": host})
    assert answer.status_code == status and ("set station.url" in answer.text) == (status == 403)
