"""A pool that sizes itself: with real processes, and over a simulated day."""

import bisect
import itertools
import json
import random
import subprocess
import time
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from .. import widgets
from ..api import in_parallel
from ..bench import Bench
from ..cluster import Cluster
from ..figures import Figure
from ..fleet import (
    NO_BUDGET,
    RINGS,
    Ring,
    shard_names,
    start_webhook,
    start_workload,
    starts,
    wait_for_starts,
)
from ..process import BenchError, Process, free_port, is_listening, metric, wait_for

DEPLOYMENTS = "/apis/apps/v1/namespaces/default/deployments"
OBJECTS = 200
CALL_S = 0.2  # as in tests/bench/workload.c
TARGET_S = 2
CALLS_A_SECOND = 2.5  # which keep half of a shard's one worker busy
POD_START_S = 5
CREATE_S, BEFORE_S = 12, 4  # for the objects to be created, and then at the low load


class Deployment:
    """Stands in for Kubernetes: it starts replicas after a delay, and stops spares."""

    def __init__(self, ring: Ring, replicas: int, workload: str, workers: int) -> None:
        self.ring, self.workload, self.workers = ring, workload, workers
        self.started: list[Process] = []
        self.sizes: list[tuple[float, int]] = []  # the pool's, over time
        self._running: dict[int, Process] = {}  # by metrics port
        self._pending_s: list[float] = [0] * replicas
        labels = {"app": ring.name}
        pod = {
            "metadata": {"labels": labels},
            "spec": {"containers": [{"name": "c", "image": "c"}]},
        }
        spec = {"replicas": replicas, "selector": {"matchLabels": labels}, "template": pod}
        ring.cluster.api.create(DEPLOYMENTS, {"metadata": {"name": ring.name}, "spec": spec})
        self.reconcile()

    def reconcile(self) -> None:
        api, name = self.ring.cluster.api, self.ring.name
        self.sizes.append((time.monotonic(), api.get(f"{RINGS}/{name}/scale")["spec"]["replicas"]))
        wanted = api.get(f"{DEPLOYMENTS}/{name}/scale")["spec"]["replicas"]
        lacking = max(wanted - len(self._running), 0)
        self._pending_s = [*self._pending_s, *[time.monotonic() + POD_START_S] * lacking][:lacking]
        while self._pending_s and self._pending_s[0] <= time.monotonic():
            del self._pending_s[0]
            self._start()
        for port in list(self._running):
            if (
                len(self._running) > wanted
                and is_listening(port)
                and metric(port, "shardfleet_spare")
            ):
                self._running.pop(port).terminate()

    def _start(self) -> None:
        port, name = free_port(), self.ring.name
        flags = [f"--ring={name}", "--pool", f"--namespace={name}", NO_BUDGET]
        flags += [f"--max-concurrent-reconciles={self.workers}"]
        flags += [f"--metrics-bind-address=127.0.0.1:{port}"]
        self._running[port] = start_workload(self.ring.cluster, self.workload, *flags)
        self.started.append(self._running[port])


def due_times_s(rise_s: float, peak_s: int, after_s: int) -> dict[int, list[float]]:
    """When each object has work, by its number. The load needs no requests, so none can slow it."""
    chance, due = random.Random(1), defaultdict(list)
    time_s = rise_s - BEFORE_S
    while time_s < rise_s + peak_s + after_s:
        due[chance.randrange(OBJECTS)].append(round(time_s, 3))
        time_s += 1 / CALLS_A_SECOND / (10 if rise_s <= time_s < rise_s + peak_s else 1)
    return due


def pooled_ring(cluster: Cluster, balance: str, shards: int) -> Ring:
    name = balance.lower()
    pool = {
        "shards": shards,
        "scaleTargetRef": {"kind": "Deployment", "name": name},
        "autoscale": {"max": 16, "targetWait": f"{TARGET_S}s"},
    }
    return Ring(cluster, name, balance=balance, pool=pool)


def create_widgets(ring: Ring, due: Mapping[int, list[float]], from_s: float) -> None:
    def create(number: int) -> None:
        schedule = {"from": round(from_s * 1e3), "due": [round(t * 1e3) for t in due[number]]}
        widget = widgets.new(ring.name, number)
        widget["metadata"] |= ring.assignment("shard-0")
        widget["metadata"]["annotations"]["schedule"] = json.dumps(schedule)
        ring.cluster.api.create(widgets.path(ring.name), widget)

    in_parallel(create, due)


def starts_by_object(replicas: Sequence[Process], from_s: float) -> dict[str, list[float]]:
    begun = defaultdict(list)
    for start in itertools.chain.from_iterable(map(starts, replicas)):
        if start.at_s >= from_s:
            begun[start.name].append(start.at_s)
    return defaultdict(list, {name: sorted(times_s) for name, times_s in begun.items()})


def wait_s(due_s: float, starts_s: Sequence[float]) -> float:
    index = bisect.bisect(starts_s, due_s)
    return (starts_s[index] if index < len(starts_s) else time.monotonic()) - due_s


def judge(
    pool: Deployment, due: Mapping[int, list[float]], rise_s: float, peak_s: int
) -> Iterator[Figure]:
    begun = starts_by_object(pool.started, rise_s - BEFORE_S)
    overlaps = sum(b - a < CALL_S for each in begun.values() for a, b in itertools.pairwise(each))
    waits = sorted(
        (due_s - rise_s, wait_s(due_s, begun[widgets.name(number)]))
        for number, times_s in due.items()
        for due_s in times_s
    )
    at_peak = [(at_s, wait) for at_s, wait in waits if at_s < peak_s]
    back_s = max((at_s + wait for at_s, wait in at_peak if wait > TARGET_S), default=0)
    sizes = [size for size, _ in itertools.groupby(size for _, size in pool.sizes)]
    turns = sum((a < b) != (b < c) for a, b, c in zip(sizes, sizes[1:], sizes[2:], strict=False))

    yield Figure("wait back under its target after", back_s, "s", ("<=", 60), series=waits)
    yield Figure("longest wait", max(wait for _, wait in at_peak), "s")
    yield Figure("longest wait after the peak", max(wait for _, wait in waits[len(at_peak) :]), "s")
    series = [(at_s - rise_s, size) for at_s, size in pool.sizes]
    yield Figure("shards, most", max(sizes), series=series)
    yield Figure("shards at the end", sizes[-1], "", ("<=", 2))
    yield Figure("changes of direction", turns, "", ("=", 1))
    yield Figure("overlapping reconciles", overlaps, "", ("=", 0))


def autoscale(bench: Bench) -> Iterator[Figure]:
    """a pool's wait and size as its load rises tenfold and falls again, under Hash and Load"""
    peak_s, after_s = bench.size(70, quick=20), bench.size(300, quick=1)
    with bench.cluster() as cluster:
        pools = {
            name: Deployment(pooled_ring(cluster, name, 1), replicas=2, workload="due", workers=1)
            for name in ("Hash", "Load")
        }
        replicas = [replica for pool in pools.values() for replica in pool.started]
        wait_for("leaders", lambda: sum("msg=leading" in r.log() for r in replicas) == len(pools))
        from_s = time.monotonic() + CREATE_S
        rise_s = from_s + BEFORE_S
        due = due_times_s(rise_s, peak_s, after_s)
        for pool in pools.values():
            create_widgets(pool.ring, due, from_s)
        start_webhook(cluster)
        wait_for_starts(replicas, len(pools) * len(due))
        if time.monotonic() > from_s:
            raise BenchError("the machine is too busy: the load began before the timers were set")
        while time.monotonic() < rise_s + peak_s + after_s + TARGET_S:
            for pool in pools.values():
                pool.reconcile()
            time.sleep(0.5)
        for name, pool in pools.items():
            for figure in judge(pool, due, rise_s, peak_s):
                yield replace(figure, name=f"{name}: {figure.name}")


def shrink(bench: Bench) -> Iterator[Figure]:
    """a pool of 3 shards and 2,000 mostly quiet objects shrinks, while a few of them change"""
    objects, duration_s = bench.size(2000, quick=100), bench.size(260, quick=10)
    with bench.cluster() as cluster:
        ring = pooled_ring(cluster, "Hash", 3)
        ring.seed(shard_names(3), range(objects), ready=True)
        pool = Deployment(ring, replicas=4, workload="call", workers=5)
        wait_for_starts(pool.started, objects)
        start_webhook(cluster)

        sent_s, began_s = {}, time.monotonic()
        for name in map(widgets.name, range(2 * duration_s)):
            pool.reconcile()
            sent_s[name] = time.monotonic()
            cluster.api.patch(widgets.path(ring.name, name), widgets.revise(2))
            time.sleep(max(0, began_s + len(sent_s) / 2 - time.monotonic()))
        begun = starts_by_object(pool.started, began_s)
        longest_s = max(wait_s(at_s, begun[name]) for name, at_s in sent_s.items())

    sizes = [size for _, size in pool.sizes]
    yield Figure("longest wait of a change", longest_s, "s", ("<=", TARGET_S))
    yield Figure("times it grew", sum(a < b for a, b in itertools.pairwise(sizes)), "", ("=", 0))
    yield Figure("shards at the end", sizes[-1], "", ("<", 3))


def day(bench: Bench) -> Iterator[Figure]:
    """shard-hours over a simulated day, beside the smallest fixed pool that meets the target"""
    result = json.loads(subprocess.check_output([bench.programs.day]))
    target_s = result["target_ms"] / 1e3
    for curve in ("office", "sine"):
        scaled, fixed = result[curve]["autoscaled"], result[curve]["fixed"]
        ratio = scaled["shard_hours"] / fixed["shard_hours"]
        yield Figure(f"{curve}: mean load over the peak", result[curve]["mean_of_peak"], "x")
        yield Figure(f"{curve}: fixed pool", fixed["largest"], "shards")
        # A sine's mean is itself over half of its peak.
        half = ("<=", 0.5) if curve == "office" else None
        yield Figure(f"{curve}: shard-hours over the fixed pool's", ratio, "x", half)
        yield Figure(f"{curve}: wait, p99.9", scaled["p999_ms"] / 1e3, "s", ("<=", target_s))
        yield Figure(f"{curve}: wait, p99.9, fixed pool", fixed["p999_ms"] / 1e3, "s")
        yield Figure(f"{curve}: longest wait", scaled["longest_ms"] / 1e3, "s")
        yield Figure(f"{curve}: resizes", scaled["ups"] + scaled["downs"])
