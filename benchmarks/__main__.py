"""Measure bagwood beside its peers. Prints Markdown, and writes it with a JSON file and a chart."""

import argparse
import json
import sys
from dataclasses import replace
from pathlib import Path
from typing import Any

from joblib import cpu_count

from benchmarks import report
from benchmarks.results import OURS
from benchmarks.run import machine, run
from benchmarks.suites import LIBRARIES, suites


def parquet_files(folder: str) -> list[Path]:
    """Return the Parquet files of a folder, which must have some."""
    if files := sorted(Path(folder).glob("*.parquet")):
        return files
    raise argparse.ArgumentTypeError(f"no .parquet file in {folder}")


def main() -> int:
    """Run the chosen suites. The status is 1 if bagwood failed on any case."""
    peers = [name for name in LIBRARIES if name != OURS]
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    option = parser.add_argument
    folder: dict[str, Any] = {"type": parquet_files, "default": [], "metavar": "FOLDER"}
    option("--data", **folder, help="Parquet files to time, with the label in the last column")
    option("--small", **folder, help="small Parquet files for the accuracy suite")
    option("--suite", nargs="+", choices=list(suites([], [], 1)), help="default: all")
    option("--only", nargs="+", metavar="SET", help="run only the sets with these names")
    option("--peers", nargs="*", choices=peers, default=peers, help="with no name: bagwood alone")
    option("--trees", type=int, help="trees in every ensemble (default: as each set states)")
    option("--threads", type=int, default=cpu_count(), help="default: all cores")
    option("--json", type=Path, default=Path("build/benchmark.json"), metavar="OUT")
    options = parser.parse_args()

    every = suites(options.data, options.small, options.threads)
    cases = [(suite, case) for suite in options.suite or every for case in every[suite]]
    if options.only:
        if unknown := set(options.only) - {case.name for _, case in cases}:
            parser.error(f"no set named {', '.join(sorted(unknown))} in the chosen suites")
        cases = [(suite, case) for suite, case in cases if case.name in options.only]
    if not cases:
        parser.error("the accuracy suite needs --small")

    results: dict[str, Any] = {"machine": machine(), "records": []}
    options.json.parent.mkdir(parents=True, exist_ok=True)
    for suite, case in cases:
        if options.trees and case.settings.model != "DecisionTree":
            case = replace(case, settings=replace(case.settings, trees=options.trees))
        for record in run(case, {OURS, *options.peers}):
            results["records"].append({"suite": suite} | record)
            partial = options.json.with_suffix(".partial")
            partial.write_text(json.dumps(results, indent=1))
            partial.replace(options.json)
            print(suite, report.progress(record), file=sys.stderr)
    report.publish(options.json)
    return any(r["library"] == OURS and "failed" in r for r in results["records"])


if __name__ == "__main__":
    sys.exit(main())
