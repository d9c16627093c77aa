"""Drives a stock Firefox over Marionette, its own protocol. Playwright needs a patched build."""

import base64
import json
import os
import socket
import subprocess
from contextlib import contextmanager

from tests.support import eventually, program

ENTER, ESCAPE, RIGHT, F2, CONTROL = "\ue007", "\ue00c", "\ue014", "\ue032", "\ue009"
_ELEMENT = "element-6066-11e4-a52e-4f735466cecf"
_FIND = """const [selector, text] = arguments;
return [...document.querySelectorAll(selector)].findLast((each) => each.checkVisibility()
  && [each.textContent, each.ariaLabel].some((own) => own?.includes(text))) ?? null;"""


def _preferences(downloads, dead_port):
    """No name resolves, and all but loopback goes to a proxy that takes no connection."""
    return {
        "marionette.port": 0,
        "network.dns.disabled": True,
        "network.proxy.type": 1,
        "network.proxy.socks": "127.0.0.1",
        "network.proxy.socks_port": dead_port,
        "network.proxy.socks5_remote_dns": True,
        "network.proxy.allow_bypass": False,
        "network.proxy.failover_direct": False,
        "browser.download.folderList": 2,
        "browser.download.dir": str(downloads),
        "browser.download.alwaysOpenPanel": False,
        "dom.ipc.processPrelaunch.enabled": False,
    }


@contextmanager
def launch(folder):
    profile, downloads = folder / "profile", folder / "downloads"
    for each in (profile, downloads):
        each.mkdir()
    command = [program("firefox-esr", "firefox"), "--headless", "--marionette", "--no-remote"]
    environment = os.environ | {"HOME": str(folder), "MOZ_CRASHREPORTER_DISABLE": "1"}
    with socket.socket() as dead_proxy, (folder / "firefox.log").open("w") as log:
        dead_proxy.bind(("127.0.0.1", 0))
        preferences = _preferences(downloads, dead_proxy.getsockname()[1]).items()
        lines = [f'user_pref("{name}", {json.dumps(value)});\n' for name, value in preferences]
        (profile / "user.js").write_text("".join(lines))
        process = subprocess.Popen(
            [*command, "--profile", profile], env=environment, stdout=log, stderr=log
        )
        try:
            port_file = profile / "MarionetteActivePort"
            port = eventually(lambda: port_file.exists() and port_file.read_text(), 90)
            connection = socket.create_connection(("127.0.0.1", int(port)), timeout=90)
            with connection, connection.makefile("rwb") as stream:
                yield Firefox(stream, downloads)
        finally:
            process.terminate()
            process.wait(60)


class Firefox:
    def __init__(self, stream, downloads):
        self.downloads = downloads
        self._stream = stream
        self._receive()
        self.send("NewSession")
        self.send("SetWindowRect", width=1280, height=880)

    def send(self, command, **parameters):
        message = json.dumps([0, 1, f"WebDriver:{command}", parameters]).encode()
        self._stream.write(b"%d:%b" % (len(message), message))
        self._stream.flush()
        _, _, error, result = self._receive()
        assert error is None, (command, error["message"])
        return result.get("value") if isinstance(result, dict) else result

    def evaluate(self, script, *arguments):
        return self.send("ExecuteScript", script=script, args=arguments)

    def look_for(self, selector, text=""):
        """The last visible match whose text or label holds `text`, or None."""
        return self.evaluate(_FIND, selector, text)

    def find(self, selector, text=""):
        return eventually(lambda: self.look_for(selector, text))

    def click(self, selector, text="", *, button=0):
        """The button is held for a moment, as a hand holds it."""
        steps = [
            {"type": "pointerMove", "origin": self.find(selector, text), "x": 0, "y": 0},
            {"type": "pointerDown", "button": button},
            {"type": "pause", "duration": 30},
            {"type": "pointerUp", "button": button},
        ]
        self.send("PerformActions", actions=[{"type": "pointer", "id": "mouse", "actions": steps}])

    def type(self, keys, *, holding=""):
        steps = [("keyDown", key) for key in holding]
        steps += [(kind, key) for key in keys for kind in ("keyDown", "keyUp")]
        steps += [("keyUp", key) for key in holding]
        actions = [{"type": kind, "value": key} for kind, key in steps]
        self.send("PerformActions", actions=[{"type": "key", "id": "keys", "actions": actions}])

    def choose_files(self, *paths):
        """For the file chooser that the page has just opened."""
        chooser = eventually(lambda: self.evaluate("return document.querySelector('[type=file]')"))
        self.send("ElementSendKeys", id=chooser[_ELEMENT], text="\n".join(map(str, paths)))

    def screenshot(self):
        return base64.b64decode(self.send("TakeScreenshot", full=False))

    def _receive(self):
        length = b"".join(iter(lambda: self._stream.read(1) or b":", b":"))
        return json.loads(self._stream.read(int(length)))
