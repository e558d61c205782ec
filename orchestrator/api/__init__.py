"""The Python API. It prints nothing unless asked; `orchestrator` exports its public names."""
