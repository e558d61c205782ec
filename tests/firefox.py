"""A stock Firefox, driven over WebDriver BiDi. Playwright drives only a patched build of its own.

A `Tab` has the few methods of Playwright's `Page` that the tests of both browsers use.
"""

import base64
import itertools
import json
import os
import re
import shutil
import subprocess
from contextlib import contextmanager
from types import SimpleNamespace

from websockets.sync.client import connect

from tests.cluster.processes import wait_for

PROGRAM = shutil.which("firefox-esr") or shutil.which("firefox")
PATIENCE = 120  # seconds
# Left alone, Firefox asks outside servers for settings, add-ons and video codecs.
OFFLINE = """
user_pref("network.dns.disabled", true);
user_pref("network.proxy.type", 0);
user_pref("extensions.systemAddon.update.enabled", false);
user_pref("media.gmp-manager.updateEnabled", false);
user_pref("media.gmp-manager.url", "data:,");
user_pref("media.gmp-manager.chromium-update-url", "data:,");
user_pref("services.settings.server", "data:,#remote-settings-dummy/v1");
"""
KEYS = {"Tab": "\ue004", "Enter": "\ue007", "ArrowDown": "\ue015"}


@contextmanager
def firefox(profile):
    """`profile` is an empty folder."""
    flags = ["--headless", "--no-remote", "--profile", profile, "--remote-debugging-port", "0"]
    log = profile / "output.txt"
    (profile / "user.js").write_text(OFFLINE)
    environment = os.environ | {"MOZ_REMOTE_SETTINGS_DEVTOOLS": "1"}  # or it keeps its own server
    with (
        log.open("w") as to,
        subprocess.Popen([PROGRAM, *flags], stdout=to, stderr=to, env=environment) as process,
    ):
        try:
            address = wait_for(
                lambda: re.search(r"listening on (ws://\S+)\n", log.read_text()), PATIENCE
            )[1]
            with connect(f"{address}/session", max_size=None, proxy=None) as socket:
                yield Session(socket)
        finally:
            process.terminate()


class Session:
    def __init__(self, socket):
        self._socket, self._ids, self.errors = socket, itertools.count(), []
        self.send("session.new", capabilities={})
        self.send("session.subscribe", events=["log.entryAdded"])

    def send(self, method, **params):
        id_ = next(self._ids)
        self._socket.send(json.dumps({"id": id_, "method": method, "params": params}))
        while (message := json.loads(self._socket.recv(PATIENCE))).get("id") != id_:
            if message["params"]["level"] == "error":
                self.errors.append(message["params"]["text"])
        assert message["type"] == "success", message
        return message["result"]


class Tab:
    def __init__(self, session, width, height):
        self._session = session
        self._context = session.send("browsingContext.create", type="tab")["context"]
        self._send("browsingContext.setViewport", viewport={"width": width, "height": height})
        self.touchscreen = SimpleNamespace(tap=self._tap)
        self.mouse = SimpleNamespace(move=lambda x, y: self._point("mouse", x, y))
        self.keyboard = SimpleNamespace(press=self._press)

    def goto(self, url):
        self._send("browsingContext.navigate", url=url, wait="complete")

    def reload(self):
        self._send("browsingContext.reload", wait="complete")

    def close(self):
        self._send("browsingContext.close")

    def evaluate(self, function, arg=None):
        call = f"(async () => JSON.stringify(await ({function})({json.dumps(arg)}) ?? null))()"
        target = {"context": self._context}
        answer = self._session.send(
            "script.evaluate", expression=call, target=target, awaitPromise=True
        )
        assert answer["type"] == "success", answer["exceptionDetails"]["text"]
        return json.loads(answer["result"]["value"])

    def wait_for_function(self, function, arg=None):
        wait_for(lambda: self.evaluate(function, arg), PATIENCE)

    def screenshot(self, path):
        path.write_bytes(base64.b64decode(self._send("browsingContext.captureScreenshot")["data"]))

    def _tap(self, x, y):
        self._point("touch", x, y, "pointerDown", "pointerUp")

    def _point(self, kind, x, y, *presses):
        move = {"type": "pointerMove", "x": round(x), "y": round(y)}
        steps = [move, *({"type": press, "button": 0} for press in presses)]
        self._perform(type="pointer", id=kind, parameters={"pointerType": kind}, actions=steps)

    def _press(self, key):
        steps = [{"type": step, "value": KEYS[key]} for step in ("keyDown", "keyUp")]
        self._perform(type="key", id="keys", actions=steps)

    def _perform(self, **source):
        self._send("input.performActions", actions=[source])

    def _send(self, method, **params):
        return self._session.send(method, context=self._context, **params)
