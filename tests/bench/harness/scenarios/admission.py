"""Our webhook beside one on controller-runtime, under the same reviews."""

import json
import shutil
import subprocess
import uuid
from collections.abc import Iterator
from pathlib import Path
from statistics import median

from .. import profile, widgets
from ..api import Json
from ..bench import Bench
from ..cluster import Cluster
from ..figures import Figure, percentile
from ..fleet import Ring, shard_names, start_webhook
from ..process import Process, free_port, is_listening, wait_for

RING = "bench"
CONNECTIONS = 8


def review() -> Json:
    """The creation of a Widget. The load generator numbers the '#' in its name."""
    widget = widgets.stored(RING, 0, {}, ready=False)
    name = widget["metadata"]["name"] = "widget-######"
    kind = {"group": widgets.GROUP, "version": "v1", "kind": "Widget"}
    resource = {"group": widgets.GROUP, "version": "v1", "resource": "widgets"}
    request = {
        "uid": str(uuid.uuid4()),
        "kind": kind,
        "resource": resource,
        "requestKind": kind,
        "requestResource": resource,
        "name": name,
        "namespace": RING,
        "operation": "CREATE",
        "userInfo": {"username": "admin", "groups": ["system:masters", "system:authenticated"]},
        "object": widget,
        "oldObject": None,
        "dryRun": False,
        "options": {"kind": "CreateOptions", "apiVersion": "meta.k8s.io/v1"},
    }
    return {"kind": "AdmissionReview", "apiVersion": "admission.k8s.io/v1", "request": request}


def write_request(path: Path) -> None:
    body = json.dumps(review(), separators=(",", ":"))
    head = [
        f"POST /mutate/{RING}?timeout=2s HTTP/1.1",
        "Host: 127.0.0.1",
        "User-Agent: kube-apiserver-admission",
        f"Content-Length: {len(body)}",
        "Accept: application/json, */*",
        "Content-Type: application/json",
    ]
    path.write_bytes("\r\n".join([*head, "", body]).encode())


def start_ours(cluster: Cluster, port: int) -> Process:
    ring, shards = Ring(cluster, RING), shard_names(3)
    for shard in shards:
        ring.start_shard(shard, "idle")
    webhook = start_webhook(cluster, port=port)
    ring.wait_until_admitting(shards)
    return webhook


def start_peer(cluster: Cluster, port: int) -> Process:
    directory = cluster.directory
    shutil.copy(directory / "ca.crt", directory / "tls.crt")
    shutil.copy(directory / "server.key", directory / "tls.key")
    program = cluster.programs.controller_runtime
    webhook = cluster.start(program, f"--webhook-port={port}", f"--cert-dir={directory}")
    wait_for("the peer to listen", lambda: is_listening(port))
    return webhook


def measure(cluster: Cluster, webhook: Process, port: int, requests: int) -> dict[str, float]:
    arguments = [cluster.programs.admit, port, CONNECTIONS, requests, cluster.directory / "review"]
    before_s = webhook.cpu_s()
    latencies_ns = subprocess.check_output([str(argument) for argument in arguments]).split()
    cpu_us = (webhook.cpu_s() - before_s) / requests * 1e6
    latencies_ms = [int(latency) / 1e6 for latency in latencies_ns]
    return {"cpu": cpu_us, "p50": median(latencies_ms), "p99": percentile(latencies_ms, 99)}


def admission(bench: Bench) -> Iterator[Figure]:
    """CPU per admission and latency at 8 connections, beside controller-runtime"""
    requests = bench.size(20_000, quick=2000)
    with bench.cluster() as cluster:
        write_request(cluster.directory / "review")
        our_port, peer_port = free_port(), free_port()
        servers = [
            (start_peer(cluster, peer_port), peer_port),
            (start_ours(cluster, our_port), our_port),
        ]
        rounds = [
            [measure(cluster, webhook, port, requests) for webhook, port in servers]
            for _ in range(bench.size(5, quick=1))
        ]
        if bench.profile:
            samples = cluster.directory / "perf.data"
            with profile.recording(servers[-1][0], samples):
                measure(cluster, *servers[-1], requests)
            yield from profile.cpu_shares("an admission", samples)

    peer, ours = (
        {what: median(sample[what] for sample in samples) for what in samples[0]}
        for samples in zip(*rounds, strict=True)
    )
    yield Figure("CPU per admission, shardfleet", ours["cpu"], "us")
    yield Figure("CPU per admission, controller-runtime", peer["cpu"], "us")
    ratio = ours["cpu"] / peer["cpu"]
    yield Figure("CPU per admission, against controller-runtime", ratio, "x", ("<=", 1 / 10))
    yield Figure("p50, shardfleet", ours["p50"], "ms")
    yield Figure("p50, controller-runtime", peer["p50"], "ms")
    yield Figure("p99, shardfleet", ours["p99"], "ms", ("<", 1))
    yield Figure("p99, controller-runtime", peer["p99"], "ms")
