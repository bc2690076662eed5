"""What `balance: Load` evens out, what it leaves alone, and what it costs.

A shard's load is taken from the start and end that each reconcile prints, never from its summary.
"""

import json
import subprocess
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from statistics import mean, median

from .. import widgets
from ..bench import Bench
from ..cluster import Cluster
from ..figures import Figure
from ..fleet import (
    NO_BUDGET,
    Ring,
    shard_names,
    start_webhook,
    start_workload,
    unsharded,
    wait_for_leaders,
)
from ..process import Process
from .throughput import drain_s

SHARDS = shard_names(8)
PERIOD_S = 8  # between an object's reconciles; as in tests/bench/workload.c
TOTAL_LOAD = 4  # workers
SETTLE_S = 120


def zipf_costs_s(objects: int) -> list[float]:
    total = sum(1 / rank for rank in range(1, objects + 1))
    return [TOTAL_LOAD * PERIOD_S / total / rank for rank in range(1, objects + 1)]


@dataclass(frozen=True)
class SteadyFleet:
    ring: Ring
    replicas: list[Process]

    def reconciles(self) -> list[list[tuple[str, float, float]]]:
        """For each shard, the name, start and end of each."""
        return [
            [
                (name, int(began) / 1e9, int(ended) / 1e9)
                for _, name, began, ended in map(str.split, replica.lines())
            ]
            for replica in self.replicas
        ]

    def loads(self, ends_s: Sequence[float], window_s: float) -> list[list[float]]:
        """For each of those times, the workers that each shard kept busy in the window before."""
        shards = self.reconciles()
        return [
            [
                sum(
                    max(0, min(ended, end_s) - max(began, end_s - window_s))
                    for _, began, ended in runs
                )
                / window_s
                for runs in shards
            ]
            for end_s in ends_s
        ]

    def imbalance(self, end_s: float) -> float:
        [loads] = self.loads([end_s], 2 * PERIOD_S)
        return max(loads) / mean(loads)

    def objects_moved(self) -> int:
        homes = defaultdict(set)
        for shard, runs in enumerate(self.reconciles()):
            for name, _, _ in runs:
                homes[name].add(shard)
        return sum(len(shards) > 1 for shards in homes.values())

    def moves_begun(self, webhook: Process) -> int:
        return webhook.log().count(f"msg=move ring={self.ring.name} ")


def seed_steady(ring: Ring, costs_s: Sequence[float], homes: Sequence[str]) -> None:
    """The names are chosen so that each object hashes to its home."""
    numbers = defaultdict(list)
    for number, shard in enumerate(ring.place(SHARDS, range(2 * len(homes) + 200))):
        numbers[shard].append(number)
    stored = [
        widgets.stored(ring.name, numbers[home].pop(), ring.assignment(home), ready=True)
        for home in homes
    ]
    for widget, cost_s in zip(stored, costs_s, strict=True):
        widget["metadata"]["labels"]["cost-us"] = str(round(cost_s * 1e6))
    ring.cluster.seed(stored)


def start_shards(ring: Ring, names: Sequence[str], workload: str, workers: int) -> list[Process]:
    flags = [NO_BUDGET, f"--max-concurrent-reconciles={workers}"]
    return [ring.start_shard(name, workload, *flags) for name in names]


def start_webhook_after(cluster: Cluster, replicas: Sequence[Process], *flags: str) -> Process:
    """Once all lead, so that it does not take a shard that is starting for one that is down."""
    wait_for_leaders(*replicas)
    return start_webhook(cluster, *flags)


def start_steady(cluster: Cluster, *rings: Ring) -> tuple[list[SteadyFleet], Process]:
    fleets = [SteadyFleet(ring, start_shards(ring, SHARDS, "steady", 8)) for ring in rings]
    replicas = [replica for fleet in fleets for replica in fleet.replicas]
    return fleets, start_webhook_after(cluster, replicas)


def balance(bench: Bench) -> Iterator[Figure]:
    """Zipf costs on 2,000 objects and 8 shards for two minutes, under Load and under Hash"""
    objects, duration_s = bench.size(2000, quick=200), bench.size(SETTLE_S, quick=16)
    with bench.cluster() as cluster:
        rings = {name: Ring(cluster, name.lower(), balance=name) for name in ("Hash", "Load")}
        homes = rings["Load"].place(SHARDS, range(objects))
        for ring in rings.values():
            seed_steady(ring, zipf_costs_s(objects), homes)
        began_s = time.monotonic()
        fleets, _ = start_steady(cluster, *rings.values())
        time.sleep(began_s + duration_s + PERIOD_S - time.monotonic())  # the last ones end

        times_s = range(2 * PERIOD_S, duration_s + 1, 2)  # once every shard has started
        for name, fleet in zip(rings, fleets, strict=True):
            is_load = name == "Load"
            loads = fleet.loads([began_s + time_s for time_s in times_s], PERIOD_S)
            yield Figure(
                f"busiest over the mean, {name}",
                fleet.imbalance(began_s + duration_s),
                "x",
                ("<=", 1.05) if is_load else None,
                series=[(time_s, *each) for time_s, each in zip(times_s, loads, strict=True)],
            )
            moved = 100 * fleet.objects_moved() / objects
            yield Figure(f"objects moved, {name}", moved, "%", ("<=", 10) if is_load else ("=", 0))


def still(bench: Bench) -> Iterator[Figure]:
    """moves in ten minutes under even load, and under Zipf costs once they have settled"""
    objects = bench.size(2000, quick=200)
    settle_s, duration_s = bench.size(SETTLE_S, quick=8), bench.size(600, quick=16)
    with bench.cluster() as cluster:
        even, zipf = (Ring(cluster, name, balance="Load") for name in ("even", "zipf"))
        dealt = [SHARDS[number % len(SHARDS)] for number in range(objects)]
        seed_steady(even, [TOTAL_LOAD * PERIOD_S / objects] * objects, dealt)
        seed_steady(zipf, zipf_costs_s(objects), zipf.place(SHARDS, range(objects)))
        (level, skewed), webhook = start_steady(cluster, even, zipf)
        time.sleep(settle_s)
        settling = skewed.moves_begun(webhook)
        time.sleep(duration_s)
        webhook.check()

        yield Figure("moves under even load", level.moves_begun(webhook), "", ("=", 0))
        yield Figure("moves while Zipf costs settle", settling, "", (">=", 1))
        yield Figure("moves after that", skewed.moves_begun(webhook) - settling, "", ("=", 0))
        imbalance = skewed.imbalance(time.monotonic() - PERIOD_S)
        yield Figure("busiest over the mean at the end", imbalance, "x", ("<=", 1.05))


def drain_five(cluster: Cluster, objects: int, run: int) -> tuple[float, float, int]:
    """The time, the speed-up that the hash alone would allow, and the moves."""
    ring, names = Ring(cluster, f"burst-{run}", balance="Load"), shard_names(5)
    placed = ring.seed(names, range(objects), ready=False)
    changes = cluster.watch(widgets.path(ring.name))
    replicas = start_shards(ring, names, "call", 2)
    webhook = start_webhook_after(cluster, replicas, f"--ring={ring.name}")
    changes.wait_until(widgets.is_ready, objects)
    webhook.terminate()
    moves = webhook.log().count("reason=backlog")
    return drain_s(changes, replicas, objects), objects / max(map(placed.count, names)), moves


def burst(bench: Bench) -> Iterator[Figure]:
    """1,000 reconciles of 200 ms on 5 shards of 2 workers that take each other's queued work"""
    objects, count = bench.size(1000, quick=30), bench.size(3, quick=1)
    with bench.cluster() as cluster:
        cluster.add_namespace("alone")
        cluster.seed(unsharded("alone", objects, ready=False))
        changes = cluster.watch(widgets.path("alone"))
        flags = [NO_BUDGET, "--namespace=alone", "--max-concurrent-reconciles=2"]
        alone = start_workload(cluster, "call", *flags)
        runs = [drain_five(cluster, objects, run) for run in range(count)]
        one_s = drain_s(changes, [alone], objects)
    five_s, by_hash, moves = map(median, zip(*runs, strict=True))
    yield Figure("time, 1 shard", one_s, "s")
    yield Figure("time, 5 shards", five_s, "s")
    yield Figure("speed-up", one_s / five_s, "x", (">=", 4.85))
    yield Figure("speed-up that the hash alone allows", by_hash, "x")
    yield Figure("moves", moves)


def balancer(bench: Bench) -> Iterator[Figure]:
    """the balancer's core on a million objects and 100 shards, for two simulated minutes"""
    objects = bench.size(1_000_000, quick=10_000)
    command = [str(part) for part in (bench.programs.balancer, objects, 100, SETTLE_S)]
    result = json.loads(subprocess.check_output(command))
    yield Figure("busiest over the mean, by hash", result["before"], "x")
    yield Figure("busiest over the mean, after", result["after"], "x", ("<=", 1.05))
    yield Figure("moves", result["moves"], "", ("<=", objects / 10))
    yield Figure("CPU for a step, mean", result["meanStepS"] * 1e3, "ms")
    yield Figure("CPU for a step, longest", result["longestStepS"] * 1e3, "ms")
