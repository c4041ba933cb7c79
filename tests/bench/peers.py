#!/usr/bin/python3
"""The tools beside their peers and empty programs: peers.py [ROUNDS [JOB...]], as root.

A round runs every contender at every job, so that a busy moment hits them all, and gives each row
one ratio.
"""
import sys
from statistics import median

import arrival_jobs
import db_jobs
import estimate_jobs
import footprint_jobs
import http_jobs
import jobs
import profiler_jobs
import tls_jobs
import wait_jobs
import why_jobs
from target import Figure

JOBS = {job.__name__: job for job in (
    jobs.start_and_end, jobs.spans, jobs.direct_spans, jobs.printing, jobs.hits,
    jobs.pauses, jobs.sampling, wait_jobs.waits, jobs.listing, http_jobs.requests,
    http_jobs.bystander, arrival_jobs.arrival, arrival_jobs.crowd,
    footprint_jobs.start_cpu, footprint_jobs.http2_memory, estimate_jobs.estimates,
    tls_jobs.tls_nginx, tls_jobs.tls_go,
    db_jobs.select_only, db_jobs.db_memory, why_jobs.why_cost, why_jobs.why_memory,
    profiler_jobs.python_profile, profiler_jobs.ruby_profile)}


def number(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def print_row(rounds: tuple[Figure, ...]) -> None:
    ratios = [figure.ours and figure.ours / (figure.theirs or 1) for figure in rounds]
    goal = rounds[0].goal
    # Where the goal is nothing at all, one bad round misses it.
    reached = median(ratios) if goal else max(ratios)
    verdict = "" if goal is None else f"{goal:.3g}, {'met' if reached <= goal else 'MISSED'}"
    print(f"| {rounds[0].label} | {number(median(figure.ours for figure in rounds))} "
          f"| {number(median(figure.theirs for figure in rounds))} | {median(ratios):.3f} "
          f"| {min(ratios):.3f} to {max(ratios):.3f} | {verdict} |")


def main() -> None:
    count, *names = sys.argv[1:] or ["7"]
    if not count.isdigit() or not set(names) <= set(JOBS):
        sys.exit(f"usage: peers.py [ROUNDS [JOB...]]; the jobs are {', '.join(JOBS)}")
    rounds = []
    for done in range(int(count)):
        print(f"round {done + 1} of {count}", file=sys.stderr)
        rounds.append([figure for name in names or JOBS for figure in JOBS[name]()])
    print("| | First | Second | Ratio | Its range | Goal |\n|---|--:|--:|--:|--:|---|")
    for row in zip(*rounds):
        print_row(row)


if __name__ == "__main__":
    main()
