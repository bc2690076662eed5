"""How a pool's spare stands in for a leader that goes. All at the defaults."""

import time
from collections.abc import Iterator

from ..bench import Bench
from ..figures import Figure
from ..fleet import Ring, shard_names, start_webhook, start_workload, starts, wait_for_starts
from ..process import Process, free_port, is_serving, wait_for
from .failover import LEASE_DURATION_S, wait_for_renewal

CROWD = 16


def start_pooled(ring: Ring, *flags: str) -> Process:
    own = (f"--ring={ring.name}", "--pool", f"--namespace={ring.name}")
    return start_workload(ring.cluster, "idle", *own, *flags)


def start_spare(ring: Ring) -> Process:
    port = free_port()
    spare = start_pooled(ring, f"--health-probe-bind-address=127.0.0.1:{port}")
    wait_for("the spare", lambda: is_serving(port, "/readyz"))
    return spare


def all_served_at_s(replica: Process, objects: int) -> float:
    wait_for_starts([replica], objects)
    first_starts = {start.name: start.at_s for start in reversed(starts(replica))}
    assert len(first_starts) == objects
    return max(first_starts.values())


def cold_start_s(ring: Ring) -> float:
    """From starting one replica for each shard at once, until every shard has a leader."""
    shards = shard_names(CROWD)
    for number, shard in enumerate(shards):
        ring.store([(number, shard)], ready=True)
    began_s = time.monotonic()
    replicas = [start_pooled(ring) for _ in shards]
    return max(all_served_at_s(replica, 1) for replica in replicas) - began_s


def spare(bench: Bench) -> Iterator[Figure]:
    """a pool's spare takes over a killed shard, and a stopped one; many spares start at once"""
    objects = bench.size(5000, quick=100)
    with bench.cluster("--audit") as cluster:
        ring, (lost, other) = Ring(cluster, "pool", pool={"shards": 2}), shard_names(2)
        ring.seed_shard(lost, [lost, other], objects)
        ring.start_shard(other, "idle")
        wait_for_renewal(ring, other)
        victim = start_pooled(ring)
        wait_for_starts([victim], objects)
        webhook = start_webhook(cluster)  # would fail the objects over, were the spare late
        ring.wait_until_admitting([lost, other])

        first = start_spare(ring)
        wait_for_renewal(ring, lost)
        killed_s, killed_wall_s = time.monotonic(), time.time()
        victim.kill()
        crash_s = all_served_at_s(first, objects) - killed_s

        second = start_spare(ring)
        stopped_s = time.monotonic()
        first.terminate()
        rollout_s = all_served_at_s(second, objects) - stopped_s
        writes = sum(
            request.is_write and request.resource == "widgets"
            for request in cluster.audited_requests()
            if request.received_s >= killed_wall_s
        )
        webhook.kill()  # or it would move the objects that show each shard to be served
        cold_s = cold_start_s(Ring(cluster, "crowd", pool={"shards": CROWD}))

    yield Figure(f"SIGKILL to all {objects} served", crash_s, "s", ("<=", LEASE_DURATION_S + 3))
    yield Figure(f"SIGTERM to all {objects} served", rollout_s, "s")
    yield Figure("writes to them", writes, "", ("=", 0))
    yield Figure(f"{CROWD} spares start, to all shards served", cold_s, "s")
