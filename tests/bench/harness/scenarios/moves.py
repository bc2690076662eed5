"""What moving objects costs, and what those that stay notice. All at the defaults."""

import itertools
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial

from .. import widgets
from ..api import Json, Watch, in_parallel
from ..bench import Bench
from ..cluster import Cluster
from ..figures import Figure
from ..fleet import LEASES, NO_BUDGET, WITH_CHILDREN, Ring, shard_names, start_webhook
from ..hook import Hook
from ..process import Process, wait_for

QUIET_S = 3  # for the sweep that follows a move, and the Lease's deletion
BYSTANDER = 999_999


@dataclass(frozen=True)
class Cost:
    seconds: float
    server_cpu_s: float  # with etcd's; no machine is quicker than this over its cores
    writes: float  # these four are for each move
    refused: float  # writes that lost a race, and stored nothing
    gets: float
    lists: float


class Family:
    """Follows the Widgets of a ring's namespace, and their children."""

    def __init__(self, ring: Ring, shards: Sequence[str], count: int) -> None:
        self.ring, self.count = ring, count
        self._children = f"/api/v1/namespaces/{ring.name}/configmaps"
        self._watches = [
            ring.cluster.watch(widgets.path(ring.name)),
            ring.cluster.watch(self._children),
        ]
        self.shards = list(shards)

    def create(self) -> None:
        api, name = self.ring.cluster.api, self.ring.name
        in_parallel(
            lambda n: api.create(widgets.path(name), widgets.new(name, n)), range(self.count)
        )
        self._watches[1].wait_until(self.ring.shard_of, self.count)

    def change(self, shards: Sequence[str], cause: Callable[[], object]) -> Cost:
        """The time is from when the Leases first show the change, until the last relabelling."""
        before, after = (self.ring.place(s, range(self.count)) for s in (self.shards, shards))
        moving = {widgets.name(n): new for n, new in enumerate(after) if new != before[n]}
        (changed,) = set(shards) ^ set(self.shards)
        self.shards = list(shards)
        time.sleep(QUIET_S)
        requests = self._requests()
        for watch in self._watches:
            watch.events.clear()
        leases = self.ring.cluster.watch(LEASES)

        def has_arrived(item: Json) -> bool:
            return moving.get(item["metadata"]["name"], "") == self.ring.shard_of(item)

        cpu_s = self.ring.cluster.server_cpu_s()
        cause()
        ended_s = max(max(w.wait_until(has_arrived, len(moving)).values()) for w in self._watches)
        cpu_s = self.ring.cluster.server_cpu_s() - cpu_s
        began_s = _first_change_s(leases, changed, joined=changed in shards)
        leases.close()
        time.sleep(QUIET_S)
        each = (
            (new - old) / len(moving) for old, new in zip(requests, self._requests(), strict=True)
        )
        return Cost(ended_s - began_s, cpu_s, *each)

    def _requests(self) -> list[int]:
        """Every relabelling is a patch, and no controller here sends another meanwhile."""

        def count(**labels: str) -> int:
            each = partial(self.ring.cluster.api.request_count, subresource="", **labels)
            return each(resource="widgets") + each(resource="configmaps")

        landed = count(verb="PATCH", code="200")
        return [landed, count(verb="PATCH") - landed, count(verb="GET"), count(verb="LIST")]


def _first_change_s(leases: Watch, shard: str, *, joined: bool) -> float:
    """When the shard took its Lease, or stopped holding it."""

    def shows_it(lease: Json) -> bool:
        holder = lease["spec"].get("holderIdentity") or "shardfleet-rebalancer"
        is_held = not holder.startswith("shardfleet-rebalancer")
        return lease["metadata"]["name"].endswith(shard) and is_held == joined

    return min(leases.first_seen(shows_it).values())


def median(costs: Sequence[Cost]) -> Cost:
    return sorted(costs, key=lambda cost: cost.seconds)[len(costs) // 2]


def life_of_a_fleet(
    ring: Ring, start: Callable[[str], Process], count: int, rounds: int
) -> tuple[Cost, Cost, Cost, float]:
    """Three shards get the objects. A fourth joins and leaves `rounds` times. One is killed."""
    *three, fourth = shard_names(4)
    processes = {shard: start(shard) for shard in three}
    start_webhook(ring.cluster)
    ring.wait_until_admitting(three)
    family = Family(ring, three, count)
    apiserver_cpu_s = partial(ring.cluster.server_cpu_s, "kube-apiserver")
    cpu_s = apiserver_cpu_s()
    family.create()

    def join_and_leave() -> tuple[Cost, Cost]:
        join = family.change([*three, fourth], lambda: processes.update({fourth: start(fourth)}))
        return join, family.change(three, processes[fourth].terminate)

    visits = [join_and_leave()]
    repeats_cpu_s = apiserver_cpu_s()
    visits += [join_and_leave() for _ in range(rounds - 1)]
    repeats_cpu_s = apiserver_cpu_s() - repeats_cpu_s
    kill = family.change(three[:2], processes[three[2]].kill)
    joins, leaves = zip(*visits, strict=True)
    return median(joins), median(leaves), kill, apiserver_cpu_s() - cpu_s - repeats_cpu_s


def start_peer(ring: Ring, shard: str) -> Process:
    flags = (f"--namespace={ring.name}", f"--controllerring={ring.name}", f"--shard={shard}")
    own = (f"--api-version={widgets.API_VERSION}", "--sign=false", "--lease-namespace=default")
    return ring.cluster.start(ring.cluster.programs.ring_peer, *flags, *own)


def moves(bench: Bench) -> Iterator[Figure]:
    """a join, a clean leave and a kill, with 500 objects that have a child each"""
    count = bench.size(500, quick=40)
    _ = bench.programs.ring_peer
    with bench.cluster() as cluster:
        ring = Ring(cluster, "pods", protocol="ControllerRing", resources=WITH_CHILDREN)
        foreign = life_of_a_fleet(ring, partial(start_peer, ring), count, bench.size(5, quick=1))
    with bench.cluster() as cluster:
        ring, hook = Ring(cluster, "native", resources=WITH_CHILDREN), Hook(cluster, "10h")
        native = life_of_a_fleet(ring, lambda shard: hook.start_shard(*ring.flags(shard)), count, 1)

    for protocol, (join, leave, kill, cpu_s) in (("ControllerRing", foreign), ("Native", native)):
        is_native = protocol == "Native"
        yield Figure(f"{protocol}, join", join.seconds, "s", None if is_native else ("<=", 1.5))
        yield Figure(
            f"{protocol}, clean leave", leave.seconds, "s", None if is_native else ("<=", 1)
        )
        yield Figure(f"{protocol}, failover once the Lease is taken", kill.seconds, "s")
        yield Figure(f"{protocol}, the control plane's CPU in a join", join.server_cpu_s, "s")
        yield Figure(f"{protocol}, the control plane's CPU in a leave", leave.server_cpu_s, "s")
        yield Figure(f"{protocol}, writes for a handoff", join.writes, "", ("<=", 3))
        yield Figure(f"{protocol}, refused writes for a handoff", join.refused)
        yield Figure(f"{protocol}, GETs for a handoff", join.gets, "", ("<=", 0.1))
        yield Figure(f"{protocol}, lists for a handoff", join.lists)
        # A native failover sets the drain label first, which fences a shard that returns.
        yield Figure(
            f"{protocol}, writes for a failover", kill.writes, "", ("<=", 3 if is_native else 2)
        )
        yield Figure(f"{protocol}, refused writes for a failover", kill.refused)
        yield Figure(f"{protocol}, GETs for a failover", kill.gets, "", ("<=", 0.1))
        yield Figure(f"{protocol}, lists for a failover", kill.lists)
        yield Figure(f"{protocol}, the API server's CPU over all", cpu_s, "s")


class Bystander:
    """A Widget that is pinned to a shard, in a namespace of its own."""

    def __init__(self, ring: Ring, hook: Hook, namespace: str, shard: str) -> None:
        self._api, self._hook = ring.cluster.api, hook
        self._path = widgets.path(namespace, widgets.name(BYSTANDER))
        self._revisions = itertools.count(2)
        widget = widgets.new(namespace, BYSTANDER)
        widget["metadata"]["labels"][ring.label_key] = shard
        self._api.create(widgets.path(namespace), widget)

    def longest_wait_s(self, is_over: Callable[[], bool]) -> float:
        """From a change to its reconcile, which is tried again and again."""
        waits_s: list[float] = []
        while not waits_s or not is_over():
            time.sleep(0.25)
            changed = self._api.patch(self._path, widgets.revise(next(self._revisions)))
            changed_s = time.monotonic()
            called = (widgets.name(BYSTANDER), changed["metadata"]["generation"])
            wait_for(
                "a reconcile", partial(self._hook.generations.__contains__, called), period_s=0.005
            )
            waits_s.append(time.monotonic() - changed_s)
        return max(waits_s)


def arrivals(watch: Watch, ring: Ring, shard: str) -> dict[str, float]:
    return watch.first_seen(lambda item: ring.shard_of(item) == shard)


def beside_large_families(cluster: Cluster, parents: int) -> Iterator[Figure]:
    """One tenant's Widgets have ten children each. A second shard joins, and is then killed."""
    ring, hook = Ring(cluster, "large", resources=WITH_CHILDREN), Hook(cluster, "10h")
    first, second = shards = shard_names(2)
    cluster.add_namespace("small", ring=ring.name)
    metadata = ring.assignment(first)
    metadata["annotations"]["children"] = "10"
    cluster.seed(widgets.stored(ring.name, n, metadata, ready=False) for n in range(parents))
    changes = cluster.watch(widgets.path(ring.name))
    filler = hook.start_shard(*ring.flags(first), NO_BUDGET)
    changes.wait_until(widgets.is_ready, parents)
    filler.terminate()

    hook.start_shard(*ring.flags(first))
    start_webhook(cluster)
    ring.wait_until_admitting([first])
    bystander = Bystander(ring, hook, "small", first)
    small = cluster.watch(widgets.path("small"))
    for number in range(20):
        cluster.api.create(widgets.path("small"), widgets.new("small", number))
    small.wait_until(widgets.is_ready, 20)
    time.sleep(QUIET_S)

    share = ring.place(shards, range(parents)).count(second)
    joined_s, newcomer = time.monotonic(), hook.start_shard(*ring.flags(second))
    wait_s = bystander.longest_wait_s(lambda: len(arrivals(changes, ring, second)) >= share)
    asked = changes.first_seen(lambda item: ring.drain_key in item["metadata"]["labels"])
    arrived = arrivals(changes, ring, second)
    yield Figure("join, longest wait of an object that stays", wait_s, "s", ("<", 1))
    yield Figure(
        "join, longest handoff", max(at_s - asked[name] for name, at_s in arrived.items()), "s"
    )
    yield Figure(
        "join, the small tenant has moved",
        max(arrivals(small, ring, second).values()) - joined_s,
        "s",
    )
    yield Figure("join, the large tenant has moved", max(arrived.values()) - joined_s, "s")

    changes.events.clear()
    newcomer.kill()
    wait_s = bystander.longest_wait_s(lambda: len(arrivals(changes, ring, first)) >= share)
    yield Figure("failover, longest wait of an object that stays", wait_s, "s", ("<", 1))


def beside_many_objects(cluster: Cluster, objects: int) -> Iterator[Figure]:
    """A shard that is gone had that many objects of one tenant, and five of one that sorts last."""
    ring, (lost, survivor) = Ring(cluster, "many"), shard_names(2)
    cluster.add_namespace("small", ring=ring.name)
    ring.seed([lost], range(objects), ready=True)
    cluster.seed(widgets.stored("small", n, ring.assignment(lost), ready=True) for n in range(5))
    ring.start_shard(survivor, "idle", "--namespace=small")
    large, small, leases = map(
        cluster.watch, (widgets.path(ring.name), widgets.path("small"), LEASES)
    )
    start_webhook(cluster)

    for name, watch, count in (("the five", small, 5), (f"all {objects:,}", large, objects)):
        moved = watch.wait_until(lambda item: ring.shard_of(item) == survivor, count)
        took_s = max(moved.values()) - _first_change_s(leases, lost, joined=False)
        yield Figure(f"failover, {name} moved", took_s, "s")


def bystanders(bench: Bench) -> Iterator[Figure]:
    """a small tenant, and an object that stays, while a large tenant moves"""
    with bench.cluster() as cluster:
        yield from beside_large_families(cluster, bench.size(400, quick=20))
    with bench.cluster() as cluster:
        yield from beside_many_objects(cluster, bench.size(5000, quick=100))
