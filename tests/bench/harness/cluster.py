"""A control plane for one scenario, with all the processes that are started against it."""

import base64
import http.client
import itertools
import json
import os
import shutil
import subprocess
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from datetime import datetime
from functools import partial
from pathlib import Path
from urllib.parse import urlsplit

from . import widgets
from .api import USER_AGENT, Api, Json, Watch
from .process import Process, cpu_s, status_mib, wait_for
from .programs import ROOT, Programs

ETCD_TRANSACTION_SIZE = 128


@dataclass(frozen=True)
class Request:
    """One entry of the audit log. Times are seconds on the wall clock."""

    received_s: float
    answered_s: float
    verb: str
    resource: str
    subresource: str
    namespace: str

    @property
    def is_write(self) -> bool:
        return self.verb not in ("get", "list", "watch")


class Cluster:
    def __init__(self, directory: Path, programs: Programs, cleanup: ExitStack) -> None:
        self.directory = directory
        self.programs = programs
        self.cleanup = cleanup
        self.api = Api(directory)
        self._serial = itertools.count()

    def start(self, *command: object, env: Mapping[str, str] | None = None) -> Process:
        """The process is killed when the scenario ends, if it is still running."""
        words = [str(word) for word in command]
        process = Process(
            words,
            {"KUBECONFIG": str(self.directory / "kubeconfig"), **(env or {})},
            self.directory / f"{next(self._serial):03}-{Path(words[0]).name}",
        )
        self.cleanup.callback(process.kill)
        return process

    def watch(self, path: str) -> Watch:
        watch = Watch(self.api, path)
        self.cleanup.callback(watch.close)
        return watch

    def add_namespace(self, name: str, **labels: str) -> None:
        self.api.create("/api/v1/namespaces", {"metadata": {"name": name, "labels": labels}})

    def seed(self, stored: Iterable[Json]) -> None:
        """Writes Widgets straight to etcd, which is far cheaper and bypasses admission."""
        etcd = urlsplit((self.directory / "etcd-url").read_text().strip())
        connection = http.client.HTTPConnection(etcd.netloc)
        puts = map(_etcd_put, stored)
        while batch := list(itertools.islice(puts, ETCD_TRANSACTION_SIZE)):
            connection.request("POST", "/v3/kv/txn", json.dumps({"success": batch}))
            revision = json.load(connection.getresponse())["header"]["revision"]
            # Keeping pace with the server's cache saves it from falling behind and starting over.
            cached_list = f"{widgets.path('none')}?resourceVersion={revision}"
            wait_for("the server's cache", partial(self.api.serves, cached_list))
        connection.close()

    def server_cpu_s(self, *only: str) -> float:
        pid_files = (self.directory / f"{name}.pid" for name in only or ("kube-apiserver", "etcd"))
        return sum(cpu_s(int(file.read_text())) for file in pid_files)

    def server_peak_rss_mib(self) -> float:
        return status_mib(int((self.directory / "kube-apiserver.pid").read_text()), "VmHWM")

    def audited_requests(self) -> list[Request]:
        """All but those for Leases and those of the harness and the server, in order of arrival."""
        lines = (self.directory / "audit.log").read_text().split("\n")[:-1]
        entries = {entry["auditID"]: entry for entry in map(json.loads, lines)}
        requests = (
            _request(entry)
            for entry in entries.values()
            if not entry.get("userAgent", "").startswith((USER_AGENT, "kube", "curl"))
        )
        counted = (request for request in requests if request.resource != "leases")
        return sorted(counted, key=lambda request: request.received_s)


@contextmanager
def running_cluster(
    directory: Path, programs: Programs, *options: str, env: Mapping[str, str] | None = None
) -> Iterator[Cluster]:
    """`options` and `env` are those of scripts/control-plane. Logs stay in `directory`."""
    script = ROOT / "scripts/control-plane"
    shutil.rmtree(directory, ignore_errors=True)
    with ExitStack() as cleanup:
        subprocess.run(
            [script, "start", directory, "--owner", str(os.getpid()), *options],
            env={**os.environ, **(env or {})},
            check=True,
            stdout=subprocess.DEVNULL,
        )
        cleanup.callback(shutil.rmtree, directory / "etcd")
        cleanup.callback(subprocess.call, [script, "stop", directory])
        cluster = Cluster(directory, programs, cleanup)
        _install_widgets(cluster)
        yield cluster


def _install_widgets(cluster: Cluster) -> None:
    kubectl = ["kubectl", f"--kubeconfig={cluster.directory}/kubeconfig"]
    crd = ROOT / "tests/bench/fixtures/widget-crd.yaml"
    subprocess.run(
        [
            *kubectl,
            f"--cache-dir={cluster.directory}/cache",
            "create",
            "--validate=false",
            "-f",
            crd,
        ],
        check=True,
        stdout=subprocess.DEVNULL,
    )
    cached_list = f"{widgets.path('none')}?resourceVersion=0"
    wait_for("Widgets to be served", lambda: cluster.api.serves(cached_list), period_s=0.2)


def _etcd_put(widget: Json) -> Json:
    metadata = widget["metadata"]
    key = f"/registry/{widgets.GROUP}/widgets/{metadata['namespace']}/{metadata['name']}"
    value = json.dumps(widget, separators=(",", ":"))
    return {"requestPut": {"key": _base64(key), "value": _base64(value)}}


def _base64(text: str) -> str:
    return base64.b64encode(text.encode()).decode()


def _seconds(timestamp: str) -> float:
    return datetime.strptime(timestamp, "%Y-%m-%dT%H:%M:%S.%f%z").timestamp()


def _request(entry: Json) -> Request:
    target = entry.get("objectRef", {})
    return Request(
        received_s=_seconds(entry["requestReceivedTimestamp"]),
        answered_s=_seconds(entry["stageTimestamp"]),
        verb=entry["verb"],
        resource=target.get("resource", ""),
        subresource=target.get("subresource", ""),
        namespace=target.get("namespace", ""),
    )
