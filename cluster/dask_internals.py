"""Every use of Dask's private or undocumented names, and the reason why its versions are capped.

Check this file against Dask's source before raising a cap. Importing it does not import Dask.
"""

from collections.abc import Callable
from concurrent.futures import Executor
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from distributed import Client, Nanny, Scheduler, Worker

Answer = Callable[..., Any]


def cpu_count() -> int:
    """Within this process's affinity and its container's limit."""
    from dask import system

    return system.cpu_count()


def memory_limit() -> int:
    from distributed.system import MEMORY_LIMIT

    return MEMORY_LIMIT


def own_ip_towards(host: str, port: int) -> str:
    from distributed.utils import get_ip

    return str(get_ip(host, port))


def unopened(content: Any) -> Any:
    """Bytes for a message, which the scheduler then passes on without a copy."""
    from distributed.protocol.serialize import to_serialize

    return to_serialize(content)


def add_handler(scheduler: "Scheduler", name: str, answer: Answer) -> None:
    scheduler.handlers[name] = answer


def remove_handler(scheduler: "Scheduler", name: str) -> None:
    del scheduler.handlers[name]


async def ask_handler(client_or_worker: "Client | Worker", name: str, **arguments: Any) -> Any:
    return await getattr(client_or_worker.scheduler, name)(**arguments)


def silent_seconds(scheduler: "Scheduler", worker: str) -> float:
    from distributed.metrics import time

    return time() - scheduler.workers[worker].last_seen


# `register_worker_plugin` and its opposite would wait for a worker that is cut off.
def give_later_workers(scheduler: "Scheduler", name: str, plugin: bytes | None) -> None:
    """A pickled plugin for each worker that joins from now on, or None to stop that."""
    if plugin is None:
        scheduler.worker_plugins.pop(name, None)
    else:
        scheduler.worker_plugins[name] = plugin


async def give_worker(scheduler: "Scheduler", worker: str, name: str, plugin: bytes | None) -> Any:
    """Likewise for one that is there. An error is returned, and not raised."""
    message = {"op": "plugin-remove"} if plugin is None else {"op": "plugin-add", "plugin": plugin}
    answers = await scheduler.broadcast(
        msg={**message, "name": name}, workers=[worker], on_error="return"
    )
    return answers[worker]


async def remove_own_plugin(worker: "Worker", name: str) -> None:
    await worker.plugin_remove(name)


def task_threads(worker: "Worker") -> tuple[Executor, int]:
    """Where its tasks run, and how many at once."""
    return worker.executor, worker.state.nthreads


def nanny_with_hook(on_exit: Callable[[Any, int], None]) -> type["Nanny"]:
    """A class of nannies, each of which gives itself and the exit code when its worker ends."""
    from distributed import Nanny

    class NannyWithHook(Nanny):
        async def _on_worker_exit(self, exitcode: int) -> None:
            on_exit(self, exitcode)
            await super()._on_worker_exit(exitcode)

    return NannyWithHook


def stop_serving_pages(node: "Scheduler | Worker") -> None:
    """Dask always opens an HTTP port. Call this on the node's event loop."""
    node.http_server.stop()


class WebServer:
    """A scheduler's, to which Dask has no public way of adding a page."""

    def __init__(self, scheduler: "Scheduler") -> None:
        self._scheduler = scheduler

    @property
    def address(self) -> tuple[str, int]:
        server: Any = self._scheduler.http_server  # Dask sets these two on Tornado's class.
        return server.address, server.port

    @property
    def dask_pages(self) -> Any:
        """None while Dask's own dashboard is off."""
        applications = self._scheduler.http_application.applications
        return next((app for app in applications if hasattr(app, "app_paths")), None)

    def add_dask_pages(self) -> None:
        from distributed.dashboard.scheduler import connect

        connect(self._scheduler.http_application, self._scheduler.http_server, self._scheduler)

    def add_last_resort(self, build: Callable[[], None]) -> Callable[[], None]:
        """`build` is called for a request that no page answers. Returns what undoes this."""
        from tornado.web import Application

        router = self._scheduler.http_application

        class LastResort(Application):
            def find_handler(self, request: Any, **details: Any) -> Any:
                build()
                return router.find_handler(request, **details)

        router.add_application(application := LastResort())
        return lambda: router.applications.remove(application)

    def add_page(self, name: str, fill: Callable[[Any], None]) -> Callable[[], None]:
        """The first of Dask's menu; `fill` gets each Bokeh document. Returns what undoes this."""
        from distributed.dashboard.components.scheduler import env
        from distributed.dashboard.core import BokehApplication
        from distributed.dashboard.scheduler import template_variables
        from tornado.ioloop import IOLoop

        def make_page(scheduler: "Scheduler", variables: dict[str, Any], document: Any) -> None:
            document.template = env.get_template("simple.html")
            document.template_variables.update(variables)
            fill(document)

        def remove() -> None:
            router.applications.remove(application)
            variables["pages"].remove(name)
            application.stop(wait=False)

        router, variables = self._scheduler.http_application, template_variables(self._scheduler)
        application = BokehApplication(
            {f"/{name}": make_page},
            self._scheduler,
            prefix=self.dask_pages.prefix,
            template_variables=variables,
        )
        application.initialize(IOLoop.current())
        application.start()
        router.add_application(application)
        variables["pages"].insert(0, name)
        return remove
