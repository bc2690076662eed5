"""What one tenant's flood costs another, under each kind of isolation."""

import random
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial
from statistics import median

from .. import widgets
from ..api import Json
from ..bench import Bench
from ..cluster import Cluster
from ..figures import Figure, percentile
from ..fleet import Ring, start_workload, starts, wait_for_leaders
from ..hook import Hook
from ..process import BenchError, Process, wait_for

RECONCILE_MS = 200
NEW_CRD_S = 2  # for this long, the API server holds each create of a new kind for as long again


@dataclass(frozen=True)
class Setup:
    """What serves a quiet and a noisy namespace, and what admission adds to the Widgets of each."""

    replicas: list[Process]  # the first serves the noisy one
    quiet_metadata: dict[str, Json] = field(default_factory=dict)
    noisy_metadata: dict[str, Json] = field(default_factory=dict)


def one_shard(cluster: Cluster, quiet: str, noisy: str, flags: tuple[str, ...] = ()) -> Setup:
    for namespace in (quiet, noisy):
        cluster.add_namespace(namespace, app="widget")
    namespaces = [f"--namespace={quiet}", f"--namespace={noisy}"]
    return Setup([start_workload(cluster, "call", *namespaces, *flags)])


def dedicated_shard(cluster: Cluster, quiet: str, noisy: str) -> Setup:
    ring = Ring(cluster, noisy, shards=[{"name": "own", "tenants": [quiet]}])
    cluster.add_namespace(quiet, ring=ring.name)
    replicas = [
        ring.start_shard("shared", "call"),
        start_workload(cluster, "call", *ring.flags("own"), "--dedicated", f"--namespace={quiet}"),
    ]
    return Setup(replicas, ring.assignment("own"), ring.assignment("shared"))


SETUPS: dict[str, Callable[[Cluster, str, str], Setup]] = {
    "idle": one_shard,
    "one tenant": partial(one_shard, flags=("--tenant-label=app",)),
    "fair": one_shard,
    "fair with a cap": partial(one_shard, flags=("--max-reconciles-per-tenant=4",)),
    "dedicated shard": dedicated_shard,
}


def create_widgets(cluster: Cluster, namespace: str, count: int, metadata: dict[str, Json]) -> None:
    """Wait for the leaders first: a batch shares one version, and a first list may show half."""
    cluster.seed(
        widgets.stored(namespace, number, metadata, ready=False) for number in range(count)
    )


def quiet_waits_ms(cluster: Cluster, mode: str, flood: int, samples: int) -> list[float]:
    """From sending each change of the quiet tenant until a watch shows it Ready."""
    quiet, noisy = (f"{role}-{mode.replace(' ', '-')}" for role in ("quiet", "noisy"))
    setup = SETUPS[mode](cluster, quiet, noisy)
    wait_for_leaders(*setup.replicas)
    changes = cluster.watch(widgets.path(quiet))
    create_widgets(cluster, quiet, samples, setup.quiet_metadata)
    changes.wait_until(widgets.is_ready, samples)
    create_widgets(cluster, noisy, flood, setup.noisy_metadata)

    sent_s = {}
    pace = random.Random(0)  # uneven, so that changes do not fall into step with the workers
    for name in map(widgets.name, range(samples)):
        sent_s[name] = time.monotonic()
        cluster.api.patch(widgets.path(quiet, name), widgets.revise(2))
        time.sleep(max(0, sent_s[name] + pace.uniform(0.22, 0.30) - time.monotonic()))
    if flood and sum(start.namespace == noisy for start in starts(setup.replicas[0])) >= flood:
        raise BenchError("the flood ended before the last sample")

    ready_s = changes.wait_until(
        lambda widget: widget.get("status", {}).get("observedGeneration") == 2, samples
    )
    for replica in setup.replicas:
        replica.terminate()
    return [(ready_s[name] - sent_s[name]) * 1e3 for name in sent_s]


def tenants(bench: Bench) -> Iterator[Figure]:
    """a quiet tenant's change to Ready, after another has created 1,000 objects"""
    flood, samples = bench.size(1000, quick=150), bench.size(100, quick=3)
    with bench.cluster() as cluster:
        waits_ms = {
            mode: quiet_waits_ms(cluster, mode, 0 if mode == "idle" else flood, samples)
            for mode in SETUPS
        }

    p99_ms = {mode: percentile(waits, 99) for mode, waits in waits_ms.items()}
    for mode, waits in waits_ms.items():
        yield Figure(f"p50, {mode}", median(waits), "ms")
        yield Figure(f"p99, {mode}", p99_ms[mode], "ms")
    yield Figure(
        "p99 above idle, fair", p99_ms["fair"] - p99_ms["idle"], "ms", ("<=", RECONCILE_MS)
    )
    for mode in ("fair with a cap", "dedicated shard"):
        yield Figure(f"p99 against idle, {mode}", p99_ms[mode] / p99_ms["idle"], "x", ("<=", 1.2))


def children(bench: Bench) -> Iterator[Figure]:
    """a quiet tenant's new object to Ready, while another's 5 parents get 400 children each"""
    parents, samples = 5, bench.size(20, quick=3)
    with bench.cluster() as cluster:
        for namespace in ("quiet", "noisy"):
            cluster.add_namespace(namespace)
        quiet, noisy = cluster.watch(widgets.path("quiet")), cluster.watch(widgets.path("noisy"))
        hook = Hook(cluster, resync_period="1h")
        wait_for_leaders(hook.start_shard())
        time.sleep(NEW_CRD_S)
        create_widgets(cluster, "noisy", parents, {"annotations": {"children": "400"}})
        wait_for("every worker to be taken", lambda: len(hook.called_for) >= parents)

        starts_ms, waits_ms = [], []
        for number in range(parents, parents + samples):
            name, sent_s = widgets.name(number), time.monotonic()
            cluster.api.create(widgets.path("quiet"), widgets.new("quiet", number))
            wait_for("the hook's call", partial(hook.called_for.count, name), period_s=0.002)
            starts_ms.append((time.monotonic() - sent_s) * 1e3)
            ready_s = quiet.wait_until(widgets.is_ready, len(starts_ms))[name]
            waits_ms.append((ready_s - sent_s) * 1e3)
            time.sleep(0.25)
        outlasted = bool(noisy.first_seen(widgets.is_ready))

    yield Figure("until its hook is called, p50", median(starts_ms), "ms")
    yield Figure("until its hook is called, longest", max(starts_ms), "ms", ("<", 1000))
    yield Figure("until Ready, p50", median(waits_ms), "ms")
    yield Figure("until Ready, longest", max(waits_ms), "ms")
    yield Figure("the flood ended first", outlasted, "", ("=", 0))
