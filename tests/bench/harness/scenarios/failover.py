"""How long work stops when a leader goes, and how soon a stray is placed. All at the defaults."""

import time
from collections.abc import Iterator
from statistics import median

from .. import widgets
from ..bench import Bench
from ..cluster import Cluster
from ..figures import Figure
from ..fleet import LEASES, Ring, shard_names, start_webhook, starts, wait_for_starts
from ..process import Process, free_port, is_serving, wait_for

LEASE_DURATION_S = 15


def start_standby(ring: Ring, shard: str) -> Process:
    port = free_port()
    standby = ring.start_shard(shard, "idle", f"--health-probe-bind-address=127.0.0.1:{port}")
    wait_for("the standby's cache", lambda: is_serving(port, "/readyz"))
    time.sleep(1)
    return standby


def wait_for_renewal(ring: Ring, shard: str) -> None:
    """A crash just after a renewal leaves the longest wait."""
    lease = f"{ring.name}.{shard}"
    leases = ring.cluster.watch(LEASES)
    wait_for(
        "a renewal",
        lambda: leases.first_seen(lambda item: item["metadata"]["name"] == lease),
        period_s=0.002,
    )
    leases.close()


def takeovers_s(cluster: Cluster, objects: int, runs: int, *, crash: bool) -> list[float]:
    """From the signal to the standby's first reconcile. Each standby leads in the next run."""
    ring = Ring(cluster, "sigkill" if crash else "sigterm")
    ring.seed(["only"], range(objects), ready=True)
    leader = ring.start_shard("only", "idle")
    gaps_s = []
    for _ in range(runs):
        wait_for_starts([leader], objects)
        standby = start_standby(ring, "only")
        wait_for_renewal(ring, "only")
        signalled_s = time.monotonic()
        (leader.kill if crash else leader.terminate)()
        wait_for_starts([standby], 1)
        gaps_s.append(min(start.at_s for start in starts(standby)) - signalled_s)
        leader = standby
    leader.terminate()
    return gaps_s


def evacuation_s(cluster: Cluster, objects: int) -> float:
    """From the crash of a shard until the last of its objects has another's label."""
    ring, (lost, survivor) = Ring(cluster, "evacuate"), shard_names(2)
    ring.seed_shard(lost, [lost, survivor], objects)
    victim = ring.start_shard(lost, "idle")
    ring.start_shard(survivor, "idle")
    wait_for_starts([victim], objects)
    start_webhook(cluster)
    ring.wait_until_admitting([lost, survivor])

    changes = cluster.watch(widgets.path(ring.name))
    wait_for_renewal(ring, lost)
    killed_s = time.monotonic()
    victim.kill()
    moved = changes.wait_until(lambda item: ring.shard_of(item) == survivor, objects, 120)
    return max(moved.values()) - killed_s


def stray_delays_s(cluster: Cluster, count: int) -> list[float]:
    """Each object goes straight into etcd, as if admission had been down."""
    ring = Ring(cluster, "strays")
    ring.start_shard("only", "idle")
    ring.wait_until_admitting(["only"])
    changes = cluster.watch(widgets.path(ring.name))
    delays_s = []
    for number in range(count):
        stored_s = time.monotonic()
        cluster.seed([widgets.stored(ring.name, number, {}, ready=True)])
        placed = changes.wait_until(ring.shard_of, number + 1)
        delays_s.append(placed[widgets.name(number)] - stored_s)
    return delays_s


def failover(bench: Bench) -> Iterator[Figure]:
    """takeover after SIGTERM and SIGKILL, evacuation of a dead shard, and placing a stray"""
    objects = bench.size(1000, quick=50)
    with bench.cluster() as cluster:
        handovers_s = takeovers_s(cluster, objects, bench.size(5, quick=1), crash=False)
        crashes_s = takeovers_s(cluster, objects, bench.size(2, quick=1), crash=True)
    with bench.cluster() as cluster:
        moved_s = evacuation_s(cluster, objects)
        strays_s = stray_delays_s(cluster, bench.size(50, quick=5))

    yield Figure("SIGTERM to first reconcile, median", median(handovers_s) * 1e3, "ms")
    yield Figure("SIGTERM to first reconcile, worst", max(handovers_s) * 1e3, "ms", ("<", 250))
    yield Figure(
        "SIGKILL with a standby, worst", max(crashes_s), "s", ("<=", LEASE_DURATION_S + 0.5)
    )
    yield Figure("SIGKILL with no standby, all moved", moved_s, "s", ("<=", 40))
    yield Figure("stray placed, median", median(strays_s) * 1e3, "ms")
    yield Figure("stray placed, worst", max(strays_s) * 1e3, "ms", ("<", 1000))
