"""Runs benchmarks, and puts what each prints between its marks in docs/performance.md."""

import argparse
import re
import shlex
import subprocess
import sys
from pathlib import Path

PAGE = Path(__file__).parents[1] / "docs/performance.md"
FIGURES = re.compile(
    r"<!-- benchmarks\.(?P<name>\w+)(?P<arguments>.*) -->\n(?P<figures>(?s:.*?))<!-- end -->"
)


def marked(page, name):
    [found] = [found for found in FIGURES.finditer(page) if found["name"] == name]
    return found


def with_figures(page, name, figures):
    """In place of all that was between the marks. Raises ValueError unless they are of one whole run."""
    headings = re.findall(r"^(\|.*)\n\| ---", figures, re.MULTILINE)
    if not figures.strip() or len(headings) != len(set(headings)):
        raise ValueError(f"benchmarks.{name} printed nothing, or a table twice")
    found = marked(page, name)
    return page[: found.start("figures")] + figures + page[found.end("figures") :]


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
        options = [
            str(arguments.data) if word == "DATA" else word
            for word in shlex.split(marked(PAGE.read_text(), name)["arguments"])
        ]
        print(f"benchmarks.{name}", flush=True)
        run = subprocess.run(
            [sys.executable, "-m", f"benchmarks.{name}", *options], stdout=subprocess.PIPE, text=True
        )
        print(run.stdout, flush=True)
        try:
            run.check_returncode()
            PAGE.write_text(with_figures(PAGE.read_text(), name, run.stdout))
        except (subprocess.CalledProcessError, ValueError) as error:
            print(error, file=sys.stderr)
            failed.append(name)
    sys.exit(f"failed, and left as they were: {', '.join(failed)}" if failed else 0)


if __name__ == "__main__":
    main()
