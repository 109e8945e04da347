"""Runs benchmarks, and puts what each prints between its marks in docs/performance.md."""

import argparse
import re
import shlex
import subprocess
import sys
from pathlib import Path

PAGE = Path(__file__).parents[1] / "docs/performance.md"
FIGURES = re.compile(r"(<!-- benchmarks\.(?P<name>\w+)(?P<arguments>.*) -->\n)(?s:.*?)(<!-- end -->)")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    names = [found["name"] for found in FIGURES.finditer(PAGE.read_text())]
    parser.add_argument("names", nargs="*", help=f"default: {' '.join(names)}")
    arguments = parser.parse_args()
    if unknown := set(arguments.names) - set(names):
        parser.error(f"the page has no figures of {', '.join(unknown)}")
    failed = []
    for name in arguments.names or names:
        [found] = [found for found in FIGURES.finditer(PAGE.read_text()) if found["name"] == name]
        options = [
            str(arguments.data) if word == "DATA" else word for word in shlex.split(found["arguments"])
        ]
        print(f"benchmarks.{name}", flush=True)
        run = subprocess.run(
            [sys.executable, "-m", f"benchmarks.{name}", *options], stdout=subprocess.PIPE, text=True
        )
        print(run.stdout, flush=True)
        if run.returncode:
            failed.append(name)
        else:
            PAGE.write_text(PAGE.read_text().replace(found[0], f"{found[1]}{run.stdout}{found[4]}"))
    sys.exit(f"failed, and left as they were: {', '.join(failed)}" if failed else 0)


if __name__ == "__main__":
    main()
