"""The tool, bare and under a shard, with real providers from the mirror of scripts/setup."""

import contextlib
import json
import os
import resource
import subprocess
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from .api import Json
from .cluster import Cluster
from .fleet import LEASES_IN_DEFAULT, wait_for_leaders
from .process import BenchError, free_port, is_listening, metric, wait_for
from .programs import ROOT

WORKSPACES = "/apis/shardfleet.io/v1alpha1/namespaces/default/workspaces"
PATIENCE_S = 1800

BUCKET = """
provider "aws" {
  region                      = "us-east-1"
  s3_use_path_style           = true
  skip_credentials_validation = true
  skip_metadata_api_check     = true
  skip_requesting_account_id  = true
}
resource "aws_s3_bucket" "main" { bucket_prefix = "bench-" }
"""


@dataclass(frozen=True)
class Module:
    text: str
    env: dict[str, str]


def built_in() -> Module:
    return Module('resource "terraform_data" "main" {}', {})


def random_id(cluster: Cluster) -> Module:
    return Module('resource "random_id" "main" { byte_length = 8 }', _use_mirror(cluster))


def s3_bucket(cluster: Cluster) -> Module:
    """Starts moto, which stands in for AWS."""
    subprocess.run([ROOT / "scripts/setup", "aws"], check=True)
    port = free_port()
    cluster.start(ROOT / ".tools/bin/moto_server", "--host=127.0.0.1", f"--port={port}")
    wait_for("moto to listen", lambda: is_listening(port))
    url = f"http://127.0.0.1:{port}"
    aws = {
        "AWS_ENDPOINT_URL": url,
        "AWS_ACCESS_KEY_ID": "made-up",
        "AWS_SECRET_ACCESS_KEY": "made-up",
        "AWS_EC2_METADATA_DISABLED": "true",
        # So that a request for any other host stays on loopback too.
        "HTTP_PROXY": url,
        "HTTPS_PROXY": url,
    }
    return Module(BUCKET, _use_mirror(cluster) | aws)


def _use_mirror(cluster: Cluster) -> dict[str, str]:
    config = cluster.directory / "tofurc"
    mirror = ROOT / ".tools/providers"
    config.write_text(f'provider_installation {{\n filesystem_mirror {{ path = "{mirror}" }}\n}}\n')
    return {"TF_CLI_CONFIG_FILE": str(config)}


class BareTool:
    """A directory in which `init` has run."""

    def __init__(self, directory: Path, module: Module) -> None:
        self._directory = directory
        self._env = {"PATH": os.environ["PATH"], "HOME": str(directory)} | module.env
        (directory / "main.tf").write_text(module.text)
        self.cpu_s("init")

    def cpu_s(self, *arguments: str) -> float:
        """Runs a command, and returns what it and its providers used."""
        before = resource.getrusage(resource.RUSAGE_CHILDREN)
        run = subprocess.run(
            ["tofu", *arguments], cwd=self._directory, env=self._env, capture_output=True, text=True
        )
        if run.returncode:
            raise BenchError(f"tofu {arguments[0]} exited with {run.returncode}: {run.stderr}")
        after = resource.getrusage(resource.RUSAGE_CHILDREN)
        return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime

    def forget_state(self) -> None:
        for file in self._directory.glob("terraform.tfstate*"):
            file.unlink()


class WorkspaceShard:
    """A shard with an empty $TMPDIR, whose tool is a wrapper that notes each command."""

    def __init__(self, cluster: Cluster, directory: Path, module: Module, workers: int) -> None:
        self._api, self._module, self._port = cluster.api, module, free_port()
        self._commands, self._scratch = directory / "commands", directory / "tmp"
        self._commands.touch()
        self._scratch.mkdir()
        wrapper = directory / "tofu"
        wrapper.write_text(f'#!/bin/sh\necho "$@" >>"{self._commands}"\nexec tofu "$@"\n')
        wrapper.chmod(0o755)
        controller = {
            "name": "workspace",
            "for": {"apiVersion": "shardfleet.io/v1alpha1", "resource": "workspaces"},
            "workspace": {"binary": str(wrapper), "passEnv": list(module.env)},
        }
        (directory / "config.json").write_text(json.dumps({"controllers": [controller]}))
        self.process = cluster.start(
            *(cluster.programs.shardfleet, "run", f"--config={directory}/config.json"),
            f"--max-concurrent-reconciles={workers}",
            f"--max-reconciles-per-tenant={workers}",
            f"--metrics-bind-address=127.0.0.1:{self._port}",
            "--graceful-shutdown-timeout=10m",
            LEASES_IN_DEFAULT,
            env={"TMPDIR": str(self._scratch)} | module.env,
        )
        wait_for_leaders(self.process)

    def create(self, *names: str, meanwhile: Callable[[], object] = lambda: None) -> None:
        """Returns when they are all applied, and the shard has nothing more to do."""
        for name in names:
            self._api.create(WORKSPACES, self._workspace(name))

        def all_applied() -> bool:
            meanwhile()
            items = self._api.get(WORKSPACES)["items"]
            return all([_is_applied(item) for item in items if item["metadata"]["name"] in names])

        wait_for("Workspaces to be applied", all_applied, PATIENCE_S, period_s=0.25)
        self.wait_until_idle()

    def wait_until_idle(self, quiet_s: float = 1) -> None:
        busy_s = time.monotonic()

        def has_been_idle() -> bool:
            nonlocal busy_s
            if self.active_workers() or metric(self._port, "workqueue_depth"):
                busy_s = time.monotonic()
            return time.monotonic() - busy_s >= quiet_s

        wait_for("the shard to be idle", has_been_idle, PATIENCE_S, period_s=0.25)

    def active_workers(self) -> float:
        return metric(self._port, "controller_runtime_active_workers")

    def count(self, command: str) -> int:
        """How often the tool has been started with that command."""
        return sum(command in line.split()[:2] for line in self._commands.read_text().split("\n"))

    def cpu_s(self) -> float:
        """Its own, and that of the commands that have ended."""
        return self.process.cpu_s() + self.process.children_cpu_s()

    def disk_mib(self) -> float:
        """As du(1) counts: a file once, whatever its links, and no symbolic link followed."""
        blocks: dict[int, int] = {}
        for directory, _, files in os.walk(self._scratch):
            for name in (".", *files):
                with contextlib.suppress(FileNotFoundError):
                    status = os.lstat(os.path.join(directory, name))
                    blocks[status.st_ino] = status.st_blocks
        return sum(blocks.values()) * 512 / 2**20

    def _workspace(self, name: str) -> Json:
        return {
            "apiVersion": "shardfleet.io/v1alpha1",
            "kind": "Workspace",
            "metadata": {"name": name},
            "spec": {
                "driftCheckInterval": "24h",
                "forProvider": {"source": "Inline", "module": self._module.text},
            },
        }


def _is_applied(workspace: Json) -> bool:
    conditions = {c["type"]: c for c in workspace.get("status", {}).get("conditions", [])}
    if conditions.get("Synced", {}).get("reason", "").endswith("Failed"):
        raise BenchError(f"{workspace['metadata']['name']}: {conditions['Synced']['message']}")
    return all(conditions.get(kind, {}).get("status") == "True" for kind in ("Ready", "Synced"))
