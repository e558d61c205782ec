"""Searches as the cluster runs them: from checked settings to a finished run."""
