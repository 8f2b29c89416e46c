"""Both pages in Firefox. Playwright drives only its own build of that, so this speaks WebDriver BiDi itself."""

import json
import subprocess
from itertools import count

import pytest
from live_server import serving, waiting_run
from small_runs import labels_of
from websockets.sync.client import connect

from autodal_mpi.labels.answers import record_answers
from autodal_mpi.labels.queries_file import page_html
from autodal_mpi.storage import runfile

ENTER, BACKSPACE = "\ue007", "\ue003"
SIZES = [(1280, 800), (390, 740)]
EXPECTED = {"0": "cat", "1": "dog", "2": "bird", "3": "cat"}


class Firefox:
    def __init__(self, socket, downloads):
        self.socket, self.downloads, self.numbers = socket, downloads, count()
        self.call("session.new", capabilities={})
        self.tab = self.call("browsingContext.create", type="tab")["context"]

    def call(self, method, **parameters):
        self.socket.send(json.dumps({"id": next(self.numbers), "method": method, "params": parameters}))
        reply = json.loads(self.socket.recv(timeout=300))
        assert reply["type"] == "success", reply
        return reply["result"]

    def open(self, url, width, height):
        self.call("browsingContext.setViewport", context=self.tab, viewport={"width": width, "height": height})
        self.call("browsingContext.navigate", context=self.tab, url=url, wait="complete")

    def value(self, code):
        reply = self.call("script.evaluate", expression=code, target={"context": self.tab}, awaitPromise=True)
        return reply["result"].get("value")

    def type(self, text):
        self.act("key", [{"type": kind, "value": key} for key in text for kind in ("keyDown", "keyUp")])

    def click(self, selector):
        box = json.loads(self.value(f"JSON.stringify(document.querySelector({selector!r}).getBoundingClientRect())"))
        move = {"type": "pointerMove", "x": int(box["x"] + box["width"] / 2), "y": int(box["y"] + box["height"] / 2)}
        self.act("pointer", [move, {"type": "pointerDown", "button": 0}, {"type": "pointerUp", "button": 0}])
        self.call("input.releaseActions", context=self.tab)

    def act(self, kind, actions):
        self.call("input.performActions", context=self.tab, actions=[{"type": kind, "id": kind, "actions": actions}])

    def label(self):
        self.type(f"c{ENTER}/bird{ENTER}d{BACKSPACE}")
        self.click("#classes button[aria-pressed] [title=cat]")
        assert self.value("document.documentElement.scrollWidth <= innerWidth")


@pytest.fixture(scope="module")
def firefox(need, tmp_path_factory):
    profile, downloads = tmp_path_factory.mktemp("firefox"), tmp_path_factory.mktemp("downloads")
    preferences = {
        "browser.download.folderList": 2,
        "browser.download.dir": str(downloads),
        "browser.download.alwaysOpenPanel": False,
        "network.dns.disabled": True,  # it has no need of any other host
        "network.proxy.type": 0,
    }
    (profile / "user.js").write_text("".join(f"user_pref({json.dumps(pair)[1:-1]});\n" for pair in preferences.items()))
    words = [need("firefox-esr"), "--headless", "--no-remote", "--profile", profile, "--remote-debugging-port", "0"]
    with subprocess.Popen(words, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True) as process:
        try:
            address = next(line.split()[-1] for line in process.stderr if "BiDi listening" in line)
            with connect(f"{address}/session", proxy=None) as socket:
                yield Firefox(socket, downloads)
        finally:
            process.terminate()


@pytest.mark.parametrize("size", SIZES)
def test_the_live_page(firefox, autodal, tmp_path, size):
    with serving(tmp_path, *waiting_run(tmp_path)) as server:
        firefox.open(server.link, *size)
        autodal.wait_until(lambda: firefox.value("!document.getElementById('row').hidden"))
        firefox.label()
        autodal.wait_until(lambda: firefox.value("document.getElementById('link').textContent") == "Saved")
    assert labels_of(runfile.load(tmp_path / "run.h5")) == EXPECTED


@pytest.mark.parametrize("size", SIZES)
def test_the_offline_page(firefox, autodal, tmp_path, size):
    run, pool = waiting_run(tmp_path)
    (tmp_path / "page.html").write_text(page_html(run, pool, tmp_path / "run.h5"), encoding="utf-8")
    firefox.open((tmp_path / "page.html").as_uri(), *size)
    firefox.label()
    firefox.open((tmp_path / "page.html").as_uri(), *size)
    firefox.click("#save")
    saved = firefox.downloads / firefox.value("document.getElementById('command').textContent").split()[-1]
    autodal.wait_until(lambda: saved.exists() and saved.stat().st_size)
    record_answers(run, saved)
    assert labels_of(run) == EXPECTED
