# For `promtool test rules`. Things go wrong at minute 10. The other series are healthy, or
# belong to another release.
rule_files: [rules.json]
evaluation_interval: 1m
tests:
- interval: 1m
  input_series:
  - series: shardfleet_stray_objects{job="system/fleet-shardfleet-pods", ring="fleet"}
    values: 0x9 3x30
  - series: shardfleet_stray_objects{job="other/pods", ring="other"}
    values: 5x40
  - series: shardfleet_handoff_oldest_seconds{job="system/fleet-shardfleet-pods", ring="fleet", shard="slow"}
    values: 0x9 1500+60x30
  - series: shardfleet_tenant_oldest_wait_seconds{job="system/fleet-shardfleet-pods", controller="workspace", tenant="acme"}
    values: 0x9 1000x30
  - series: shardfleet_tenant_oldest_wait_seconds{job="system/fleet-shardfleet-pods", controller="workspace", tenant="quiet"}
    values: 20x40
  - series: shardfleet_budget_degraded{job="system/fleet-shardfleet-pods", pod="a"}
    values: 0x9 1x30
  - series: shardfleet_budget_degraded{job="system/fleet-shardfleet-pods", pod="b"}
    values: 0x40
  - series: shardfleet_ring_shards{job="system/fleet-shardfleet-pods", ring="fleet", state="Stopping"}
    values: 0x9 1x30
  - series: shardfleet_ring_shards{job="system/fleet-shardfleet-pods", ring="restarting", state="Waiting"}
    values: 0x9 1x2 0x27
  - series: shardfleet_ring_shards{job="system/fleet-shardfleet-pods", ring="restarting", state="Live"}
    values: 3x40
  # A change of reason does not start the wait again.
  - series: shardfleet_ring_condition{job="system/fleet-shardfleet-pods", ring="fleet", condition="Ready", reason="Serving"}
    values: 1x9 stale
  - series: shardfleet_ring_condition{job="system/fleet-shardfleet-pods", ring="fleet", condition="Ready", reason="AdmissionUnreachable"}
    values: _x10 0x12 stale
  - series: shardfleet_ring_condition{job="system/fleet-shardfleet-pods", ring="fleet", condition="Ready", reason="NoLiveShard"}
    values: _x23 0x17
  - series: shardfleet_ring_condition{job="system/fleet-shardfleet-pods", ring="fleet", condition="Degraded", reason="HandoffGivenUp"}
    values: _x10 1x30
  - series: shardfleet_ring_condition{job="system/fleet-shardfleet-pods", ring="restarting", condition="Ready", reason="Serving"}
    values: 1x40
  - series: shardfleet_ring_condition{job="system/fleet-shardfleet-pods", ring="restarting", condition="Degraded", reason="AsExpected"}
    values: 0x40
  - series: shardfleet_ring_condition{job="system/fleet-shardfleet-pods", ring="blind", condition="Assigned", reason="CannotList"}
    values: _x10 0x30
  promql_expr_test:
  - expr: ALERTS{alertstate="firing"}
    eval_time: 14m
    exp_samples: []
  - expr: count without (__name__, alertstate) (ALERTS{alertstate="firing"})
    eval_time: 25m
    exp_samples:
    - labels: '{alertname="ShardfleetObjectsWithoutShard", severity="critical", ring="fleet"}'
      value: 1
    - labels: '{alertname="ShardfleetObjectsUncounted", severity="critical", ring="blind"}'
      value: 1
    - labels: '{alertname="ShardfleetHandoffStuck", severity="warning", ring="fleet", shard="slow"}'
      value: 1
    - labels: '{alertname="ShardfleetTenantStarved", severity="warning", controller="workspace", tenant="acme"}'
      value: 1
    - labels: '{alertname="ShardfleetBudgetDegraded", severity="warning"}'
      value: 1
    - labels: '{alertname="ShardfleetShardWithoutLeader", severity="warning", ring="fleet"}'
      value: 1
    - labels: '{alertname="ShardfleetRingNotReady", severity="critical", ring="fleet"}'
      value: 1
    - labels: '{alertname="ShardfleetRingDegraded", severity="warning", ring="fleet"}'
      value: 1
  # Every series ends at minute 40.
  - expr: count without (__name__, alertstate) (ALERTS{alertstate="firing"})
    eval_time: 60m
    exp_samples:
    - labels: '{alertname="ShardfleetRebalancerAbsent", severity="critical"}'
      value: 1
- interval: 1m
  input_series:
  # A handoff does not start the wait again.
  - series: shardfleet_workspaces{job="system/fleet-shardfleet-pods", pod="a", controller="workspace", state="failing"}
    values: 0x9 1x14 0x275
  - series: shardfleet_workspaces{job="system/fleet-shardfleet-pods", pod="b", controller="workspace", state="failing"}
    values: 0x24 1x25 0x250
  - series: shardfleet_workspaces{job="system/fleet-shardfleet-pods", pod="a", controller="workspace", state="held"}
    values: 0x9 1x40 0x250
  - series: shardfleet_workspaces{job="system/fleet-shardfleet-pods", pod="a", controller="workspace", state="drifted"}
    values: 0x9 2x40 0x250
  - series: shardfleet_workspaces{job="system/fleet-shardfleet-pods", pod="a", controller="workspace", state="awaiting_approval"}
    values: 0x9 1x290
  - series: shardfleet_workspaces{job="system/fleet-shardfleet-pods", pod="a", controller="healthy", state="synced"}
    values: 9x300
  - series: shardfleet_workspaces{job="system/fleet-shardfleet-pods", pod="a", controller="healthy", state="failing"}
    values: 0x9 1x9 0x280
  promql_expr_test:
  - expr: count without (__name__, alertstate) (ALERTS{alertstate="firing", controller!=""})
    eval_time: 14m
    exp_samples: []
  - expr: count without (__name__, alertstate) (ALERTS{alertstate="firing", controller!=""})
    eval_time: 45m
    exp_samples:
    - labels: '{alertname="ShardfleetWorkspacesHeld", severity="critical", controller="workspace"}'
      value: 1
    - labels: '{alertname="ShardfleetWorkspacesFailing", severity="warning", controller="workspace"}'
      value: 1
    - labels: '{alertname="ShardfleetWorkspacesDrifted", severity="warning", controller="workspace"}'
      value: 1
  - expr: count without (__name__, alertstate) (ALERTS{alertstate="firing", controller!=""})
    eval_time: 4h
    exp_samples: []
  - expr: count without (__name__, alertstate) (ALERTS{alertstate="firing", controller!=""})
    eval_time: 5h
    exp_samples:
    - labels: '{alertname="ShardfleetWorkspacesWaiting", severity="info", controller="workspace", state="awaiting_approval"}'
      value: 1
- interval: 1m
  input_series:
  - series: shardfleet_ring_condition{job="system/fleet-shardfleet-pods", ring="short", condition="Scaled", reason="ShardsUnled"}
    values: _x10 0x50
  - series: shardfleet_ring_condition{job="system/fleet-shardfleet-pods", ring="full", condition="Scaled", reason="AtSize"}
    values: 1x60
  # Both want more at minute 10, and one gets it. Work is late until minute 40.
  - series: shardfleet_pool_wanted_shards{job="system/fleet-shardfleet-pods", ring="full"}
    values: 4x9 9x50
  - series: shardfleet_pool_shards{job="system/fleet-shardfleet-pods", ring="full"}
    values: 4x60
  - series: shardfleet_pool_wanted_shards{job="system/fleet-shardfleet-pods", ring="growing"}
    values: 4x9 9x50
  - series: shardfleet_pool_shards{job="system/fleet-shardfleet-pods", ring="growing"}
    values: 4x11 9x48
  - series: shardfleet_worker_wait_seconds{job="system/fleet-shardfleet-pods", pod="a", controller="workspace"}
    values: 0x9 300x29 2x20
  promql_expr_test:
  - expr: ALERTS{alertstate="firing"}
    eval_time: 19m
    exp_samples: []
  - expr: count without (__name__, alertstate) (ALERTS{alertstate="firing"})
    eval_time: 30m
    exp_samples:
    - labels: '{alertname="ShardfleetPoolNotScaled", severity="warning", ring="short"}'
      value: 1
    - labels: '{alertname="ShardfleetPoolTooSmall", severity="warning", ring="full"}'
      value: 1
  - expr: ALERTS{alertname="ShardfleetPoolTooSmall"}
    eval_time: 45m
    exp_samples: []
