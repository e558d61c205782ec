"""How a job tells its caller what is happening."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Protocol

from orchestrator.cluster.progress import Progress


class Observer(Protocol):
    def note(self, text: str) -> None: ...

    def warn(self, text: str) -> None: ...

    def update(self, progress: Progress) -> None: ...


class Silent:
    def note(self, text: str) -> None:
        pass

    def warn(self, text: str) -> None:
        pass

    def update(self, progress: Progress) -> None:
        pass


SILENT = Silent()


@contextmanager
def announcing_compilation(observer: Observer) -> Iterator[None]:
    """Say why there is a wait, if a kernel turns out not to be in the cache."""
    from numba.core import event

    class Announcer(event.Listener):  # type: ignore[misc]
        has_spoken = False

        def on_start(self, compilation: Any) -> None:
            if not self.has_spoken:
                self.has_spoken = True
                observer.note("Compiling kernels for this machine, once; later runs reuse them.")

        def on_end(self, compilation: Any) -> None:
            pass

    with event.install_listener("numba:compile", Announcer()):
        yield
