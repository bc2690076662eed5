"""Where a process's CPU and memory go, for `scripts/bench --profile`."""

import signal
import subprocess
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from .figures import Figure
from .process import Process, wait_for

SAMPLES_PER_SECOND = 4000
OTHER = "other libraries"
PARTS = {
    "[kernel": "the kernel",
    "libc.": "libc",
    "libcurl": "libcurl",
    "libssl": "OpenSSL",
    "libcrypto": "OpenSSL",
    "libgnutls": "GnuTLS",
    "libnettle": "GnuTLS",
    "libmicrohttpd": "libmicrohttpd",
    "libcjson": "shardfleet",
    "shardfleet": "shardfleet",
    "bench_": "shardfleet",
}


@contextmanager
def recording(process: Process, samples: Path) -> Iterator[None]:
    """Leaves a file for `perf report`. Sampling slows the process, so do not time it meanwhile."""
    options = ["--quiet", f"--freq={SAMPLES_PER_SECOND}", f"--output={samples}"]
    with subprocess.Popen(["perf", "record", *options, f"--pid={process.pid}"]) as perf:
        try:
            wait_for("perf to start", lambda: samples.exists() and samples.stat().st_size, 30)
            yield
        finally:
            perf.send_signal(signal.SIGINT)


def cpu_shares(what: str, samples: Path) -> Iterator[Figure]:
    report = subprocess.check_output(
        ["perf", "report", "--quiet", "--stdio", "--sort=dso", f"--input={samples}"], text=True
    )
    shares: Counter[str] = Counter()
    for percent, file in (line.split(maxsplit=1) for line in report.splitlines() if line.strip()):
        part = next((part for prefix, part in PARTS.items() if file.startswith(prefix)), OTHER)
        shares[part] += round(float(percent.rstrip("%")) * 100)
    for part, hundredths in shares.most_common():
        yield Figure(f"{what}, in {part}", hundredths / 100, "%")


def memory_shares(process: Process) -> Iterator[Figure]:
    yield Figure("RSS, in the files of code", process.status_mib("RssFile"), "MiB")
    yield Figure("RSS, in the heap, stacks and data", process.status_mib("RssAnon"), "MiB")
