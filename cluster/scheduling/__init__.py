"""Running a workload on a cluster: the client's, the scheduler's and the workers' parts."""
