"""Just enough of a Kubernetes client to make load and observe the result."""

import contextlib
import http.client
import json
import socket
import ssl
import threading
import time
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, TypeVar
from urllib.parse import urlsplit

from .process import BenchError, wait_for

Json = dict[str, Any]
Item = TypeVar("Item")

USER_AGENT = "harness"


def in_parallel(action: Callable[[Item], object], items: Iterable[Item], threads: int = 4) -> None:
    with ThreadPoolExecutor(threads) as pool:
        list(pool.map(action, items))


class Api:
    """Safe on any thread: each keeps a connection of its own."""

    def __init__(self, control_plane: Path) -> None:
        self.port = urlsplit((control_plane / "server").read_text().strip()).port or 443
        self._tls = ssl.create_default_context(cafile=control_plane / "ca.crt")
        token = (control_plane / "token").read_text().strip()
        self.headers = {"Authorization": f"Bearer {token}", "User-Agent": USER_AGENT}
        self._thread = threading.local()

    def connect(self) -> http.client.HTTPSConnection:
        return http.client.HTTPSConnection("127.0.0.1", self.port, context=self._tls)

    def get(self, path: str) -> Json:
        return dict(json.loads(self._call("GET", path)))

    def create(self, path: str, body: Json) -> Json:
        return dict(json.loads(self._call("POST", path, body)))

    def patch(self, path: str, body: Json) -> Json:
        return dict(json.loads(self._call("PATCH", path, body)))

    def delete(self, path: str) -> None:
        self._call("DELETE", path)

    def serves(self, path: str) -> bool:
        try:
            self._call("GET", path)
        except BenchError:
            return False
        return True

    def request_count(self, **labels: str) -> int:
        """Finished requests with these labels, by the server's own metrics."""
        wanted = [f'{key}="{value}"' for key, value in labels.items()]
        return sum(
            int(float(line.split()[-1]))
            for line in self._call("GET", "/metrics").decode().splitlines()
            if line.startswith("apiserver_request_total{") and all(w in line for w in wanted)
        )

    def _call(self, method: str, path: str, body: Json | None = None) -> bytes:
        # The server closes a connection that has been idle for 90 s.
        if time.monotonic() > getattr(self._thread, "usable_until", 0):
            self._thread.connection = self.connect()
        self._thread.usable_until = time.monotonic() + 60

        kind = "application/merge-patch+json" if method == "PATCH" else "application/json"
        payload = json.dumps(body).encode() if body else None
        connection: http.client.HTTPSConnection = self._thread.connection
        connection.request(method, path, payload, self.headers | {"Content-Type": kind})
        response = connection.getresponse()
        reply = response.read()
        if response.status >= 300:
            raise BenchError(f"{method} {path}: {response.status} {reply[:300]!r}")
        return reply


class Watch:
    """Records a collection's changes from now on, each with the time.monotonic() it arrived at."""

    def __init__(self, api: Api, path: str) -> None:
        self.events: list[tuple[float, Json]] = []
        self._path, self._headers, self._closed = path, api.headers, False
        self._version = api.get(f"{path}?limit=1")["metadata"]["resourceVersion"]
        self._connection = api.connect()
        wait_for(f"a watch of {path}", self._open, period_s=0.5)
        threading.Thread(target=self._read, daemon=True).start()

    def first_seen(self, condition: Callable[[Json], object]) -> dict[str, float]:
        """When each object, by name, first met the condition."""
        seen: dict[str, float] = {}
        for arrived_s, item in self.events.copy():
            if condition(item):
                seen.setdefault(item["metadata"]["name"], arrived_s)
        return seen

    def wait_until(
        self, condition: Callable[[Json], object], count: int, timeout_s: float = 400
    ) -> dict[str, float]:
        """As first_seen(), once `count` objects have met the condition."""

        def enough() -> bool:
            return len(self.events) >= count and len(self.first_seen(condition)) >= count

        wait_for(f"{count} objects to change", enough, timeout_s)
        return self.first_seen(condition)

    def close(self) -> None:
        self._closed = True
        with contextlib.suppress(OSError, AttributeError):
            self._connection.sock.shutdown(socket.SHUT_RDWR)

    def _open(self) -> bool:
        """False while the server's cache of a new resource is still starting."""
        query = f"watch=true&resourceVersion={self._version}"
        self._connection.request("GET", f"{self._path}?{query}", headers=self._headers)
        self._response = self._connection.getresponse()
        if self._response.status != 200:
            self._response.read()
        return self._response.status == 200

    def _read(self) -> None:
        """The server ends a watch that falls behind a burst, so it is resumed until closed."""
        with contextlib.suppress(OSError, ValueError, KeyError, http.client.HTTPException):
            while True:
                for line in self._response:
                    item = json.loads(line)["object"]
                    self._version = item["metadata"]["resourceVersion"]
                    self.events.append((time.monotonic(), item))
                self._response.close()
                if self._closed or not self._open():
                    return
