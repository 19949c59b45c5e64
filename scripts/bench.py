"""Measure what the bridge costs, on the real `claude` with the scripted API answering at once.

Prints the tables of docs/performance.md. pueue is measured if `pueue` and `pueued` are on PATH, and
acpx if `acpx`, `claude-agent-acp` and `node` are.
"""

import argparse
import os
import platform

import bootstrap


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=21, help="the most timed runs of a contender")
    parser.add_argument("only", nargs="*", help="the measures to run, by name; default: all")
    args = parser.parse_args()
    bootstrap.enter_venv()

    from benchmarks import (
        costs,
        orchestrator,
        peers,
        scale,
        task_files,
        tracking,
        watching,
    )
    from benchmarks.rig import open_rig

    measures = [
        peers.turn,
        peers.slow,
        costs.startup,
        tracking.tracking,
        tracking.check,
        tracking.snapshot,
        task_files.run,
        task_files.run_waits,
        task_files.run_grows,
        watching.hook,
        watching.runner,
        orchestrator.calls,
        orchestrator.forks,
        scale.history,
        scale.views,
        scale.transcript,
        scale.result,
        scale.crowd,
    ]
    if unknown := set(args.only) - {measure.__name__ for measure in measures}:
        parser.error(f"no such measure: {', '.join(unknown)}")
    print(f"{platform.system()} {platform.machine()}, {os.cpu_count()} cores, ", end="")
    print(f"Python {platform.python_version()}, {args.rounds} rounds; median (quartiles)\n")
    print("| Measure | Measured |\n|---|---|")
    for measure in measures:
        if not args.only or measure.__name__ in args.only:
            with open_rig(args.rounds) as rig:
                for what, measured in measure(rig):
                    print(f"| {what} | {measured} |", flush=True)


if __name__ == "__main__":
    main()
