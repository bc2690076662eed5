"""The benchmark's object: about 2.3 kB as served, and 1.35 kB without its managedFields."""

import uuid
from collections.abc import Mapping

from .api import Json

GROUP = "bench.example.com"
API_VERSION = f"{GROUP}/v1"
CREATED = "2025-01-01T00:00:00Z"


def path(namespace: str, object_name: str = "") -> str:
    return f"/apis/{API_VERSION}/namespaces/{namespace}/widgets/{object_name}".rstrip("/")


def name(number: int) -> str:
    return f"widget-{number:06}"


def is_ready(widget: Json) -> bool:
    generation = widget["metadata"].get("generation")
    return bool(widget.get("status", {}).get("observedGeneration", -1) == generation)


def revise(revision: int) -> Json:
    """A merge patch that changes the spec."""
    return {"spec": {"revision": revision}}


def new(namespace: str, number: int) -> Json:
    """As a user would submit it."""
    own_name = name(number)
    labels = {"app": "widget", "cohort": f"c{number % 32}"}
    return {
        "apiVersion": API_VERSION,
        "kind": "Widget",
        "metadata": {"name": own_name, "namespace": namespace, "labels": labels},
        "spec": _spec(own_name, number),
    }


def stored(namespace: str, number: int, metadata: Mapping[str, Json], *, ready: bool) -> Json:
    """As the API server would have stored it, with more labels or annotations from `metadata`."""
    widget = new(namespace, number)
    owned = {"metadata": {"labels": widget["metadata"]["labels"]}, "spec": widget["spec"]}
    managed = [_managed_fields("kubectl-create", owned)]
    if ready:
        widget["status"] = {"observedGeneration": 1, "phase": "Ready"}
        status = _managed_fields("controller", {"status": widget["status"]})
        managed.append(status | {"subresource": "status"})
    widget["metadata"] |= {
        "creationTimestamp": CREATED,
        "generation": 1,
        "managedFields": managed,
        "uid": str(uuid.uuid4()),
    }
    for field, entries in metadata.items():
        widget["metadata"].setdefault(field, {}).update(entries)
    return widget


def _managed_fields(manager: str, owned: Json) -> Json:
    return {
        "apiVersion": API_VERSION,
        "fieldsType": "FieldsV1",
        "fieldsV1": {f"f:{key}": _field_set(value) for key, value in owned.items()},
        "manager": manager,
        "operation": "Update",
        "time": CREATED,
    }


def _field_set(value: object) -> Json:
    if not isinstance(value, dict):
        return {}
    return {".": {}} | {f"f:{key}": _field_set(member) for key, member in value.items()}


def _spec(own_name: str, number: int) -> Json:
    team = number % 8
    return {
        "config": {
            "BROKER_URL": f"amqp://broker-{team}.example.com:5672/in",
            "DATABASE_URL": f"postgres://orders-{team}.example.com:5432/{own_name}",
            "ENABLED_FEATURES": "invoices,refunds,partial-delivery",
            "INSTANCE_ID": f"{number * 2654435761:032x}",
            "LOG_FORMAT": "json",
            "LOG_LEVEL": "warn",
            "POOL_SIZE": "64",
            "TRACING_URL": "http://tracing.example.com:4318/v1",
        },
        "cpu": "250m",
        "description": f"{own_name} takes orders from the shop, checks them against the stock, "
        "and passes them to a depot",
        "endpoint": f"https://{own_name}.svc.example.com/api/v2",
        "image": f"images.example.com/commerce/order-service:v2.{number % 100}.1",
        "memory": "256Mi",
        "owner": f"team-{team}@example.com",
        "paused": False,
        "ports": [
            {"name": "http", "port": 8000, "protocol": "TCP"},
            {"name": "admin", "port": 8001, "protocol": "TCP"},
            {"name": "metrics", "port": 9100, "protocol": "TCP"},
        ],
        "priority": 500,
        "region": "us-east-2",
        "replicas": 2,
        "revision": 1,
        "schedule": "*/10 * * * *",
        "serviceAccount": own_name,
        "storageClass": "balanced",
        "tier": "business",
        "timeoutSeconds": 45,
        "tls": True,
        "zone": "us-east-2b",
    }
