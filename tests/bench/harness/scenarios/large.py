"""A quarter of a million objects on ten shards, all on one machine."""

import time
from collections import Counter
from collections.abc import Iterator, Mapping
from statistics import median

from .. import widgets
from ..bench import Bench
from ..cluster import Cluster
from ..figures import Figure
from ..fleet import LEASES, Ring, shard_names, start_webhook, starts
from ..process import Process, wait_for
from .scale import RETRY_PERIOD_S, longest_renewal_gap_s, wait_for_sweep

SHARDS = shard_names(10)
ETCD_QUOTA = "--quota-backend-bytes=8589934592"
# The API server keeps every object decoded. Left alone, Go would let its heap grow to twice that.
SERVER_MEMORY_LIMIT = "12GiB"


def wait_for_leaders(cluster: Cluster) -> None:
    def all_lead() -> bool:
        leases = cluster.api.get(LEASES)["items"]
        return sum(bool(lease["spec"].get("holderIdentity")) for lease in leases) >= len(SHARDS)

    wait_for("every shard to hold its Lease", all_lead)


def wait_until_served(shards: Mapping[str, Process], count: int) -> None:
    """Looks seldom, since reading the shards' output takes CPU from them."""

    def all_served() -> bool:
        return sum(len(shard.lines()) for shard in shards.values()) >= count

    wait_for(f"{count} reconciles", all_served, 900, period_s=1)


def create(ring: Ring, numbers: range) -> dict[str, float]:
    """Returns when each was sent."""
    sent_s = {}
    for number in numbers:
        sent_s[widgets.name(number)] = time.monotonic()
        ring.cluster.api.create(widgets.path(ring.name), widgets.new(ring.name, number))
    return sent_s


def check_reconciles(shards: Mapping[str, Process], placed: list[str]) -> Iterator[Figure]:
    owners = {widgets.name(number): shard for number, shard in enumerate(placed)}
    runs = [(start.name, name) for name, shard in shards.items() for start in starts(shard)]
    counts = Counter(name for name, _ in runs)
    once = sum(counts[name] == 1 for name in owners)
    yield Figure("objects reconciled exactly once", once, target=("=", len(owners)))
    astray = sum(owners[name] != shard for name, shard in runs)
    yield Figure("reconciles on another shard than the object's", astray, target=("=", 0))


def large(bench: Bench) -> Iterator[Figure]:
    """250,000 objects on 10 shards that balance their load; needs 14 GiB of memory"""
    objects, creates = bench.size(250_000, quick=5000), bench.size(200, quick=20)
    env = {
        "KUBEBUILDER_ASSETS": str(bench.programs.current_etcd.parent),
        "GOMEMLIMIT": SERVER_MEMORY_LIMIT,
    }
    with bench.cluster("--etcd-flag", ETCD_QUOTA, env=env) as cluster:
        ring = Ring(cluster, "large", balance="Load")
        placed = ring.seed(SHARDS, range(objects), ready=True)
        leases = cluster.watch(LEASES)

        began_s = time.monotonic()
        shards = {name: ring.start_shard(name, "idle") for name in SHARDS}
        wait_for_leaders(cluster)
        webhook = start_webhook(cluster)
        wait_until_served(shards, objects)
        sync_cpu_s = sum(shard.cpu_s() for shard in shards.values())
        wait_for_sweep(cluster, objects, lists_before=0)

        ring.wait_until_admitting(SHARDS)
        new = range(objects, objects + creates)
        sent_s = create(ring, new)
        wait_until_served(shards, objects + creates)

        first_s = {start.name: start.at_s for shard in shards.values() for start in starts(shard)}
        served_s = max(at_s for name, at_s in first_s.items() if name not in sent_s) - began_s
        yield Figure("time until all are served", served_s, "s")
        yield Figure("CPU of all shards until then", sync_cpu_s, "s")
        yield from check_reconciles(shards, placed + ring.place(SHARDS, new))
        waits_ms = [(first_s[name] - at_s) * 1e3 for name, at_s in sent_s.items()]
        yield Figure("create to reconcile, p50", median(waits_ms), "ms")
        moves = cluster.api.request_count(resource="widgets", verb="PATCH")
        yield Figure("writes to objects by the fleet", moves, target=("=", 0))
        gap_s = longest_renewal_gap_s(leases)
        yield Figure("longest gap between renewals", gap_s, "s", ("<", 2 * RETRY_PERIOD_S))

        largest = max(shards.values(), key=Process.peak_rss_mib)
        yield Figure("largest shard's RSS", largest.rss_mib(), "MiB")
        yield Figure("largest shard's peak RSS", largest.peak_rss_mib(), "MiB")
        yield Figure("webhook's peak RSS", webhook.peak_rss_mib(), "MiB")
        yield Figure("API server's peak RSS", cluster.server_peak_rss_mib(), "MiB")
