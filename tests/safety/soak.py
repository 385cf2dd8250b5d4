"""Runs the state machine for at least so many operations, and prints its figures.

    python -m tests.safety.soak [--operations 100000] [--seed 1] [--jobs 2]

An operation is an RPC that was sent, retries included, or a fault that was ordered. Four batches in
five keep reads within the 3 s that the driver assumes; the fifth lets them trail by 10 s. One in
twenty goes through boto3 and the wire formats, and the others hand the sandbox the same calls as data.
"""

import argparse
import multiprocessing
import os
import sys
import time
import traceback
from collections import Counter
from concurrent.futures import FIRST_COMPLETED, ProcessPoolExecutor, wait

from hypothesis import HealthCheck, Phase, Verbosity, seed, settings
from hypothesis.stateful import run_state_machine_as_test

from tests.safety import sdks
from tests.safety.model.machine import machine

_RUNS_A_BATCH = 12


def run(bound, chosen_seed, runs, sdk=sdks.plain_data):
    """The counts of that many runs. A failure comes with its story, so it is not shrunk."""
    totals = Counter()
    run_state_machine_as_test(
        seed(chosen_seed)(machine(bound, sdk, totals)),
        settings=settings(
            max_examples=runs,
            stateful_step_count=80,
            phases=[Phase.generate],
            database=None,
            deadline=None,
            report_multiple_bugs=False,
            suppress_health_check=list(HealthCheck),
            verbosity=Verbosity.quiet,
        ),
    )
    return totals


def total(counts, *kinds):
    return sum(count for name, count in counts.items() if name.partition(" ")[0] in kinds)


def _batch(number):
    bound = 10 if number % 5 == 0 else 3
    try:
        counts = run(bound, number, _RUNS_A_BATCH, sdks.boto3 if number % 20 == 1 else sdks.plain_data)
    except Exception:
        print(f"seed {number} FAILED\n{traceback.format_exc()}", flush=True)
        return Counter(failures=1)
    return counts + Counter({f"operations with reads up to {bound} s behind": total(counts, "rpc", "fault")})


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--operations", type=int, default=100_000)
    parser.add_argument("--seed", type=int, default=1, help="of the first batch; the others count up")
    parser.add_argument("--jobs", type=int, default=os.cpu_count())
    flags = parser.parse_args()
    os.environ["GRPC_VERBOSITY"] = "error"
    totals, number, started = Counter(), flags.seed, time.monotonic()
    with ProcessPoolExecutor(flags.jobs, multiprocessing.get_context("spawn")) as pool:
        running = set()
        while (
            more := total(totals, "rpc", "fault") < flags.operations and totals["failures"] < 5
        ) or running:
            while more and len(running) < flags.jobs:
                running.add(pool.submit(_batch, number))
                number += 1
            done, running = wait(running, return_when=FIRST_COMPLETED)
            totals += sum((batch.result() for batch in done), Counter())
            print(f"{total(totals, 'rpc', 'fault')} operations", file=sys.stderr, flush=True)
    for name, count in sorted(totals.items()):
        print(f"{count:9} {name}")
    print(
        f"{total(totals, 'rpc', 'fault')} operations ({total(totals, 'rpc')} RPCs, {total(totals, 'fault')} "
        f"faults), seeds {flags.seed} to {number - 1}, {time.monotonic() - started:.0f} s: "
        + (f"{totals['failures']} FAILED" if totals["failures"] else "every invariant held")
    )
    return bool(totals["failures"])


if __name__ == "__main__":
    sys.exit(main())
