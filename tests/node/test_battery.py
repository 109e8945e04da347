import pytest

from edge.config.node import BatterySettings
from edge.node.battery import PowerState


def tiers(file, readings, **settings):
    power, seen = PowerState(BatterySettings(file=file, **settings)), []
    for minute, reading in enumerate(readings):
        file.write_text(f"{reading}\n")
        power.update(60 * minute)
        seen.append(power.tier)
    return seen, power


def test_tiers_fall_with_the_charge_and_rise_only_past_the_margin(tmp_path):
    seen, _ = tiers(tmp_path / "capacity", [50, 39, 39, 41, 24, 24, 9, 9, 12, 15, 30, 44, 45])
    assert [tier[0] for tier in seen] == list("nnsssrrffrssn")


def test_one_dip_changes_nothing(tmp_path):
    assert set(tiers(tmp_path / "capacity", [80, 5, 80])[0]) == {"normal"}


@pytest.mark.parametrize(("name", "reading"), [("voltage_now", 12_700_000), ("in1_input", 12_700)])
def test_voltages_are_read_in_each_driver_s_unit(tmp_path, name, reading):
    levels = {"saving_below": 13, "resting_below": 12.8, "flat_below": 12, "hysteresis": 0.2}
    seen, power = tiers(tmp_path / name, [reading], **levels)
    assert (seen, power.report.volts) == (["resting"], 12.7)


@pytest.mark.parametrize("reading", ["?", "", -1, 255])
def test_a_broken_gauge_is_named_and_the_node_listens_for_threats_only(tmp_path, reading):
    seen, power = tiers(tmp_path / "capacity", [3, reading, 90, reading])
    assert seen == ["flat", "saving", "normal", "saving"]
    assert "capacity" in power.problem
    assert all(power.may_listen(minute * 60) for minute in range(9))


def test_no_volts_at_all_is_a_broken_gauge_and_not_a_flat_battery(tmp_path):
    levels = {"saving_below": 13, "resting_below": 12.8, "flat_below": 12, "hysteresis": 0.2}
    assert tiers(tmp_path / "in1_input", [0, 0], **levels)[0] == ["saving", "saving"]


def test_resting_listens_one_minute_in_four(tmp_path):
    _, power = tiers(tmp_path / "capacity", [20])
    assert [power.may_listen(minute * 60 + 1) for minute in range(5)] == [True, False, False, False, True]
