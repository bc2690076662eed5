"""The harness behind scripts/bench. docs/performance.md describes each scenario."""
