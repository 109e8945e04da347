import pytest

from edge.system import clock

TRACKING = "50505300,PPS,1,1799068463.3,0.0,0.0,86400.0,1.2,0.0,0.01,{delay},{dispersion},16.0,{leap}"


@pytest.fixture
def chrony(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setattr(clock, "_CHRONY_TIMEOUT_S", 30)
    monkeypatch.setattr(clock, "_kernel_discipline", lambda: clock._Timex(maxerror=100_000))

    def install(report):
        (tmp_path / "chronyc").write_text(f"#!/bin/sh\necho '{report}'\n")
        (tmp_path / "chronyc").chmod(0o755)

    return install


@pytest.mark.parametrize(
    ("report", "error_ms"),
    [
        (TRACKING.format(delay=1e-9, dispersion=2e-5, leap="Normal"), 0.02),
        (TRACKING.format(delay=0.6, dispersion=0.005, leap="Normal"), 173),
        (TRACKING.format(delay=1, dispersion=1, leap="Not synchronised"), 30),
        ("506 Cannot talk to daemon", 30),
        (None, 30),
    ],
)
def test_the_error_is_chrony_s_or_else_the_kernel_s_with_room_for_the_path(chrony, report, error_ms):
    if report:
        chrony(report)
    assert clock.Clock(False).error_ms == pytest.approx(error_ms, rel=0.01)


def test_a_stated_error_wins_but_does_not_make_a_clock_synced(chrony, monkeypatch):
    assert clock.Clock(False, error_ms=0).error_ms == 0
    monkeypatch.setattr(clock, "_kernel_discipline", lambda: None)
    assert clock.Clock(False, error_ms=2).error_ms is None
    assert clock.Clock(True).error_ms == clock.UNKNOWN_ERROR_MS
