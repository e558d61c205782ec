"""How a job tells its caller what is happening."""

from typing import Protocol

from orchestrator.cluster.progress import Progress

DASHBOARD = "Dashboard: "  # starts the note with its link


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
