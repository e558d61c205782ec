"""Example jobs, which `orchestrator init` copies."""
