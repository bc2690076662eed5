"""How soon an event becomes a reconcile, and how many reconciles a burst of them becomes."""

import time
from bisect import bisect
from collections import Counter
from collections.abc import Iterator
from statistics import median

from .. import widgets
from ..bench import Bench
from ..cluster import Cluster
from ..figures import Figure, percentile
from ..fleet import start_workload, starts, unsharded, wait_for_starts
from ..process import BenchError, Process
from ..relay import Relay

OTHER_STREAMS = ("configmaps", "secrets", "serviceaccounts", "endpoints")
BURST_S = 0.5
QUIET_S = 3  # three times the debounce


def start_behind(cluster: Cluster, relay: Relay) -> Process:
    """It takes no Lease, so that the relay carries nothing but watch events."""
    direct = (cluster.directory / "kubeconfig").read_text()
    relayed = cluster.directory / "relayed-kubeconfig"
    relayed.write_text(direct.replace(f":{cluster.api.port}\n", f":{relay.port}\n"))
    flags = [f"--kubeconfig={relayed}", "--namespace=default", "--leader-elect=false"]
    return start_workload(cluster, "idle", *flags)


def latency(bench: Bench) -> Iterator[Figure]:
    """from a watch event's first byte to the start of its reconcile"""
    objects = bench.size(1000, quick=50)
    with bench.cluster() as cluster:
        cluster.seed(unsharded("default", objects, ready=True))
        relay = Relay(cluster.api.port)
        cluster.cleanup.callback(relay.close)
        shard = start_behind(cluster, relay)
        wait_for_starts([shard], objects)
        time.sleep(1)

        changed_s = {}
        for name in map(widgets.name, range(objects)):
            changed_s[name] = time.monotonic()
            cluster.api.patch(widgets.path("default", name), widgets.revise(2))
            time.sleep(0.015)
        wait_for_starts([shard], 2 * objects)
        reconciles = starts(shard)[objects:]

    def event_s(name: str) -> float:
        """The first delivery after the change was sent. No later one can be its event's start."""
        deliveries = relay.delivered_s
        return deliveries[min(bisect(deliveries, changed_s[name]), len(deliveries) - 1)]

    delays_ms = [(start.at_s - event_s(start.name)) * 1e3 for start in reconciles]
    yield Figure("event to reconcile, p50", median(delays_ms), "ms")
    yield Figure("event to reconcile, p95", percentile(delays_ms, 95), "ms", ("<", 1))
    yield Figure("event to reconcile, p99", percentile(delays_ms, 99), "ms")


def touch_each_stream(cluster: Cluster, namespace: str, name: str) -> float:
    """Returns how long it took."""
    began_s = time.monotonic()
    cluster.api.patch(widgets.path(namespace, name), widgets.revise(2))
    for resource in OTHER_STREAMS:
        time.sleep(BURST_S / 8)
        path = f"/api/v1/namespaces/{namespace}/{resource}/{name}"
        cluster.api.patch(path, {"metadata": {"labels": {"touched": "yes"}}})
    return time.monotonic() - began_s


def count_reconciles(cluster: Cluster, delay: str, objects: int) -> tuple[int, int, float]:
    """The most that any object got at start-up and for a burst, and the longest burst."""
    namespace, names = f"debounce-{delay}", [widgets.name(number) for number in range(objects)]
    cluster.add_namespace(namespace)
    cluster.seed(unsharded(namespace, objects, ready=True))
    for resource in OTHER_STREAMS:
        for name in names:
            cluster.api.create(
                f"/api/v1/namespaces/{namespace}/{resource}", {"metadata": {"name": name}}
            )

    shard = start_workload(cluster, "streams", f"--namespace={namespace}", f"--debounce={delay}")
    wait_for_starts([shard], objects)
    time.sleep(QUIET_S)
    at_start = Counter(start.name for start in starts(shard))
    longest_s = max(touch_each_stream(cluster, namespace, name) for name in names)
    time.sleep(QUIET_S)
    for_burst = Counter(start.name for start in starts(shard)) - at_start
    shard.terminate()
    if len(at_start) < objects or len(for_burst) < objects:
        raise BenchError("an object was not reconciled")
    return max(at_start.values()), max(for_burst.values()), longest_s


def debounce(bench: Bench) -> Iterator[Figure]:
    """reconciles per object when 5 streams touch it within 0.5 s"""
    objects = bench.size(20, quick=3)
    with bench.cluster() as cluster:
        _, undebounced, _ = count_reconciles(cluster, "0s", objects)
        at_start, for_burst, longest_s = count_reconciles(cluster, "1s", objects)
    yield Figure("longest burst", longest_s, "s")
    yield Figure("reconciles per burst, no debounce", undebounced)
    yield Figure("reconciles per burst, debounce 1s", for_burst, "", ("=", 1))
    yield Figure("reconciles at start-up, debounce 1s", at_start, "", ("=", 1))
