"""A kopf operator that gives each Widget a ConfigMap, and looks at it again and again.

Its environment and its journal are those of programs/probe.c.
"""

import os
import time
from typing import Any

import kopf
import kubernetes

WIDGETS = ("test.shardfleet.io", "v1", "widgets")


def record(event: str, meta: Any) -> None:
    key = f"{meta['namespace']}/{meta['name']}"
    fields = (time.monotonic_ns() // 1000, os.environ["PROBE_ID"], event, "widget", key)
    with open(os.environ["PROBE_JOURNAL"], "a") as journal:
        journal.write(" ".join(map(str, (*fields, meta["uid"], meta["generation"]))) + "\n")


def create_page(meta: Any, **_: Any) -> None:
    page = {"metadata": {"name": meta["name"]}}
    kopf.append_owner_reference(page)
    try:
        kubernetes.client.CoreV1Api().create_namespaced_config_map(meta["namespace"], page)
    except kubernetes.client.ApiException as error:
        if error.status != 409:
            raise


def inspect(meta: Any, spec: Any, status: Any, patch: Any, **_: Any) -> None:
    record("start", meta)
    time.sleep(spec["sleepMs"] / 1000)
    seen = {"shard": os.environ["PROBE_SHARD"], "observedGeneration": meta["generation"]}
    if any(status.get(field) != value for field, value in seen.items()):
        patch.status.update(seen)
    record("end", meta)


def clean_up(meta: Any, **_: Any) -> None:
    record("finalize", meta)


kopf.on.create(*WIDGETS)(create_page)
kopf.timer(*WIDGETS, interval=0.5)(inspect)
kopf.on.delete(*WIDGETS)(clean_up)
