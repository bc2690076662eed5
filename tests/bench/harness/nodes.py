"""The cluster of scripts/cluster, with releases of the chart and Workspaces to time."""

import json
import os
import shutil
import subprocess
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from .api import Json
from .process import wait_for
from .programs import ROOT, Programs

SCRIPT = ROOT / "scripts/cluster"
SYNCED = '{.metadata.name} {.status.conditions[?(@.type=="Synced")].status}{"\\n"}'


class Nodes:
    def __init__(self, directory: Path, cleanup: ExitStack) -> None:
        self._directory, self._cleanup = directory, cleanup
        self._created_s: dict[str, float] = {}
        self._synced_s: dict[str, float] = {}

    def run(self, *command: object, given: Json | None = None) -> None:
        text = json.dumps(given) if given else ""
        words = [str(word) for word in (SCRIPT, "run", self._directory, *command)]
        subprocess.run(words, input=text, text=True, check=True, stdout=subprocess.DEVNULL)

    def start(self, *command: str) -> subprocess.Popen[str]:
        words = [str(SCRIPT), "run", str(self._directory), *command]
        process = subprocess.Popen(words, stdout=subprocess.PIPE, text=True)
        self._cleanup.callback(process.kill)
        return process

    def install(self, tenant: str, executor: str) -> None:
        """A release with the name of its one tenant, in the namespace TENANT-fleet."""
        values = {
            "image": {"repository": "localhost/shardfleet", "tag": "dev", "pullPolicy": "Never"},
            "secrets": {"namespaces": [tenant]},
            "shards": {"shared": 2, "resources": {"requests": {"ephemeral-storage": "1Mi"}}},
            "webhook": {"replicas": 1},
            "ring": {"namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": tenant}}},
            "controllers": {"workspace": {"workspace": {"executor": executor}}},
        }
        options = ["--namespace", f"{tenant}-fleet", "--create-namespace", "--wait", "--values=-"]
        self.run("helm", "install", tenant, ROOT / "chart", *options, given=values)
        self.run("kubectl", "wait", "--for=condition=Ready", f"shardring/{tenant}", "--timeout=2m")

    def watch_workspaces(self) -> None:
        watch = self.start(
            "kubectl", "get", "workspaces", "--all-namespaces", "--watch", f"-ojsonpath={SYNCED}"
        )

        def read() -> None:
            for line in watch.stdout or ():
                name, *synced = line.split()
                self._created_s.setdefault(name, time.monotonic())
                if synced == ["True"]:
                    self._synced_s.setdefault(name, time.monotonic())

        threading.Thread(target=read, daemon=True).start()

    def create_workspace(self, tenant: str, name: str, apply_s: int = 0) -> None:
        step = f'provisioner "local-exec" {{ command = "sleep {apply_s}" }}'
        module = f'resource "terraform_data" "it" {{\n  {step}\n}}\n'
        workspace = {
            "apiVersion": "shardfleet.io/v1alpha1",
            "kind": "Workspace",
            "metadata": {"name": name, "namespace": tenant},
            "spec": {"forProvider": {"source": "Inline", "module": module}},
        }
        self.run("kubectl", "create", "--validate=false", "--filename=-", given=workspace)

    def run_s(self, name: str) -> float:
        """From a Workspace's creation until it is Synced, as one watch saw them."""
        wait_for(f"the Workspace {name}", lambda: name in self._synced_s)
        return self._synced_s[name] - self._created_s[name]


@contextmanager
def running_nodes(directory: Path, programs: Programs) -> Iterator[Nodes]:
    """Logs stay in `directory`."""
    shutil.rmtree(directory, ignore_errors=True)
    with ExitStack() as cleanup:
        subprocess.run([SCRIPT, "start", directory, "--owner", str(os.getpid())], check=True)
        cleanup.callback(subprocess.call, [SCRIPT, "stop", directory])
        subprocess.run([SCRIPT, "load", directory, "dev", programs.shardfleet], check=True)
        yield Nodes(directory, cleanup)
