"""When the Search page is added to Dask's dashboard, and taken away again.

Bokeh takes over a second to import, and most runs are never watched. So pages are built when a
browser first asks for one.
"""

import logging
from collections.abc import Callable
from functools import partial
from typing import Any

from orchestrator.cluster.dask_internals import WebServer
from orchestrator.cluster.job_state import JobState

PAGE = "search"


class PageRoute:
    def __init__(self, scheduler: Any, job_states: Callable[[], dict[str, JobState]]) -> None:
        self._server = WebServer(scheduler)
        self._job_states = job_states
        self._remove: Callable[[], None] | None = None

    def mount(self, is_guest: bool) -> tuple[str, int] | None:
        """The host and port of the page. A guest adds it only to a dashboard that is on."""
        if self._remove is None:
            if not is_guest:
                self._remove = self._server.add_last_resort(self._build_all)
            elif self._server.dask_pages is not None:
                self._build(self._add_search)
        return None if self._remove is None else self._server.address

    def unmount(self) -> None:
        remove, self._remove = self._remove, None
        if remove is not None:
            remove()

    def _build_all(self) -> None:
        self.unmount()
        self._build(self._server.add_dask_pages, self._add_search)

    def _build(self, *steps: Callable[[], None]) -> None:
        try:
            for step in steps:
                step()
        except Exception:
            # A change in Dask's internals may cost the page, but never the job.
            logging.getLogger("distributed.dashboard").exception("The Search page is unavailable")

    def _add_search(self) -> None:
        from orchestrator.cluster.dashboard.page import fill_document

        self._remove = self._server.add_page(
            PAGE, partial(fill_document, job_states=self._job_states)
        )
