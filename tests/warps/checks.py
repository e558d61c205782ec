"""Assertions about the PTX that has run in this process."""

from tests.cuda_tools import assemble, fusable_instructions
from tests.warps.records import launched_ptx


def kernels_in(*modules):
    # The hook loads this package in the middle of Numba's own imports.
    from orchestrator.kernels.compiler import Kernel

    members = (member for module in modules for member in vars(module).values())
    return {member for member in members if isinstance(member, Kernel)}


def assert_ran_cleanly(kernel, capabilities=((9, 0),), most_local_bytes=None):
    """The kernel ran as PTX that rounds as the CPU does, and that assembles without spills."""
    name = kernel.body.__name__
    assert launched_ptx(kernel), f"{name} was never launched"
    for ptx in launched_ptx(kernel):
        assert not fusable_instructions(ptx), f"{name} has {set(fusable_instructions(ptx))}"
        for capability in capabilities:
            report = assemble(ptx, capability)
            assert report.spills == 0, f"{name}: {report}"
            assert most_local_bytes is None or report.local <= most_local_bytes, f"{name}: {report}"
