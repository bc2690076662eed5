"""A controller-runtime program under `shardfleet wrap`, beside the same program on its own."""

import base64
import contextlib
import re
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from statistics import median

from .. import widgets
from ..api import Api, in_parallel
from ..bench import Bench
from ..cluster import Cluster
from ..figures import Figure
from ..fleet import WITH_CHILDREN, Ring, shard_names
from ..process import BenchError, Process, free_port, metric, wait_for

SHARDS = shard_names(4)
RECONCILE_MS = 300
FOR_EVER_MS = 24 * 3600 * 1000
CONFIG_MAP_BYTES = 1_000_000


def seeded_ring(cluster: Cluster, name: str, objects: int, sleep_ms: int) -> Ring:
    ring = Ring(cluster, name, resources=WITH_CHILDREN)
    stored = (
        widgets.stored(name, number, ring.assignment(shard), ready=False)
        for number, shard in enumerate(ring.place(SHARDS, range(objects)))
    )
    cluster.seed(widget | {"spec": widget["spec"] | {"sleepMs": sleep_ms}} for widget in stored)
    return ring


def wrapper(ring: Ring, shard: str | None) -> list[object]:
    """What stands before a command to make it that shard."""
    if shard is None:
        return []
    own = f"--namespace={ring.name}"
    return [ring.cluster.programs.shardfleet, "wrap", *ring.flags(shard), own, "--"]


def start_peer(ring: Ring, shard: str | None, *flags: str, **env: str) -> Process:
    return ring.cluster.start(
        *wrapper(ring, shard),
        ring.cluster.programs.plain_peer,
        f"--api-version={widgets.API_VERSION}",
        f"--namespace={ring.name}",
        *flags,
        env={"PROBE_ID": "peer", **env},
    )


def objects_per_second(cluster: Cluster, shards: Sequence[str | None], objects: int) -> float:
    """From the start of the first reconcile until every object has had one."""
    ring = seeded_ring(cluster, f"burst-on-{len(shards)}", objects, RECONCILE_MS)
    peers = [start_peer(ring, shard) for shard in shards]
    first_end_us: dict[str, int] = {}

    def has_reconciled_all() -> bool:
        for at_us, _, event, _, key, *_ in (line.split() for p in peers for line in p.lines()):
            if event == "end":
                first_end_us.setdefault(key, int(at_us))
        return len(first_end_us) == objects

    wait_for(f"{objects} reconciles", has_reconciled_all, timeout_s=900, period_s=2)
    began_us = min(int(peer.lines()[0].split()[0]) for peer in peers)
    for peer in peers:
        peer.terminate()
    return objects / (max(first_end_us.values()) - began_us) * 1e6


def memory_mib(ring: Ring, shard: str | None) -> float:
    """RSS with full caches, the supervisor's included. The first reconcile never ends."""
    port = free_port()
    # With the default, RSS varies twofold by when the collector last ran.
    peer = start_peer(ring, shard, f"--metrics-bind-address=127.0.0.1:{port}", GOGC="10")
    wait_for("the caches to fill", peer.lines)
    total_mib = metric(port, "process_resident_memory_bytes") / 2**20
    total_mib += peer.rss_mib() if shard else 0
    peer.kill()
    return total_mib


def wrap(bench: Bench) -> Iterator[Figure]:
    """a controller-runtime program as 4 wrapped shards: 2,000 slow objects, and 20,000 cached"""
    slow, cached = bench.size(2000, quick=40), bench.size(20_000, quick=2000)
    with bench.cluster() as cluster:
        alone = objects_per_second(cluster, [None], slow)
        sharded = objects_per_second(cluster, SHARDS, slow)
        small = seeded_ring(cluster, "small", 40, FOR_EVER_MS)
        large = seeded_ring(cluster, "large", cached, FOR_EVER_MS)
        whole_mib = memory_mib(large, None) - memory_mib(small, None)
        part_mib = max(memory_mib(large, shard) - memory_mib(small, shard) for shard in SHARDS)
    yield Figure("throughput, unwrapped", alone, "objects/s")
    yield Figure("throughput, 4 shards", sharded, "objects/s")
    yield Figure("speed-up", sharded / alone, "x", (">=", 3.7))
    yield Figure("cache's memory, unwrapped", whole_mib, "MiB")
    yield Figure("cache's memory, largest shard", part_mib, "MiB")
    yield Figure("largest shard's part", part_mib / whole_mib, "x", ("<=", 0.3))


def start_proxy(ring: Ring) -> tuple[Process, Api]:
    """A shard whose command gives the harness its kubeconfig, and does nothing more."""
    supervisor = ring.cluster.start(
        *wrapper(ring, SHARDS[0]), "sh", "-c", 'echo "$KUBECONFIG"; exec sleep infinity'
    )
    wait_for("the command to start", supervisor.lines)
    text = Path(supervisor.lines()[0]).read_text()
    fields = dict(re.findall(r'([\w-]+): "?([^"\s]+)', text))
    directory = ring.cluster.directory / "proxy"
    directory.mkdir()
    (directory / "server").write_text(fields["server"])
    (directory / "token").write_text(fields["token"])
    (directory / "ca.crt").write_bytes(base64.b64decode(fields["certificate-authority-data"]))
    return supervisor, Api(directory)


def median_ms(request: Callable[[Api], object], routes: Sequence[Api], count: int) -> list[float]:
    """The routes take turns, so that they meet the same conditions."""
    samples_ms: list[list[float]] = [[] for _ in routes]
    for _ in range(count):
        for route, samples in zip(routes, samples_ms, strict=True):
            began_s = time.perf_counter()
            request(route)
            samples.append((time.perf_counter() - began_s) * 1000)
    return [median(samples) for samples in samples_ms]


def read_after_a_pause(api: Api, path: str) -> int:
    """Returns the reply's size. The pause gives a proxy that buffers the time to do so."""
    with contextlib.closing(api.connect()) as connection:
        connection.request("GET", path, headers=api.headers)
        response = connection.getresponse()
        if response.status != 200:
            raise BenchError(f"GET {path}: {response.status}")
        time.sleep(3)
        return sum(map(len, iter(lambda: response.read(2**20), b"")))


def proxy(bench: Bench) -> Iterator[Figure]:
    """what the proxy of `wrap` adds to a request, and its memory while it passes on 200 MB"""
    requests, config_maps = bench.size(3000, quick=50), bench.size(200, quick=5)
    with bench.cluster() as cluster:
        ring = Ring(cluster, "proxy", resources=WITH_CHILDREN)
        ours = {"labels": ring.assignment(SHARDS[0])["labels"]}
        cluster.seed([widgets.stored(ring.name, 0, ring.assignment(SHARDS[0]), ready=True)])
        supervisor, proxied = start_proxy(ring)
        widget = widgets.path(ring.name, widgets.name(0))
        kinds: dict[str, Callable[[Api], object]] = {
            "read": lambda api: api.get(widget),
            "write": lambda api: api.patch(widget, widgets.revise(time.monotonic_ns())),
        }
        for kind, request in kinds.items():
            direct_ms, proxied_ms = median_ms(request, [cluster.api, proxied], requests)
            yield Figure(f"median {kind}, direct", direct_ms, "ms")
            yield Figure(f"median {kind}, added", proxied_ms - direct_ms, "ms", ("<=", 0.3))

        path = f"/api/v1/namespaces/{ring.name}/configmaps"
        large = {"metadata": ours | {"generateName": "c"}, "data": {"k": "x" * CONFIG_MAP_BYTES}}
        in_parallel(lambda _: cluster.api.create(path, large), range(config_maps))
        yield Figure("supervisor's RSS before the list", supervisor.rss_mib(), "MiB")
        size = read_after_a_pause(proxied, path)
        if size < config_maps * CONFIG_MAP_BYTES:
            raise BenchError(f"the list had only {size} bytes")
        yield Figure("the list", size / 2**20, "MiB")
        yield Figure("supervisor's peak RSS", supervisor.peak_rss_mib(), "MiB", ("<=", 20))
        supervisor.terminate()
