class UnsupportedPtxError(Exception):
    """The emulator does not know exactly what this PTX means, and will not guess."""


class KernelFaultError(Exception):
    """A thread trapped, or made an access that a GPU might refuse."""
