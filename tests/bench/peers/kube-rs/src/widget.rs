//! The typed form of fixtures/widget-crd.json.

use std::collections::BTreeMap;

use kube::CustomResource;
use serde::{Deserialize, Serialize};

#[derive(CustomResource, Clone, Debug, Deserialize, Serialize)]
#[kube(group = "bench.example.com", version = "v1", kind = "Widget")]
#[kube(namespaced, status = "WidgetStatus", schema = "disabled")]
#[serde(rename_all = "camelCase")]
pub struct WidgetSpec {
    image: String,
    description: String,
    owner: String,
    region: String,
    zone: String,
    tier: String,
    service_account: String,
    storage_class: String,
    cpu: String,
    memory: String,
    endpoint: String,
    schedule: String,
    replicas: i32,
    revision: i32,
    timeout_seconds: i32,
    priority: i32,
    paused: bool,
    tls: bool,
    config: BTreeMap<String, String>,
    ports: Vec<Port>,
}

#[derive(Clone, Debug, Deserialize, Serialize)]
struct Port {
    name: String,
    port: i32,
    protocol: String,
}

#[derive(Clone, Debug, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct WidgetStatus {
    pub observed_generation: Option<i64>,
    pub phase: Option<String>,
}
