"""A whole search in the test's own process, without a cluster."""


def run_here(workload, device="cpu"):
    evaluator = workload.prepare(device)
    return lambda stage: evaluator.evaluate(stage.first, stage.count, stage.inputs).partial


def search_here(job):
    job.market_arrays  # noqa: B018  The evaluator then shares the job's tables.
    return job.search(run_here(job.bare_workload))
