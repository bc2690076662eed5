"""The same controller on shardfleet, controller-runtime and kube-rs."""

import time
from collections.abc import Callable, Iterator
from functools import partial
from statistics import median

from .. import profile, widgets
from ..api import in_parallel
from ..bench import Bench
from ..cluster import Cluster
from ..figures import Figure
from ..fleet import LEASES_IN_DEFAULT, NO_BUDGET, unsharded
from ..process import Process, wait_for

NAMESPACE = "peers"
SETTLE_S = 3
WARM_UP_CHANGES = 200  # unmeasured, so that each contender has opened its connections
UNITS = {
    "CPU per reconcile": "us",
    "CPU to sync": "ms",
    "settled RSS": "MiB",
    "peak RSS": "MiB",
}
BOUNDS_AGAINST_GO = {
    "CPU per reconcile": 1 / 5,
    "CPU to sync": 1 / 10,
    "settled RSS": 1 / 5,
    "peak RSS": 1 / 5,
}


def start_shardfleet(cluster: Cluster, report_every: int, *flags: str) -> Process:
    env = {"BENCH_REPORT_EVERY": str(report_every)}
    return cluster.start(cluster.programs.widget, LEASES_IN_DEFAULT, NO_BUDGET, *flags, env=env)


def wait_for_reconciles(controller: Process, count: int) -> None:
    line = f"reconciled {count}"
    wait_for(f"{count} reconciles", lambda: line in controller.lines(), 900, period_s=0.01)


def contenders(cluster: Cluster, report_every: int) -> dict[str, Callable[[], Process]]:
    namespace = f"--namespace={NAMESPACE}"
    go, rust = cluster.programs.controller_runtime, cluster.programs.kube_rs
    return {
        "shardfleet": partial(start_shardfleet, cluster, report_every, namespace),
        "controller-runtime": partial(cluster.start, go, namespace, "--report-every", report_every),
        "kube-rs": partial(cluster.start, rust, NAMESPACE, report_every),
    }


def change_specs(cluster: Cluster, count: int) -> None:
    """Returns once the server has counted a status patch for each change."""
    patches = partial(cluster.api.request_count, resource="widgets", subresource="status")
    expected = patches() + count
    change = widgets.revise(expected + 1)  # differs from every earlier round's
    paths = (widgets.path(NAMESPACE, widgets.name(number)) for number in range(count))
    in_parallel(lambda path: cluster.api.patch(path, change), paths)
    wait_for("the status patches", lambda: patches() >= expected, period_s=0.3)


def measure(cluster: Cluster, controller: Process, objects: int, changes: int) -> dict[str, float]:
    wait_for_reconciles(controller, objects)
    sync_s = controller.cpu_s()
    time.sleep(SETTLE_S)
    settled_mib = controller.rss_mib()

    change_specs(cluster, WARM_UP_CHANGES)
    before_s, server_before_s = controller.cpu_s(), cluster.server_cpu_s()
    change_specs(cluster, changes)
    wait_for_reconciles(controller, objects + WARM_UP_CHANGES + changes)
    time.sleep(0.3)  # for the watch events of the last patches
    sample = {
        "CPU per reconcile": (controller.cpu_s() - before_s) / changes * 1e6,
        "CPU to sync": sync_s * 1e3,
        "settled RSS": settled_mib,
        "peak RSS": controller.peak_rss_mib(),
        "server": (cluster.server_cpu_s() - server_before_s) / (2 * changes) * 1e3,
    }
    controller.terminate()
    return sample


def profile_shardfleet(
    cluster: Cluster, controller: Process, objects: int, changes: int
) -> Iterator[Figure]:
    wait_for_reconciles(controller, objects)
    time.sleep(SETTLE_S)
    yield from profile.memory_shares(controller)
    change_specs(cluster, WARM_UP_CHANGES)
    samples = cluster.directory / "perf.data"
    with profile.recording(controller, samples):
        change_specs(cluster, changes)
    yield from profile.cpu_shares("a reconcile", samples)


def peers(bench: Bench) -> Iterator[Figure]:
    """CPU and memory at 10,000 objects, beside controller-runtime and kube-rs"""
    objects, changes = bench.size(10_000, quick=1000), bench.size(1000, quick=200)
    with bench.cluster() as cluster:
        starters = contenders(cluster, report_every=WARM_UP_CHANGES)
        cluster.add_namespace(NAMESPACE)
        cluster.seed(unsharded(NAMESPACE, objects, ready=True))
        rounds = [
            {name: measure(cluster, start(), objects, changes) for name, start in starters.items()}
            for _ in range(bench.size(5, quick=1))
        ]
        if bench.profile:
            yield from profile_shardfleet(cluster, starters["shardfleet"](), objects, changes)

    for what, unit in UNITS.items():
        medians = {name: median(each[name][what] for each in rounds) for name in starters}
        yield from (Figure(f"{what}, {name}", value, unit) for name, value in medians.items())
        targets = {"controller-runtime": ("<=", BOUNDS_AGAINST_GO[what]), "kube-rs": ("<", 1.0)}
        for peer, target in targets.items():
            yield Figure(
                f"{what}, against {peer}", medians["shardfleet"] / medians[peer], "x", target
            )
    server_ms = median(each["shardfleet"]["server"] for each in rounds)
    yield Figure("CPU of the API server and etcd per write", server_ms, "ms")
