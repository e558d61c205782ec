"""Adding a page to Dask's dashboard, which has no public way to do so. All internals are here.

Bokeh takes over a second to import, and most runs are never watched. So pages are built when a
browser first asks for one.
"""

import logging
from collections.abc import Callable
from typing import Any

from tornado.ioloop import IOLoop
from tornado.web import Application

from orchestrator.cluster.tally import Tally

PAGE = "search"


class _FirstVisit(Application):
    """Stands among the scheduler's web applications until a request finds no other."""

    def __init__(self, build: Callable[[], None], router: Any) -> None:
        super().__init__()
        self._build, self._router = build, router

    def find_handler(self, request: Any, **details: Any) -> Any:
        self._build()
        return self._router.find_handler(request, **details)


class PageRoute:
    def __init__(self, scheduler: Any, tallies: Callable[[], dict[str, Tally]]) -> None:
        self._scheduler = scheduler
        self._tallies = tallies
        self._application: Any = None

    def mount(self, is_guest: bool) -> tuple[str, int] | None:
        """The host and port of the page. A guest adds it only to a dashboard that is on."""
        router = self._scheduler.http_application
        if self._application is None:
            if not is_guest:
                self._application = _FirstVisit(self._build_all, router)
                router.add_application(self._application)
            elif self._dask_pages() is not None:
                self._build(self._add_search)
        server = self._scheduler.http_server
        return None if self._application is None else (server.address, server.port)

    def unmount(self) -> None:
        application, self._application = self._application, None
        if application is not None:
            self._scheduler.http_application.applications.remove(application)
        if hasattr(application, "app_paths"):
            self._navigation().remove(PAGE)
            application.stop(wait=False)

    def _build_all(self) -> None:
        self.unmount()
        self._build(self._add_dask_pages, self._add_search)

    def _build(self, *steps: Callable[[], None]) -> None:
        try:
            for step in steps:
                step()
        except Exception:
            # A change in Dask's internals may cost the page, but never the job.
            logging.getLogger("distributed.dashboard").exception("The Search page is unavailable")

    def _add_dask_pages(self) -> None:
        from distributed.dashboard.scheduler import connect

        scheduler = self._scheduler
        connect(scheduler.http_application, scheduler.http_server, scheduler)

    def _add_search(self) -> None:
        from distributed.dashboard.components.scheduler import env
        from distributed.dashboard.core import BokehApplication
        from distributed.dashboard.scheduler import template_variables

        from orchestrator.cluster.dashboard.page import fill_document

        def make_page(scheduler: Any, variables: dict[str, Any], document: Any) -> None:
            document.template = env.get_template("simple.html")
            document.template_variables.update(variables)
            fill_document(document, self._tallies)

        application = BokehApplication(
            {f"/{PAGE}": make_page},
            self._scheduler,
            prefix=self._dask_pages().prefix,
            template_variables=template_variables(self._scheduler),
        )
        application.initialize(IOLoop.current())
        application.start()
        self._scheduler.http_application.add_application(application)
        self._navigation().insert(0, PAGE)
        self._application = application

    def _dask_pages(self) -> Any:
        applications = self._scheduler.http_application.applications
        return next((app for app in applications if hasattr(app, "app_paths")), None)

    def _navigation(self) -> list[str]:
        from distributed.dashboard.scheduler import template_variables

        pages: list[str] = template_variables(self._scheduler)["pages"]
        return pages
