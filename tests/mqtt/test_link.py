import contextlib
import ipaddress
import itertools
import signal
import subprocess
import threading
import time
from datetime import UTC, datetime, timedelta

import psutil
import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from edge.mqtt.backoff import Backoff
from edge.mqtt.broker import MqttSettings
from edge.mqtt.budget import Budget, LinkSettings
from edge.mqtt.link import Identity, Link
from edge.mqtt.messages.status import Status
from edge.mqtt.messages.topics import decode
from edge.mqtt.outbox import Outbox
from edge.mqtt.store import Entry
from tests.broker import Inbox, wait_for
from tests.mqtt.lossy import LossyRelay
from tests.samples import alert, entries


@pytest.fixture
def outbox(tmp_path):
    with contextlib.closing(Outbox(tmp_path, 100_000)) as outbox:
        yield outbox


@pytest.fixture
def start_link(outbox, tmp_path):
    links = []

    def start(mqtt, client_id=None, **settings):
        identity = Identity("ridge", client_id or f"client-{len(links)}", f"instance-{len(links)}")
        status = Status(node="ridge", state="listening", online=True, instance=identity.instance)
        budget = Budget(settings.get("daily_kb"), tmp_path / "bytes")
        links.append(
            Link(MqttSettings(**mqtt), LinkSettings(**settings), identity, outbox, budget, lambda: status)
        )
        links[-1].start()
        return links[-1]

    yield start
    for link in links:
        link.stop()


def received(inbox):
    carriers = [message for message in list(inbox.messages) if not message.topic.endswith("/status")]
    return [each for message in carriers for each in decode("forest", message.topic, message.payload)[1]]


def wait_until_drained(outbox):
    wait_for(lambda: outbox.tally().backlog == 0, what="an empty outbox")


def wait_for_problem(link, text):
    return wait_for(lambda: [problem for problem in link.problems if text in problem], what=text)[0]


def test_a_backlog_drains_threats_first_and_only_the_status_is_retained(broker, inbox, outbox, start_link):
    outbox.add(entries(*["species"] * 30, "chainsaw", "gunshot"))
    start_link(broker.mqtt)
    wait_for(lambda: len(received(inbox)) == 32)
    assert [each.kind for each in received(inbox)[:3]] == ["chainsaw", "gunshot", "species"]
    assert {message.qos for message in inbox.messages} == {1}
    with contextlib.closing(Inbox(broker.port)) as latecomer:
        latecomer.wait("status")
        assert received(latecomer) == []


@pytest.mark.parametrize("backlog_kind", ["species", "chainsaw"])
def test_a_new_threat_overtakes_the_backlog(broker, inbox, outbox, start_link, backlog_kind):
    outbox.add(entries(*[backlog_kind] * 1000))
    added, acknowledgements = [], itertools.count()

    def shoot_at_the_twentieth():
        if next(acknowledgements) == 20:
            added.extend(outbox.add(entries("gunshot")))

    with contextlib.closing(LossyRelay(broker.port, shoot_at_the_twentieth)) as relay:
        start_link(broker.mqtt | {"port": relay.port})
        inbox.wait("gunshot")
    assert received(inbox).index(added[0]) < 50


def test_the_first_connection_is_retried_with_flat_threads_and_descriptors(
    idle_broker, outbox, start_link, monkeypatch
):
    attempts = []
    monkeypatch.setattr(Backoff, "next_s", lambda _: attempts.append(None) or 0.002)
    outbox.add(entries("gunshot"))
    link = start_link(idle_broker.mqtt)
    wait_for_problem(link, "Connection refused")
    descriptors, threads = psutil.Process().num_fds(), threading.active_count()
    wait_for(lambda: len(attempts) > 100)
    for _ in range(5):
        idle_broker.start()
        wait_for(lambda: not link.problems)
        wait_until_drained(outbox)
        idle_broker.stop(kill=True)
        wait_for(lambda: link.problems)
    assert psutil.Process().num_fds() <= descriptors + 2
    assert threading.active_count() <= threads


def test_waits_grow_to_a_ceiling_with_jitter():
    backoff = Backoff(1, 120)
    waits = [backoff.next_s() for _ in range(30)]
    assert waits[0] <= 1
    assert all(60 <= wait <= 120 for wait in waits[10:])
    assert len(set(waits)) == 30


def test_a_lost_acknowledgement_causes_a_resend_with_the_same_id(broker, inbox, outbox, start_link):
    [shot] = outbox.add(entries("gunshot"))
    with contextlib.closing(LossyRelay(broker.port, lambda: relay.lost == 0)) as relay:
        start_link(broker.mqtt | {"port": relay.port, "timeout_s": 1})
        wait_until_drained(outbox)
    wait_for(lambda: len(received(inbox)) >= 2)
    assert set(received(inbox)) == {shot}


def test_a_denied_alert_stays_queued_and_blocks_no_other(idle_broker, outbox, start_link):
    acl = idle_broker.folder / "acl"
    acl.write_text("topic readwrite #\ntopic deny forest/ridge/alert/gunshot\n")
    broker = idle_broker.start(f"allow_anonymous true\nacl_file {acl}")
    with contextlib.closing(Inbox(broker.port)) as inbox:
        outbox.add(entries(*["gunshot"] * 20, "species"))
        link = start_link(broker.mqtt)
        inbox.wait("species")
        assert "alert/gunshot" in wait_for_problem(link, "ACL")
        wait_for(lambda: outbox.tally().backlog == 20)
        acl.write_text("topic readwrite #\n")
        broker.process.send_signal(signal.SIGHUP)
        wait_until_drained(outbox)
        assert link.problems == []


def possibles(count):
    return [Entry(alert("gunshot", possible=True)) for _ in range(count)]


@pytest.mark.parametrize("compact", [False, True])
def test_possible_threats_go_behind_sure_ones_and_only_the_newest_of_a_storm(
    broker, inbox, outbox, start_link, compact
):
    storm = outbox.add(possibles(40))
    outbox.add(entries("species", *["gunshot"] * 20))
    link = start_link(broker.mqtt, possible_per_hour=5, compact=compact)
    link.finish()
    assert link.drained.wait(60)
    inbox.wait("species")
    assert [bool(each.possible) for each in received(inbox)] == [False] * 20 + [True] * 5 + [False]
    assert {each.id for each in received(inbox)[20:25]} == {each.id for each in storm[-5:]}
    assert sum(message.topic == "forest/ridge/possible/gunshot" for message in inbox.messages) == 5
    assert (outbox.tally().backlog, outbox.tally().possible) == (0, 35)


def test_an_acl_from_before_possible_threats_blocks_nothing_else(idle_broker, outbox, start_link):
    acl = idle_broker.folder / "acl"
    acl.write_text(old := "topic read #\ntopic write forest/ridge/alert/+\ntopic write forest/ridge/status\n")
    broker = idle_broker.start(f"allow_anonymous true\nacl_file {acl}")
    outbox.add([*possibles(10), *entries("gunshot", "species")])
    link = start_link(broker.mqtt)
    link.finish()
    assert link.drained.wait(60)
    assert "possible/gunshot" in wait_for_problem(link, "ACL")
    assert (outbox.tally().backlog, outbox.tally().sent_through) == (0, 2)
    acl.write_text(old + "topic write forest/ridge/possible/+\n")
    broker.process.send_signal(signal.SIGHUP)
    wait_for(lambda: outbox.tally().possible == 0)
    assert link.problems == []


@pytest.mark.parametrize("receive_maximum", [1, 10])
def test_a_backlog_keeps_within_the_broker_s_receive_maximum(
    idle_broker, outbox, start_link, receive_maximum
):
    broker = idle_broker.start(f"allow_anonymous true\nmax_inflight_messages {receive_maximum}")

    def more_threats_and_a_slow_answer():
        if outbox.last_seq < 120:
            outbox.add(entries(*["gunshot"] * 20))
        time.sleep(0.002)

    outbox.add(entries(*["gunshot"] * 40))
    with contextlib.closing(LossyRelay(broker.port, more_threats_and_a_slow_answer)) as relay:
        start_link(broker.mqtt | {"port": relay.port})
        wait_for(lambda: outbox.tally().sent_through == 120)
    # Mosquitto announces the limit, but only stricter brokers hang up on a client that breaks it.
    assert 0 < relay.most_unacknowledged <= receive_maximum


def test_a_broker_that_retains_nothing_still_gets_the_alerts_and_is_named(idle_broker, outbox, start_link):
    broker = idle_broker.start("allow_anonymous true\nretain_available false")
    with contextlib.closing(Inbox(broker.port)) as inbox:
        outbox.add(entries("gunshot"))
        wait_for_problem(start_link(broker.mqtt), "retain_available")
        inbox.wait("gunshot")
        inbox.wait("status")


def test_on_a_thin_link_species_go_as_digests_and_threats_compact(broker, inbox, outbox, start_link):
    added = outbox.add(entries(*["species"] * 50, "gunshot"))
    start_link(broker.mqtt, digest_s=3600, compact=True)
    wait_for(lambda: set(received(inbox)) == set(added))
    sizes = {message.topic: len(message.payload) for message in inbox.messages}
    assert sizes.keys() - {"forest/ridge/status"} == {"forest/ridge/alert/gunshot", "forest/ridge/digest"}
    assert sizes["forest/ridge/alert/gunshot"] == 38


def test_a_spent_budget_holds_species_but_never_a_threat(broker, inbox, outbox, start_link, tmp_path):
    outbox.add(entries("species", "gunshot"))
    link = start_link(broker.mqtt, daily_kb=1)
    link.finish()
    assert link.drained.wait(60)
    assert inbox.wait("alert")["kind"] == "gunshot"
    assert [each.kind for each in outbox.waiting(["species", "gunshot"], 9)] == ["species"]


def test_a_restart_does_not_refill_the_budget(tmp_path):
    budget = Budget(10, tmp_path / "bytes")
    budget.spend(9000)
    budget.save()
    assert Budget(10, tmp_path / "bytes").allows(1000)
    assert not Budget(10, tmp_path / "bytes").allows(1001)


@pytest.mark.parametrize("client_id", [None, "cloned"])
def test_two_devices_with_one_name_report_the_clash(broker, inbox, start_link, client_id):
    first = start_link(broker.mqtt, client_id)
    inbox.wait("status")
    start_link(broker.mqtt, client_id)
    assert "node.id" in wait_for_problem(first, "clash")


def start_with_tls(broker, valid_from):
    key, name = ec.generate_private_key(ec.SECP256R1()), x509.Name.from_rfc4514_string("CN=test")
    certificate = (
        x509.CertificateBuilder(name, name, key.public_key(), 1, valid_from, valid_from + timedelta(days=9))
        .add_extension(
            x509.SubjectAlternativeName([x509.IPAddress(ipaddress.ip_address("127.0.0.1"))]), False
        )
        .sign(key, hashes.SHA256())
    )
    pem, passwords, encoding = (
        broker.folder / "broker.pem",
        broker.folder / "passwords",
        serialization.Encoding.PEM,
    )
    private = key.private_bytes(encoding, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    pem.write_bytes(certificate.public_bytes(encoding) + private)
    subprocess.run(["mosquitto_passwd", "-c", "-b", passwords, "ridge", "hunter2"], check=True)
    broker.start(f"certfile {pem}\nkeyfile {pem}\npassword_file {passwords}")
    return broker.mqtt | {"tls": True, "ca_file": pem, "username": "ridge", "password": "hunter2"}


def test_tls_and_a_password_work_and_each_failure_is_named(idle_broker, outbox, start_link):
    mqtt = start_with_tls(idle_broker, datetime.now(UTC) - timedelta(days=1))
    outbox.add(entries("gunshot"))
    assert "wrong" not in wait_for_problem(start_link(mqtt | {"password": "wrong"}), "refused the login")
    wait_for_problem(start_link(mqtt | {"ca_file": None}), "check mqtt.ca_file")
    wait_for_problem(start_link(mqtt | {"ca_file": None, "tls": False}), "set mqtt.tls: true")
    assert outbox.tally().backlog == 1
    start_link(mqtt)
    wait_until_drained(outbox)


def test_a_certificate_from_the_future_points_at_the_clock(idle_broker, start_link):
    mqtt = start_with_tls(idle_broker, datetime.now(UTC) + timedelta(days=1))
    assert "clock" in wait_for_problem(start_link(mqtt), "not yet valid")
