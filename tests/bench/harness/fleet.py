"""Rings, shards and webhooks, started as an operator would."""

import itertools
import subprocess
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from . import widgets
from .api import Json
from .cluster import Cluster
from .process import Process, free_port, is_listening, wait_for

RINGS = "/apis/shardfleet.io/v1alpha1/shardrings"
LEASES = "/apis/coordination.k8s.io/v1/namespaces/default/leases"
LEASES_IN_DEFAULT = "--leader-election-namespace=default"
NO_BUDGET = "--kube-api-qps=0"
WITH_CHILDREN = [
    {"group": widgets.GROUP, "resource": "widgets", "owns": [{"resource": "configmaps"}]}
]


@dataclass(frozen=True)
class Start:
    """The start of one reconcile, in time.monotonic()'s terms."""

    namespace: str
    name: str
    at_s: float


def starts(workload: Process) -> list[Start]:
    return [
        Start(namespace, name, int(nanoseconds) / 1e9)
        for namespace, name, nanoseconds in map(str.split, workload.lines())
    ]


def wait_for_starts(workloads: Sequence[Process], count: int) -> None:
    wait_for(f"{count} reconciles", lambda: sum(len(w.lines()) for w in workloads) >= count)


def wait_for_leaders(*replicas: Process) -> None:
    wait_for("the leaders", lambda: all("msg=leading" in each.log() for each in replicas))


def start_workload(cluster: Cluster, workload: str, *flags: str) -> Process:
    """tests/bench/workload.c lists the workloads."""
    program = cluster.programs.workload
    return cluster.start(program, LEASES_IN_DEFAULT, *flags, env={"BENCH_WORKLOAD": workload})


def start_webhook(cluster: Cluster, *flags: str, port: int = 0) -> Process:
    port = port or free_port()
    address = f"--webhook-bind-address=127.0.0.1:{port}"
    webhook = cluster.start(
        cluster.programs.shardfleet, "webhook", address, LEASES_IN_DEFAULT, *flags
    )
    wait_for("the webhook to listen", lambda: webhook.log() and is_listening(port))
    return webhook


def shard_names(count: int) -> list[str]:
    return [f"shard-{number}" for number in range(count)]


def unsharded(namespace: str, count: int, *, ready: bool) -> Iterator[Json]:
    return (widgets.stored(namespace, number, {}, ready=ready) for number in range(count))


class Ring:
    """A ring over the Widgets of the namespaces that are labelled ring=<name>.

    It comes with one such namespace, which has the ring's name.
    """

    def __init__(self, cluster: Cluster, name: str, **spec: object) -> None:
        self.cluster = cluster
        self.name = name
        is_foreign = spec.get("protocol") == "ControllerRing"
        domain = "alpha.sharding.timebertt.dev" if is_foreign else "shardfleet.io"
        self.label_key = f"shard.{domain}/{name}"
        self.drain_key = f"drain.{domain}/{name}"
        cluster.add_namespace(name, ring=name)
        defaults = {
            "leaseNamespace": "default",
            "namespaceSelector": {"matchLabels": {"ring": name}},
            "resources": [{"group": widgets.GROUP, "resource": "widgets"}],
        }
        ring = {"apiVersion": "shardfleet.io/v1alpha1", "kind": "ShardRing"}
        cluster.api.create(RINGS, ring | {"metadata": {"name": name}, "spec": defaults | spec})

    def flags(self, shard: str) -> list[str]:
        return [f"--ring={self.name}", f"--shard-label-selector={self.label_key}={shard}"]

    def start_shard(self, shard: str, workload: str, *flags: str) -> Process:
        """One replica, which watches the ring's own namespace."""
        own = f"--namespace={self.name}"
        return start_workload(self.cluster, workload, *self.flags(shard), own, *flags)

    def shard_of(self, widget: Json) -> str | None:
        labels: Mapping[str, str] = widget["metadata"].get("labels", {})
        return labels.get(self.label_key)

    def seed(self, shards: Sequence[str], numbers: range, *, ready: bool) -> list[str]:
        """Stores Widgets where admission would have placed them, and returns each one's shard."""
        placed = self.place(shards, numbers)
        self.store(zip(numbers, placed, strict=True), ready=ready)
        return placed

    def seed_shard(self, shard: str, shards: Sequence[str], count: int) -> None:
        """Stores Ready Widgets whose names are chosen so that all belong to `shard`."""
        candidates = enumerate(self.place(shards, range(2 * count * len(shards))))
        chosen = [(number, placed) for number, placed in candidates if placed == shard]
        self.store(chosen[:count], ready=True)

    def wait_until_admitting(self, shards: Sequence[str], namespace: str = "") -> None:
        """Until dry runs show that admission places objects on each of these shards."""
        namespace = namespace or self.name
        unseen = set(shards)
        numbers = itertools.count(900_000)

        def all_seen() -> bool:
            widget = widgets.new(namespace, next(numbers))
            admitted = self.cluster.api.create(f"{widgets.path(namespace)}?dryRun=All", widget)
            unseen.discard(self.shard_of(admitted) or "")
            return not unseen

        wait_for(f"admission to use {', '.join(shards)}", all_seen)

    def place(self, shards: Sequence[str], numbers: range) -> list[str]:
        keys = "".join(f"{self.name} {widgets.name(number)}\n" for number in numbers)
        return place(self.cluster.programs.placement, shards, keys)

    def store(self, placed: Iterable[tuple[int, str]], *, ready: bool) -> None:
        self.cluster.seed(
            widgets.stored(self.name, number, self.assignment(shard), ready=ready)
            for number, shard in placed
        )

    def assignment(self, shard: str) -> dict[str, Json]:
        return {
            "labels": {self.label_key: shard},
            "annotations": {f"assigned.shardfleet.io/{self.name}": shard},
        }


def place(program: Path, shards: Sequence[str], keys: str) -> list[str]:
    """The product's placement of each line "NAMESPACE NAME" of `keys`."""
    return subprocess.check_output([program, *shards], input=keys, text=True).split()
