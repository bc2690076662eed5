"""What a Workspace costs beyond the tool itself."""

import itertools
from collections.abc import Iterator
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from .. import terraform
from ..bench import Bench
from ..cluster import Cluster
from ..figures import Figure
from ..process import BenchError, wait_for
from ..terraform import PATIENCE_S, WORKSPACES, BareTool, WorkspaceShard

WORKERS = 5


class Peaks:
    """The most disk and workers that a shard has been seen to use."""

    def __init__(self, shard: WorkspaceShard) -> None:
        self._shard = shard
        self.disk_mib = self.workers = 0.0

    def sample(self) -> None:
        self.disk_mib = max(self.disk_mib, self._shard.disk_mib())
        self.workers = max(self.workers, self._shard.active_workers())


def workspaces(bench: Bench) -> Iterator[Figure]:
    """CPU and disk for an S3 bucket on the AWS provider, beside the bare tool (--quick: random)"""
    rounds = bench.size(3, quick=2)
    with bench.cluster() as cluster:
        module = terraform.random_id(cluster) if bench.quick else terraform.s3_bucket(cluster)
        bare = BareTool(_new_directory(cluster), module)
        shard = WorkspaceShard(cluster, _new_directory(cluster), module, workers=1)
        one = Peaks(shard)
        shard.create("first", meanwhile=one.sample)
        first_s = shard.cpu_s()

        # In turns, so that a change in the machine's speed touches both alike.
        applies_s, plans_s, creates_s = [], [], []
        for number in range(rounds):
            bare.forget_state()
            applies_s.append(bare.cpu_s("apply", "-auto-approve"))
            plans_s.append(bare.cpu_s("plan", "-detailed-exitcode"))
            before_s = shard.cpu_s()
            shard.create(f"warm-{number}")
            creates_s.append(shard.cpu_s() - before_s)
        checks_s = _drift_checks_s(cluster, shard, "first", rounds)
        shard.process.terminate()

        shard = WorkspaceShard(cluster, _new_directory(cluster), module, WORKERS)
        many = Peaks(shard)
        shard.create(*(f"together-{number}" for number in range(WORKERS)), meanwhile=many.sample)

    plan_s, check_s, apply_s, create_s = map(median, (plans_s, checks_s, applies_s, creates_s))
    yield Figure("CPU of a bare plan", plan_s, "s")
    yield Figure("CPU of a no-change check", check_s, "s")
    yield Figure("check / plan", check_s / plan_s, "", ("<=", 1.1))
    yield Figure("CPU of a bare apply", apply_s, "s")
    yield Figure("CPU of a create", create_s, "s")
    yield Figure("create / apply", create_s / apply_s, "", ("<=", 1.1))
    yield Figure("CPU of a new shard's first create", first_s, "s")
    yield Figure("peak disk with one worker", one.disk_mib, "MiB")
    yield Figure("peak disk with five workers", many.disk_mib, "MiB")
    yield Figure("workers seen active at once", many.workers, "", ("=", WORKERS))
    yield Figure("five workers' disk / one's", many.disk_mib / one.disk_mib, "", ("<=", 1.2))


def restart(bench: Bench) -> Iterator[Figure]:
    """plans that are run when a shard of 100 settled Workspaces restarts"""
    count = bench.size(100, quick=5)
    module = terraform.built_in()
    with bench.cluster() as cluster:
        old = WorkspaceShard(cluster, _new_directory(cluster), module, WORKERS)
        old.create(*(f"settled-{number}" for number in range(count)))
        old.process.terminate()
        plans_to_settle = old.count("plan")

        new = WorkspaceShard(cluster, _new_directory(cluster), module, WORKERS)
        new.wait_until_idle(quiet_s=10)
        plans, cpu_s = new.count("plan"), new.cpu_s()
        new.create("newcomer")
        if new.count("plan") == plans:
            raise BenchError("a new Workspace was applied with no plan, so plans are not counted")

    yield Figure("plans to settle", plans_to_settle)
    yield Figure("plans after the restart", plans, "", ("=", 0))
    yield Figure("CPU of the restart", cpu_s, "s")


def _new_directory(cluster: Cluster) -> Path:
    return Path(cluster.cleanup.enter_context(TemporaryDirectory(prefix="bench-")))


def _drift_checks_s(cluster: Cluster, shard: WorkspaceShard, name: str, count: int) -> list[float]:
    """The CPU from the start of one check's plan to that of the next, which is one whole check."""

    def cpu_at_next_plan_s() -> float:
        plans = shard.count("plan")
        wait_for("a drift check", lambda: shard.count("plan") > plans, PATIENCE_S, period_s=0.01)
        return shard.cpu_s()

    cluster.api.patch(f"{WORKSPACES}/{name}", {"spec": {"driftCheckInterval": "1s"}})
    cpu_at_next_plan_s()  # the change itself may have started that one
    marks_s = [cpu_at_next_plan_s() for _ in range(count + 1)]
    cluster.api.patch(f"{WORKSPACES}/{name}", {"spec": {"driftCheckInterval": "24h"}})
    shard.wait_until_idle()
    return [after - before for before, after in itertools.pairwise(marks_s)]
