"""What replacing a shard's leader costs the objects that stay on it. All at the defaults."""

import itertools
import os
import signal
import time
from collections.abc import Iterator, Sequence
from statistics import median

from .. import widgets
from ..bench import Bench
from ..cluster import Cluster
from ..figures import Figure
from ..fleet import Ring, starts, wait_for_starts
from ..process import Process, wait_for
from .failover import start_standby, takeovers_s

BYSTANDER = widgets.name(1)  # the workload is slow for the first


def wait_of_a_change_s(ring: Ring, replicas: Sequence[Process], revision: int) -> float:
    changed_s = time.monotonic()
    ring.cluster.api.patch(widgets.path(ring.name, BYSTANDER), widgets.revise(revision))

    def since_s() -> list[float]:
        begun = (start for each in replicas for start in starts(each) if start.name == BYSTANDER)
        return [start.at_s - changed_s for start in begun if start.at_s > changed_s]

    wait_for("a reconcile", since_s)
    return min(since_s())


def beside_a_long_reconcile(cluster: Cluster, objects: int, watch_s: int) -> list[float]:
    """The leader is told to stop during a 60 s reconcile, while another object keeps changing.

    Returns how long each of those changes waited for its reconcile.
    """
    ring = Ring(cluster, "rollout")
    ring.seed(["only"], range(objects), ready=True)
    leader = ring.start_shard("only", "slow", "--graceful-shutdown-timeout=2m")
    wait_for_starts([leader], objects)
    replicas = [leader, start_standby(ring, "only")]

    waits_s = []
    end_s = time.monotonic() + watch_s
    for revision in itertools.count(2):
        if revision == 5:
            os.kill(leader.pid, signal.SIGTERM)
        waits_s.append(wait_of_a_change_s(ring, replicas, revision))
        if time.monotonic() > end_s:
            break
    leader.kill()
    return waits_s


def rollout(bench: Bench) -> Iterator[Figure]:
    """a planned takeover, and an object's wait beside a 60 s reconcile; for a current etcd"""
    objects = bench.size(1000, quick=50)
    with bench.cluster() as cluster:
        handovers_s = takeovers_s(cluster, objects, bench.size(9, quick=1), crash=False)
        waits_s = beside_a_long_reconcile(cluster, objects, bench.size(65, quick=3))

    yield Figure("planned takeover, median", median(handovers_s) * 1e3, "ms", ("<", 100))
    yield Figure("planned takeover, worst", max(handovers_s) * 1e3, "ms")
    yield Figure("beside a 60 s reconcile, longest wait", max(waits_s), "s", ("<", 1))
