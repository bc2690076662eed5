"""Child processes, what the kernel says they use, and waiting for them."""

import contextlib
import http.client
import os
import socket
import subprocess
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path


class BenchError(Exception):
    """A scenario could not be measured, which is not the same as a missed target."""


def wait_for(
    what: str, condition: Callable[[], object], timeout_s: float = 300, period_s: float = 0.05
) -> None:
    deadline = time.monotonic() + timeout_s
    while not condition():
        if time.monotonic() > deadline:
            raise BenchError(f"waited {timeout_s:.0f} s for {what}")
        time.sleep(period_s)


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return int(listener.getsockname()[1])


def is_listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def is_serving(port: int, path: str) -> bool:
    if not is_listening(port):
        return False
    with contextlib.closing(http.client.HTTPConnection("127.0.0.1", port)) as connection:
        connection.request("GET", path)
        return connection.getresponse().status == 200


def metric(port: int, name: str) -> float:
    """The sum of a family's series."""
    with contextlib.closing(http.client.HTTPConnection("127.0.0.1", port)) as connection:
        connection.request("GET", "/metrics")
        lines = connection.getresponse().read().decode().splitlines()
    values = [line.split()[-1] for line in lines if line.startswith((f"{name}{{", f"{name} "))]
    if not values:
        raise BenchError(f"there is no metric {name}")
    return sum(map(float, values))


def cpu_s(pid: int) -> float:
    """User and system time of all threads, to the nanosecond: /proc counts only in ticks."""
    process_cpu_clock = (~pid << 3) | 2  # what clock_getcpuclockid(3) computes
    return time.clock_gettime(process_cpu_clock)


def status_mib(pid: int, field: str) -> float:
    words = Path(f"/proc/{pid}/status").read_text().split()
    return int(words[words.index(f"{field}:") + 1]) / 1024


class Process:
    """Its output goes to files, so it never waits for the harness to read."""

    def __init__(self, command: Sequence[str], env: Mapping[str, str], log_stem: Path) -> None:
        self._output = log_stem.with_suffix(".out")
        self._log = log_stem.with_suffix(".log")
        with self._output.open("w") as output, self._log.open("w") as log:
            self._child = subprocess.Popen(
                command, env={**os.environ, **env}, stdout=output, stderr=log
            )
        self.pid = self._child.pid

    def lines(self) -> list[str]:
        """The whole lines of standard output so far. Raises if the process has failed."""
        self.check()
        return self._output.read_text().split("\n")[:-1]

    def log(self) -> str:
        self.check()
        return self._log.read_text()

    def check(self) -> None:
        if self._child.poll():
            raise BenchError(f"a process exited with {self._child.returncode}; see {self._log}")

    def cpu_s(self) -> float:
        return cpu_s(self.pid)

    def children_cpu_s(self) -> float:
        """Of the descendants that have ended and been waited for."""
        fields = Path(f"/proc/{self.pid}/stat").read_text().rpartition(")")[2].split()
        return (int(fields[13]) + int(fields[14])) / os.sysconf("SC_CLK_TCK")

    def rss_mib(self) -> float:
        return self.status_mib("VmRSS")

    def peak_rss_mib(self) -> float:
        return self.status_mib("VmHWM")

    def descriptors(self) -> int:
        return len(list(Path(f"/proc/{self.pid}/fd").iterdir()))

    def terminate(self) -> None:
        self._child.terminate()
        self._child.wait()

    def kill(self) -> None:
        self._child.kill()
        self._child.wait()

    def status_mib(self, field: str) -> float:
        self.check()
        return status_mib(self.pid, field)
