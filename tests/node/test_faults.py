import subprocess
import sys
from pathlib import Path


def test_no_printed_alert_is_lost_to_kills_restarts_lost_acknowledgements_and_a_denial():
    command = [sys.executable, "-m", "benchmarks.faults", "--faults", "12"]
    result = subprocess.run(
        command, cwd=Path(__file__).parents[2], capture_output=True, text=True, timeout=300
    )
    assert result.returncode == 0, result.stdout + result.stderr
    assert " 0 lost," in result.stdout
