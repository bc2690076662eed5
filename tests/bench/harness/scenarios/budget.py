"""The API budget, judged by the server's audit log."""

import time
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import partial

from .. import widgets
from ..api import Json, in_parallel
from ..bench import Bench
from ..cluster import Cluster, Request
from ..figures import Figure
from ..fleet import Ring, shard_names, start_workload, unsharded
from ..process import free_port, is_listening, wait_for

QPS, BURST, WORKERS = 50, 100, 5
BUDGET = (f"--kube-api-qps={QPS}", f"--kube-api-burst={BURST}")
PODS = "/api/v1/namespaces/default/pods"


def busiest_second(arrivals_s: Sequence[float]) -> int:
    return max(bisect_left(arrivals_s, at_s + 1) - index for index, at_s in enumerate(arrivals_s))


def largest_burst(arrivals_s: Sequence[float]) -> float:
    """The most by which any stretch of time exceeds QPS x its length."""
    largest, level, previous_s = 0.0, 0.0, arrivals_s[0]
    for at_s in arrivals_s:
        level = max(0, level - (at_s - previous_s) * QPS) + 1
        largest, previous_s = max(largest, level), at_s
    return largest


def pod(number: int) -> Json:
    container = {"name": "main", "image": "example", "resources": {"requests": {"cpu": "100m"}}}
    return {"metadata": {"name": widgets.name(number)}, "spec": {"containers": [container]}}


def is_resized(item: Json) -> bool:
    return bool(item["spec"]["containers"][0]["resources"]["requests"]["cpu"] != "100m")


def is_recorded(widget: Json) -> bool:
    return widgets.is_ready(widget) and "annotations" in widget["metadata"]


def lanes(bench: Bench) -> Iterator[Figure]:
    """480 pod resizes, each with a status and an annotation write, at 50 QPS"""
    count = bench.size(480, quick=60)
    with bench.cluster("--audit") as cluster:
        in_parallel(partial(cluster.api.create, PODS), map(pod, range(count)))
        cluster.seed(unsharded("default", count, ready=False))
        changes = cluster.watch(widgets.path("default"))
        start_workload(cluster, "resize", "--namespace=default", *BUDGET)
        recorded = len(changes.wait_until(is_recorded, count))
        resized = sum(map(is_resized, cluster.api.get(PODS)["items"]))
        requests = cluster.audited_requests()

    began_s = requests[0].received_s
    resizes_s = max(r.answered_s for r in requests if r.subresource == "resize") - began_s
    arrivals_s = [request.received_s for request in requests]
    yield Figure("resizes done", resizes_s, "s", ("<=", 10))
    yield Figure(
        "all writes done", max(r.answered_s for r in requests if r.is_write) - began_s, "s"
    )
    yield Figure("requests", len(requests))
    yield Figure("requests in the busiest second", busiest_second(arrivals_s), "", ("<=", 155))
    yield Figure("writes that landed", resized + 2 * recorded, "", ("=", 3 * count))


def writes_between(requests: Sequence[Request], from_s: float, to_s: float) -> Counter[str]:
    """By namespace, of which each shard has one."""
    return Counter(r.namespace for r in requests if r.is_write and from_s <= r.received_s < to_s)


def start_fleet(cluster: Cluster, shards: Sequence[str], redis_port: int) -> Ring:
    ring = Ring(cluster, "fleet")
    redis = f"--redis-url=redis://127.0.0.1:{redis_port}"
    for shard in shards:
        cluster.add_namespace(shard, ring=ring.name)
        flags = [*ring.flags(shard), f"--namespace={shard}", "--kube-api-budget-scope=fleet", redis]
        start_workload(cluster, "busy", *flags, *BUDGET)
    return ring


def fleet(bench: Bench) -> Iterator[Figure]:
    """5 shards on one budget: one busy, then all, and Redis killed halfway"""
    phase_s, shards = bench.size(14, quick=6), shard_names(5)
    settle_s = 4  # for the burst to be spent, or the shards to notice the change
    with bench.cluster("--audit") as cluster:
        port = free_port()
        redis = cluster.start("redis-server", "--bind", "127.0.0.1", "--port", port, "--save", "")
        wait_for("Redis", lambda: is_listening(port))
        ring = start_fleet(cluster, shards, port)

        def give_work(shard: str) -> None:
            cluster.seed(
                widgets.stored(shard, n, ring.assignment(shard), ready=False)
                for n in range(WORKERS)
            )

        def phase(length_s: float) -> tuple[float, float]:
            began_s = time.time()
            time.sleep(length_s)
            return began_s + settle_s, time.time()

        time.sleep(2 * settle_s)
        give_work(shards[0])
        phases = {"one busy": phase(phase_s)}
        for shard in shards[1:]:
            give_work(shard)
        phases["all busy"] = phase(phase_s)
        redis.kill()
        phases["all busy, no Redis"] = phase(2 * phase_s)
        requests = cluster.audited_requests()

    # Opening a watch is outside the budget.
    arrivals_s = [request.received_s for request in requests if request.verb != "watch"]
    yield Figure("most over QPS x time", largest_burst(arrivals_s), "requests", ("<=", BURST))
    for name, (from_s, to_s) in phases.items():
        writes, one_percent = writes_between(requests, from_s, to_s), QPS * (to_s - from_s) / 100
        alone = name == "one busy"
        yield Figure(
            f"budget used, {name}", writes.total() / one_percent, "%", (">=", 90) if alone else None
        )
        if not alone:
            least = min(writes[shard] for shard in shards)
            yield Figure(f"smallest shard's share, {name}", least / one_percent, "%")
