"""Running a job on a machine that SkyPilot rents."""
