"""The programs under test. A peer is built when a scenario first asks for it."""

import os
import subprocess
from functools import cached_property
from pathlib import Path

ROOT = Path(__file__).resolve().parents[3]
PEERS = ROOT / "tests/bench/peers"


class Programs:
    def __init__(self, build: Path, cache: Path) -> None:
        self.shardfleet = build / "shardfleet"
        self.widget = build / "tests/bench/bench_widget"
        self.workload = build / "tests/bench/bench_workload"
        self.placement = build / "tests/bench/bench_placement"
        self.balancer = build / "tests/bench/bench_balancer"
        self.admit = build / "tests/bench/bench_admit"
        self.day = build / "tests/bench/bench_day"
        self._cache = cache

    @cached_property
    def current_etcd(self) -> Path:
        """One that lets the API server list from its cache, which Debian's does not."""
        subprocess.run([ROOT / "scripts/setup", "etcd"], check=True)
        return ROOT / ".tools/etcd/bin/etcd"

    @cached_property
    def controller_runtime(self) -> Path:
        program = self._cache / "controller-runtime"
        _build("controller-runtime", "go", ["go", "build", "-o", str(program), "."])
        return program

    @cached_property
    def ring_peer(self) -> Path:
        """The controller of the tests, which speaks the protocol ControllerRing."""
        program = self._cache / "ring-peer"
        _build("../../peers", "go", ["go", "build", "-o", str(program), "."])
        return program

    @cached_property
    def plain_peer(self) -> Path:
        """The controller of the tests that has no flag for a selector."""
        program = self._cache / "plain-peer"
        _build("../../peers", "go", ["go", "build", "-o", str(program), "./plain"])
        return program

    @cached_property
    def kube_rs(self) -> Path:
        target = Path(os.environ.get("CARGO_TARGET_DIR", self._cache / "cargo")).resolve()
        options = ["--release", "--locked", "--quiet", f"--target-dir={target}"]
        _build("kube-rs", "rust", ["cargo", "build", *options])
        return target / "release/kube-rs"


def _build(peer: str, toolchain: str, command: list[str]) -> None:
    subprocess.run([ROOT / "scripts/setup", toolchain], check=True)
    subprocess.run(command, cwd=PEERS / peer, check=True)
