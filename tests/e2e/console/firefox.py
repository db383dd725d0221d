"""Debian's Firefox, which Playwright cannot drive, through Mozilla's Marionette."""

import json
from contextlib import contextmanager

from marionette_driver.keys import Keys
from marionette_driver.marionette import Marionette

from support.process import PATIENCE_SECONDS, Process, environment, eventually, program

# With no name resolved, the browser's own services reach nothing. The console is at a loopback address.
PREFERENCES = {
    "marionette.port": 0,
    "network.dns.disabled": True,
    "network.proxy.type": 0,
    "network.trr.mode": 5,
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
    "datareporting.policy.dataSubmissionEnabled": False,
    "dom.ipc.processPrelaunch.enabled": False,
}
MOST_TABS = 60


class Firefox:
    """Someone who reads the page and uses the keyboard alone."""

    def __init__(self, driver):
        self.driver = driver

    def sees(self, selector, text=""):
        script = "return [...document.querySelectorAll(arguments[0])].some(e => e.innerText.includes(arguments[1]))"
        eventually(f"{selector} showed {text!r}", lambda: self.driver.execute_script(script, [selector, text]))

    def type(self, text):
        self._keys().send_keys(text).perform()

    def chord(self, *keys):
        sequence = self._keys()
        for key in keys:
            sequence.key_down(key)
        for key in reversed(keys):
            sequence.key_up(key)
        sequence.perform()

    def tab_to(self, selector, text="", *, backwards=False):
        script = (
            "const e = document.activeElement; return e.matches(arguments[0]) && e.innerText.includes(arguments[1])"
        )
        for _ in range(MOST_TABS):
            if self.driver.execute_script(script, [selector, text]):
                return
            self.chord(*([Keys.SHIFT] if backwards else []), Keys.TAB)
        raise AssertionError(f"Tab never reached {selector} with {text!r}")

    def _keys(self):
        return self.driver.actions.sequence("key", "keyboard")


@contextmanager
def running_firefox(profile):
    lines = [f"user_pref({json.dumps(name)}, {json.dumps(value)});\n" for name, value in PREFERENCES.items()]
    (profile / "user.js").write_text("".join(lines))
    argv = [program("firefox-esr"), "--headless", "--marionette", "--no-remote", "--profile", str(profile)]
    port_file = profile / "MarionetteActivePort"
    with Process(argv, environment(profile), profile / "firefox.log") as process:
        port = process.until("it listened", lambda: port_file.exists() and port_file.read_text())
        driver = Marionette(host="127.0.0.1", port=int(port))
        driver.start_session(timeout=PATIENCE_SECONDS)
        try:
            driver.set_window_rect(width=1280, height=900)
            yield Firefox(driver)
        finally:
            driver.delete_session()
