"""An HTTP hook that gives each Widget a ConfigMap, and a shard that calls it.

The annotation `children` asks for more ConfigMaps.
"""

import contextlib
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from . import widgets
from .api import Json
from .cluster import Cluster
from .fleet import LEASES_IN_DEFAULT
from .process import Process


def sync(parent: Json) -> Json:
    child = {
        "apiVersion": "v1",
        "kind": "ConfigMap",
        "metadata": {"name": parent["metadata"]["name"]},
        "data": parent["spec"]["config"] | {"REVISION": str(parent["spec"]["revision"])},
    }
    status = {"observedGeneration": parent["metadata"]["generation"], "phase": "Ready"}
    more = [
        child | {"metadata": {"name": f"{parent['metadata']['name']}-{number}"}}
        for number in range(1, int(parent["metadata"].get("annotations", {}).get("children", 1)))
    ]
    return {"status": status, "children": [child, *more]}


class Hook(ThreadingHTTPServer):
    request_queue_size = 64

    def __init__(self, cluster: Cluster, resync_period: str) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.called_for: list[str] = []
        self.generations: set[tuple[str, int]] = set()
        self._cluster = cluster
        self._config = cluster.directory / "hook.json"
        controller = {
            "name": "widget",
            "for": {"apiVersion": widgets.API_VERSION, "resource": "widgets"},
            "owns": [{"apiVersion": "v1", "resource": "configmaps", "updateStrategy": "InPlace"}],
            "resyncPeriod": resync_period,
            "hooks": {"sync": {"url": f"http://127.0.0.1:{self.server_port}/sync"}},
        }
        self._config.write_text(json.dumps({"controllers": [controller]}))
        threading.Thread(target=self.serve_forever, daemon=True).start()
        cluster.cleanup.callback(self.shutdown)

    def start_shard(self, *flags: str) -> Process:
        program, config = self._cluster.programs.shardfleet, f"--config={self._config}"
        return self._cluster.start(program, "run", config, LEASES_IN_DEFAULT, *flags)


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    wbufsize = -1  # head and body leave in one write

    def do_POST(self) -> None:
        parent = json.loads(self.rfile.read(int(self.headers["Content-Length"])))["parent"]
        assert isinstance(self.server, Hook)
        self.server.called_for.append(parent["metadata"]["name"])
        self.server.generations.add((parent["metadata"]["name"], parent["metadata"]["generation"]))
        reply = json.dumps(sync(parent)).encode()
        self.send_response_only(200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(reply)))
        self.end_headers()
        self.wfile.write(reply)

    def handle(self) -> None:
        with contextlib.suppress(ConnectionError):  # shards are killed in mid-call
            super().handle()
