import subprocess
import sys
from pathlib import Path

from tests.card import skip_without_mounts


def benchmark(name, *options):
    command = [sys.executable, "-m", f"benchmarks.{name}", *options]
    result = subprocess.run(
        command, cwd=Path(__file__).parents[2], capture_output=True, text=True, timeout=300
    )
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def test_no_printed_alert_is_lost_to_kills_restarts_lost_acknowledgements_and_a_denial():
    assert " 0 lost," in benchmark("faults", "--faults", "12")


def test_a_node_and_its_station_boot_and_forward_through_random_damage():
    skip_without_mounts()
    assert "| Threats not forwarded | 0 |" in benchmark("damage", "--rounds", "8", "--processes", "0")
