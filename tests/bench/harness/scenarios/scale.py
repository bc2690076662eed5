"""What grows with the number of objects, and what must not."""

import time
from collections.abc import Iterator
from dataclasses import astuple, dataclass
from statistics import median

from ..api import Watch
from ..bench import Bench
from ..cluster import Cluster
from ..figures import Figure
from ..fleet import LEASES, Ring, shard_names, start_webhook
from ..process import Process, wait_for
from .peers import SETTLE_S, start_shardfleet, wait_for_reconciles

SHARDS = shard_names(4)
PAGE_SIZE = 500
RETRY_PERIOD_S = 2


@dataclass(frozen=True)
class Sync:
    wall_s: float
    cpu_s: float
    rss_mib: float

    def per_object(self, empty: "Sync", objects: int) -> dict[str, float]:
        return {
            "time": (self.wall_s - empty.wall_s) / objects * 1e6,
            "CPU": (self.cpu_s - empty.cpu_s) / objects * 1e6,
            "memory": (self.rss_mib - empty.rss_mib) / objects * 2**20,
        }


def sync_once(cluster: Cluster, namespace: str, objects: int) -> Sync:
    """One process that holds a whole namespace, from its start until all is reconciled."""
    began_s = time.monotonic()
    controller = start_shardfleet(cluster, objects, f"--namespace={namespace}")
    wait_for_reconciles(controller, objects)
    wall_s, cpu_s = time.monotonic() - began_s, controller.cpu_s()
    time.sleep(SETTLE_S)
    result = Sync(wall_s, cpu_s, controller.rss_mib())
    controller.terminate()
    return result


def sync(cluster: Cluster, namespace: str, objects: int, runs: int) -> Sync:
    samples = [astuple(sync_once(cluster, namespace, objects)) for _ in range(runs)]
    return Sync(*map(median, zip(*samples, strict=True)))


def start_shards(ring: Ring, placed: list[str]) -> list[Process]:
    counts = [placed.count(shard) for shard in SHARDS]
    replicas = [
        start_shardfleet(ring.cluster, count, *ring.flags(shard), f"--namespace={ring.name}")
        for shard, count in zip(SHARDS, counts, strict=True)
    ]
    for replica, count in zip(replicas, counts, strict=True):
        wait_for_reconciles(replica, count)
    time.sleep(SETTLE_S)
    return replicas


def count_lists(cluster: Cluster) -> int:
    return cluster.api.request_count(resource="widgets", verb="LIST")


def wait_for_sweep(cluster: Cluster, objects: int, lists_before: int) -> None:
    """Until the rebalancer has paged through every object, and stopped."""
    counts = [lists_before]

    def has_swept() -> bool:
        counts.append(count_lists(cluster))
        return counts[-1] - counts[0] >= objects / PAGE_SIZE and counts[-1] == counts[-2]

    wait_for("the rebalancer's sweep", has_swept, 900, period_s=5)


def webhook_peak_mib(cluster: Cluster, objects: int) -> float:
    lists_before = count_lists(cluster)
    webhook = start_webhook(cluster)
    wait_for_sweep(cluster, objects, lists_before)
    peak_mib = webhook.peak_rss_mib()
    webhook.terminate()
    return peak_mib


def measure_ring(ring: Ring, placed: list[str]) -> tuple[list[float], float]:
    """The RSS of each shard, and the webhook's at its peak."""
    replicas = start_shards(ring, placed)
    shards_mib = [replica.rss_mib() for replica in replicas]
    webhook_mib = webhook_peak_mib(ring.cluster, len(placed))
    for replica in replicas:
        replica.terminate()
    return shards_mib, webhook_mib


def longest_renewal_gap_s(leases: Watch) -> float:
    """Between two writes of one holder, as a watch saw them. Its release is the last."""
    last: dict[str, tuple[float, str | None]] = {}
    gaps_s = []
    for arrived_s, lease in leases.events:
        name = lease["metadata"]["name"]
        previous_s, holder = last.get(name, (0, None))
        if holder:
            gaps_s.append(arrived_s - previous_s)
        last[name] = arrived_s, lease["spec"].get("holderIdentity")
    return max(gaps_s)


def scale(bench: Bench) -> Iterator[Figure]:
    """cost per object at 100,000 against 10,000, each shard's part, and the webhook's memory"""
    small, medium, large = (bench.size(size, quick=size // 25) for size in (1000, 10_000, 100_000))
    runs = bench.size(5, quick=1)
    with bench.cluster() as cluster:
        ring = Ring(cluster, "scale")
        placed = ring.seed(SHARDS, range(1), ready=True)
        empty = sync(cluster, ring.name, 1, runs=1)
        placed += ring.seed(SHARDS, range(1, small), ready=True)
        _, small_webhook_mib = measure_ring(ring, placed)
        placed += ring.seed(SHARDS, range(small, medium), ready=True)
        at_medium = sync(cluster, ring.name, medium, runs=runs)
        placed += ring.seed(SHARDS, range(medium, large), ready=True)
        leases = cluster.watch(LEASES)
        at_large = sync(cluster, ring.name, large, runs=runs)
        shards_mib, large_webhook_mib = measure_ring(ring, placed)

    yield Figure("RSS with one object", empty.rss_mib, "MiB")
    yield Figure("RSS at 100,000", at_large.rss_mib, "MiB")
    for what, unit in (("time", "us"), ("CPU", "us"), ("memory", "bytes")):
        before, after = (
            at_medium.per_object(empty, medium)[what],
            at_large.per_object(empty, large)[what],
        )
        yield Figure(f"{what} per object at 10,000", before, unit)
        yield Figure(f"{what} per object at 100,000", after, unit)
        yield Figure(f"{what} per object, growth", after / before, "x", ("<=", 1.2))
    gap_s = longest_renewal_gap_s(leases)
    yield Figure("longest gap between renewals", gap_s, "s", ("<", 2 * RETRY_PERIOD_S))

    part = (max(shards_mib) - empty.rss_mib) / (at_large.rss_mib - empty.rss_mib)
    yield Figure("largest of 4 shards' memory, against 1/4", part * len(SHARDS), "x", ("<=", 1.1))
    yield Figure("webhook's peak RSS at 1,000", small_webhook_mib, "MiB")
    yield Figure("webhook's peak RSS at 100,000", large_webhook_mib, "MiB")
    yield Figure("webhook's growth", large_webhook_mib / small_webhook_mib, "x", ("<=", 1.1))
