"""What a resync through an HTTP hook costs the API server and the shard."""

import time
from collections import Counter
from collections.abc import Iterator

from .. import widgets
from ..bench import Bench
from ..figures import Figure
from ..fleet import NO_BUDGET, unsharded
from ..hook import Hook
from ..process import wait_for

RESYNC_S = 5


def hooks(bench: Bench) -> Iterator[Figure]:
    """writes and CPU when 1,000 steady objects with children are resynced through an HTTP hook"""
    objects = bench.size(1000, quick=50)
    with bench.cluster("--audit") as cluster:
        cluster.seed(unsharded("default", objects, ready=False))
        changes = cluster.watch(widgets.path("default"))
        hook = Hook(cluster, resync_period=f"{RESYNC_S}s")
        shard = hook.start_shard("--namespace=default", NO_BUDGET)
        changes.wait_until(widgets.is_ready, objects)
        time.sleep(1)

        steady_s, cpu_before_s, calls_before = time.time(), shard.cpu_s(), len(hook.called_for)

        def each_resynced_twice() -> bool:
            calls = Counter(hook.called_for[calls_before:])
            return len(calls) == objects and min(calls.values()) >= 2

        wait_for("two resyncs", each_resynced_twice, period_s=0.5)
        cpu_s, calls = shard.cpu_s() - cpu_before_s, len(hook.called_for) - calls_before
        shard.terminate()  # so that any write still queued reaches the log
        writes = [request for request in cluster.audited_requests() if request.is_write]

    late_writes = sum(write.received_s >= steady_s for write in writes)
    yield Figure("writes to reach the steady state", len(writes) - late_writes)
    yield Figure("resyncs", calls)
    yield Figure("writes during the resyncs", late_writes, "", ("=", 0))
    yield Figure("shard's CPU per reconcile, hook included", cpu_s / calls * 1e3, "ms", ("<", 1))
