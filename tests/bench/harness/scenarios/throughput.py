"""How a burst of slow reconciles speeds up with more workers and more shards."""

from collections.abc import Iterator, Sequence
from statistics import median

from .. import widgets
from ..api import Watch
from ..bench import Bench
from ..cluster import Cluster
from ..figures import Figure
from ..fleet import NO_BUDGET, Ring, shard_names, start_workload, starts, unsharded
from ..process import Process

WORKER_COUNTS = (1, 5, 10, 50, 100, 256)
WORKER_TARGETS = {5: (">=", 4.8), 10: (">=", 9.0)}
SHARD_COUNTS = (1, 2, 3, 4, 5)
SHARD_TARGETS = {5: (">=", 4.2)}


def drain_s(changes: Watch, replicas: Sequence[Process], objects: int) -> float:
    """From the start of the first reconcile until the last status is seen on a watch."""
    last_s = max(changes.wait_until(widgets.is_ready, objects).values())
    first_s = min(start.at_s for replica in replicas for start in starts(replica))
    changes.close()
    for replica in replicas:
        replica.terminate()
    return last_s - first_s


def drain_with_workers(cluster: Cluster, count: int, objects: int) -> tuple[float, float]:
    """Also returns the CPU time that the control plane used meanwhile."""
    namespace = f"workers-{count}"
    cluster.add_namespace(namespace)
    cluster.seed(unsharded(namespace, objects, ready=False))
    changes = cluster.watch(widgets.path(namespace))
    flags = [NO_BUDGET, f"--namespace={namespace}", f"--max-concurrent-reconciles={count}"]
    before_s = cluster.server_cpu_s()
    took_s = drain_s(changes, [start_workload(cluster, "call", *flags)], objects)
    return took_s, cluster.server_cpu_s() - before_s


def workers(bench: Bench) -> Iterator[Figure]:
    """300 reconciles of 200 ms on 1 to 256 workers"""
    objects = bench.size(300, quick=20)
    with bench.cluster() as cluster:
        runs = {count: drain_with_workers(cluster, count, objects) for count in WORKER_COUNTS}
    serial_s, _ = runs[1]
    for count, (took_s, server_s) in runs.items():
        yield Figure(f"time, {count} workers", took_s, "s")
        yield Figure(
            f"speed-up, {count} workers", serial_s / took_s, "x", WORKER_TARGETS.get(count)
        )
        yield Figure(f"control plane's CPU, {count} workers", server_s / took_s, "cores")


def drain_with_shards(cluster: Cluster, objects: int, run: int) -> dict[int, float]:
    """Each ring's name is part of its objects' keys, so every run has another placement."""
    took_s = {}
    for count in SHARD_COUNTS:
        ring, names = Ring(cluster, f"run-{run}-of-{count}"), shard_names(count)
        ring.seed(names, range(objects), ready=False)
        changes = cluster.watch(widgets.path(ring.name))
        flags = [NO_BUDGET, "--max-concurrent-reconciles=2"]
        replicas = [ring.start_shard(name, "call", *flags) for name in names]
        took_s[count] = drain_s(changes, replicas, objects)
    return took_s


def shards(bench: Bench) -> Iterator[Figure]:
    """1,000 reconciles of 200 ms on 1 to 5 shards of 2 workers"""
    objects, count = bench.size(1000, quick=30), bench.size(5, quick=1)
    with bench.cluster() as cluster:
        runs = [drain_with_shards(cluster, objects, run) for run in range(count)]
    for size in SHARD_COUNTS:
        speed_up = median(run[1] / run[size] for run in runs)
        yield Figure(f"time, {size} shards", median(run[size] for run in runs), "s")
        yield Figure(f"speed-up, {size} shards", speed_up, "x", SHARD_TARGETS.get(size))
