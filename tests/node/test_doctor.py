import contextlib

import pytest

from edge.config.file import load_config
from edge.mqtt.outbox import Outbox
from edge.node import doctor
from tests.process import write_config


@pytest.fixture
def broker_finding(tmp_path, monkeypatch):
    monkeypatch.setattr(doctor, "_microphone", lambda *_: ())

    def examine(mqtt, **options):
        findings = doctor.examine(load_config(write_config(tmp_path, mqtt=mqtt)), **options)
        return next(finding for finding in findings if finding.subject == "broker")

    return examine


def test_a_broker_that_retains_nothing_fails(idle_broker, broker_finding):
    finding = broker_finding(idle_broker.start("allow_anonymous true\nretain_available false").mqtt)
    assert (finding.grade, "retain_available" in finding.text) == ("FAIL", True)


def test_on_request_the_test_alert_waits_for_an_absent_broker(idle_broker, broker_finding, tmp_path):
    assert broker_finding(idle_broker.mqtt, queue=True).grade == "FAIL"
    with contextlib.closing(Outbox(tmp_path / "state", 100)) as outbox:
        assert [alert.test for alert in outbox.waiting(["sound"], 9)] == [True]
