"""The command line of scripts/bench."""

import argparse
import subprocess
import sys
import time
from dataclasses import replace
from pathlib import Path

from . import figures
from .bench import Bench
from .process import BenchError
from .programs import Programs
from .scenarios import SCENARIOS


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="scripts/bench",
        description="Measures shardfleet on a real API server, beside its peers. "
        "Exits 1 if a target is missed or a scenario fails.",
    )
    parser.add_argument("scenarios", nargs="*", metavar="SCENARIO", help="default: all of them")
    parser.add_argument("--list", action="store_true", help="describe the scenarios")
    parser.add_argument(
        "--quick",
        action="store_true",
        help="check the harness at small sizes; targets do not apply",
    )
    parser.add_argument(
        "--profile",
        action="store_true",
        help="in peers and admission, also show where the CPU and memory go; needs perf",
    )
    parser.add_argument(
        "--plot",
        type=Path,
        metavar="FILE",
        help="run nothing, and draw the saved results as performance.svg or load.svg",
    )
    parser.add_argument("--build", type=Path, required=True, help=argparse.SUPPRESS)
    parser.add_argument("--cache", type=Path, required=True, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    for name in arguments.scenarios:
        if name not in SCENARIOS:
            parser.error(f"unknown scenario {name}; choose from {', '.join(SCENARIOS)}")
    return arguments


def summary(name: str) -> str:
    return (SCENARIOS[name].__doc__ or "").splitlines()[0]


def run(name: str, bench: Bench, results: Path) -> bool:
    """Returns whether the scenario ran and met its targets."""
    print(f"{name}: {summary(name)}", flush=True)
    began_s = time.monotonic()
    try:
        measured = list(SCENARIOS[name](bench))
    except (BenchError, OSError, subprocess.CalledProcessError) as error:
        print(f"  FAILED: {error}\n  logs are in {bench.directory}\n", flush=True)
        return False
    if bench.quick:
        measured = [replace(figure, target=None) for figure in measured]
    figures.save(results, name, measured)
    print(f"{figures.table(measured)}\n  took {time.monotonic() - began_s:.0f} s\n", flush=True)
    return not any(figure.missed for figure in measured)


def main() -> int:
    arguments = parse_arguments()
    results = arguments.build / ("results-quick.json" if arguments.quick else "results.json")
    if arguments.list:
        print("\n".join(f"{name:<11}{summary(name)}" for name in SCENARIOS))
        return 0
    if arguments.plot:
        from .plot import draw  # only this needs matplotlib

        draw(results, arguments.plot)
        return 0

    programs = Programs(arguments.build, arguments.cache)
    failed = []
    for name in arguments.scenarios or SCENARIOS:
        bench = Bench(programs, arguments.build / "logs" / name, arguments.quick, arguments.profile)
        if not run(name, bench, results):
            failed.append(name)
    print(f"The figures are in {results}.")
    if failed:
        print(f"Missed a target or failed: {', '.join(failed)}")
    return 1 if failed else 0


if __name__ == "__main__":
    try:
        sys.exit(main())
    except BenchError as failure:
        sys.exit(f"scripts/bench: {failure}")
    except KeyboardInterrupt:
        sys.exit(130)
