"""Ending a rental however the command ends, and saying so when that is not certain."""

import signal
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import NamedTuple

from orchestrator.cloud.sky import PREFIX, Sky, SkyError
from orchestrator.cluster.interrupts import remember_and_raise
from orchestrator.errors import RunError
from orchestrator.jobs.observer import Observer

SETTLE_SECONDS = 5.0  # for a cancelled launch to stop, or to record the machine that it made
_ATTEMPTS = 3


class Doubt(NamedTuple):
    reason: str
    has_failed: bool  # as opposed to having found nothing more to shut down


@contextmanager
def shutting_down(sky: Sky, observer: Observer) -> Iterator[None]:
    """A doubt is an error, unless it is only a doubt and another error is on its way."""
    with _interruptible() as hold_signals:
        is_leaving = True
        try:
            yield
            is_leaving = False
        finally:
            hold_signals()
            with suppress(OSError):  # After a hang-up there is no terminal to write to.
                observer.note(f"Shutting down {sky.name}. Ctrl-C does not stop this.")
            doubt = _shut_down(sky)
            if doubt is None:
                observer.note(f"{sky.name} is gone.")
            else:
                observer.note(doubt.reason)
                advice = f"{sky.name} may still be running and costing money.{_advise(sky.name)}"
                if doubt.has_failed or not is_leaving:
                    raise RunError(advice)
                observer.warn(advice)


def warn_of_leftovers(sky: Sky, observer: Observer) -> None:
    """A command that was killed, or lost its terminal, could tell nobody."""
    for name in sky.clusters(f"{PREFIX}*"):
        observer.warn(f"SkyPilot still lists {name}, from another `cloud` command.{_advise(name)}")


def _advise(name: str) -> str:
    """On lines of their own, so that no command is wrapped."""
    return (
        f"\nCheck with `sky status --refresh {name}`, and in your cloud's console."
        f"\nTo end it, run `sky down {name}`."
    )


def _shut_down(sky: Sky) -> Doubt | None:
    was_cut_short = sky.launch_status is None
    for attempt in range(_ATTEMPTS):
        time.sleep(SETTLE_SECONDS if attempt else 0)
        # `sky down` stops no launch that has yet to record its cluster.
        with suppress(SkyError):  # It is worth trying even so, and the check below reports this.
            for request in _live_launches(sky):
                was_cut_short = True
                sky.cancel(request)
        try:
            was_known = sky.down()
            if requests := _live_launches(sky):
                raise SkyError(f"The launch goes on; run `sky api cancel {requests[0]}`.")
            if sky.clusters(sky.name):
                raise SkyError("SkyPilot still lists the machine.")
        except SkyError as error:
            doubt = Doubt(str(error), has_failed=True)
            continue
        if was_cut_short:
            reason = "The launch was stopped midway, and the cloud may have had its order by then."
        elif not was_known:
            reason = "SkyPilot has no record of the machine, so it did not ask the cloud."
        else:
            return None
        doubt = Doubt(reason, has_failed=False)
    return doubt


def _live_launches(sky: Sky) -> list[str]:
    return [] if sky.launch_status == 0 else sky.live_launches()


@contextmanager
def _interruptible() -> Iterator[Callable[[], None]]:
    """A closed terminal or `kill` acts as Ctrl-C, until the function given is called.

    A signal that is ignored, as a hang-up is under `nohup`, stays so.
    """
    is_held = False

    def hold() -> None:
        nonlocal is_held
        is_held = True

    def interrupt(*_: object) -> None:
        if not is_held:
            raise KeyboardInterrupt

    is_main = threading.current_thread() is threading.main_thread()
    names = ("SIGINT", "SIGTERM", "SIGHUP") if is_main else ()
    numbers = [getattr(signal, name) for name in names if hasattr(signal, name)]
    usual = (signal.SIG_DFL, signal.default_int_handler, remember_and_raise)
    taken = [number for number in numbers if signal.getsignal(number) in usual]
    before = {number: signal.signal(number, interrupt) for number in taken}
    try:
        yield hold
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
