"""A whole fleet under churn, to show that nothing accumulates."""

import time
from collections.abc import Iterator, Mapping, Sequence
from statistics import median

from .. import widgets
from ..bench import Bench
from ..cluster import Cluster
from ..figures import Figure
from ..fleet import WITH_CHILDREN, Ring, shard_names, start_webhook
from ..hook import Hook
from ..process import Process, wait_for

STEPS_PER_SECOND = 4
GUEST_STEPS = 30 * STEPS_PER_SECOND  # a third shard runs for this long, then is away for as long

Sample = dict[str, tuple[float, int]]  # RSS in MiB and descriptors, by process


def churn(cluster: Cluster, namespace: str, step: int, population: int) -> None:
    """Creates a Widget under a new name, changes an older one, and deletes the oldest."""
    cluster.api.create(widgets.path(namespace), widgets.new(namespace, step + population))
    changed = widgets.name(step + population // 2)
    cluster.api.patch(widgets.path(namespace, changed), widgets.revise(2))
    cluster.api.delete(widgets.path(namespace, widgets.name(step)))


def sample(processes: Mapping[str, Process]) -> Sample:
    return {name: (each.rss_mib(), each.descriptors()) for name, each in processes.items()}


def growth(name: str, samples: Sequence[Sample]) -> Iterator[Figure]:
    """The last fifth of the run against the second. The first is warm-up."""
    fifth = len(samples) // 5
    (early_mib, early_fds), (late_mib, late_fds) = (
        map(median, zip(*(each[name] for each in part), strict=True))
        for part in (samples[fifth : 2 * fifth], samples[-fifth:])
    )
    yield Figure(f"{name}, RSS early", early_mib, "MiB")
    yield Figure(f"{name}, RSS late against early", late_mib / early_mib, "x", ("<=", 1.05))
    yield Figure(f"{name}, descriptors early", early_fds)
    # Pooled connections come and go, so the count is not exactly constant.
    yield Figure(f"{name}, descriptors gained", late_fds - early_fds, "", ("<=", 2))


def soak(bench: Bench) -> Iterator[Figure]:
    """memory and descriptors over ten minutes of churn, with a shard joining and leaving"""
    duration_s, population = bench.size(600, quick=20), bench.size(200, quick=20)
    with bench.cluster("--controller-manager") as cluster:
        ring, shards = Ring(cluster, "soak", resources=WITH_CHILDREN), shard_names(2)
        hook = Hook(cluster, resync_period="10s")
        processes = {shard: hook.start_shard(*ring.flags(shard)) for shard in shards}
        processes["webhook"] = start_webhook(cluster)
        ring.wait_until_admitting(shards)
        for number in range(population):
            cluster.api.create(widgets.path(ring.name), widgets.new(ring.name, number))

        samples, began_s = [], time.monotonic()
        steps = duration_s * STEPS_PER_SECOND
        for step in range(steps):
            if step % (2 * GUEST_STEPS) == 0:
                guest = hook.start_shard(*ring.flags("guest"))
            elif step % GUEST_STEPS == 0:
                guest.terminate()
            churn(cluster, ring.name, step, population)
            samples.append(sample(processes))
            time.sleep(max(0, began_s + step / STEPS_PER_SECOND - time.monotonic()))

        def all_ready() -> bool:
            return all(map(widgets.is_ready, cluster.api.get(widgets.path(ring.name))["items"]))

        wait_for("every Widget to be Ready", all_ready, period_s=1)

    yield Figure("creates, changes and deletes", 3 * steps)
    yield Figure("reconciles", len(hook.called_for))
    for name in processes:
        yield from growth(name, samples)
