"""Every scenario, by the name that scripts/bench takes. Its docstring is its line in --list."""

from collections.abc import Callable, Iterable

from ..bench import Bench
from ..figures import Figure
from . import (
    admission,
    balance,
    budget,
    failover,
    hooks,
    large,
    moves,
    peers,
    placement,
    pods,
    queue,
    rollout,
    scale,
    soak,
    spare,
    tenants,
    throughput,
    workspaces,
    wrap,
)

SCENARIOS: dict[str, Callable[[Bench], Iterable[Figure]]] = {
    "peers": peers.peers,
    "admission": admission.admission,
    "scale": scale.scale,
    "large": large.large,
    "placement": placement.placement,
    "failover": failover.failover,
    "spare": spare.spare,
    "moves": moves.moves,
    "bystanders": moves.bystanders,
    "rollout": rollout.rollout,
    "workers": throughput.workers,
    "shards": throughput.shards,
    "burst": balance.burst,
    "balance": balance.balance,
    "still": balance.still,
    "balancer": balance.balancer,
    "latency": queue.latency,
    "debounce": queue.debounce,
    "tenants": tenants.tenants,
    "children": tenants.children,
    "lanes": budget.lanes,
    "fleet": budget.fleet,
    "hooks": hooks.hooks,
    "workspaces": workspaces.workspaces,
    "restart": workspaces.restart,
    "wrap": wrap.wrap,
    "proxy": wrap.proxy,
    "pods": pods.pods,
    "soak": soak.soak,
}
