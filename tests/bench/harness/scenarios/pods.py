"""What `executor: Pod` costs a run, on real nodes."""

from collections.abc import Iterator
from statistics import median

from ..bench import Bench
from ..figures import Figure
from ..nodes import Nodes, running_nodes
from ..process import BenchError

LONG_APPLY_S = 30


def timed_run_s(nodes: Nodes, tenant: str, name: str) -> float:
    nodes.create_workspace(tenant, name)
    return nodes.run_s(name)


def runs_during_a_rollout_s(nodes: Nodes) -> list[float]:
    """One run after another while every shard is replaced, and a long one, less its sleep."""
    nodes.create_workspace("pod", "long", LONG_APPLY_S)
    nodes.run(
        "kubectl", "-npod", "wait", "workspace/long", "--for=jsonpath={.status.phase}=Applying"
    )
    shards = ["deployment", "--namespace=pod-fleet", "--selector=app.kubernetes.io/component=shard"]
    nodes.run("kubectl", "rollout", "restart", *shards)
    rollout = nodes.start("kubectl", "rollout", "status", "--timeout=5m", *shards)
    runs_s: list[float] = []
    is_last = False
    while not is_last:  # one more afterwards, since the old leaders stop last
        is_last = rollout.poll() is not None
        runs_s.append(timed_run_s(nodes, "pod", f"during-{len(runs_s)}"))
    if rollout.returncode != 0:
        raise BenchError("the rollout did not finish")
    return [*runs_s, nodes.run_s("long") - LONG_APPLY_S]


def pods(bench: Bench) -> Iterator[Figure]:
    """a run in a pod beside one in the shard, and during a rollout; needs root for its nodes"""
    times_s: dict[str, list[float]] = {"process": [], "pod": []}
    with running_nodes(bench.directory, bench.programs) as nodes:
        for tenant in times_s:
            nodes.install(tenant, executor=tenant.capitalize())
        nodes.watch_workspaces()
        for tenant in times_s:
            timed_run_s(nodes, tenant, f"{tenant}-warm-up")
        # In turns, so that a change in the machine's speed touches both alike.
        for number in range(bench.size(9, quick=1)):
            for tenant, samples in times_s.items():
                samples.append(timed_run_s(nodes, tenant, f"{tenant}-{number}"))
        during_s = runs_during_a_rollout_s(nodes)

    process_s, pod_s = median(times_s["process"]), median(times_s["pod"])
    yield Figure("a run in the shard, median", process_s, "s")
    yield Figure("a run in a pod, median", pod_s, "s")
    yield Figure("what a pod adds", pod_s - process_s, "s", ("<=", 2))
    yield Figure("runs during a rollout", len(during_s))
    yield Figure("longest delay by the rollout", max(during_s) - pod_s, "s", ("<=", 2))
