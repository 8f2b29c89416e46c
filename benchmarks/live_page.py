"""Time the live labelling page: python benchmarks/live_page.py DATA.h5 [ANSWERS]

DATA.h5 has the datasets X and y. Chromium answers from y, once a second.
"""

import re
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import h5py
import numpy as np
from playwright.sync_api import sync_playwright

from autodal_mpi import api
from autodal_mpi.storage import runfile

# From each key to the first frame after it, and to the server's confirmation.
TIMING = """() => {
    window.timings = [];
    addEventListener("keydown", ({ timeStamp }) => {
        const [before, timing] = [document.getElementById("id").textContent, {}];
        timings.push(timing);
        const look = () => {
            const elapsed = performance.now() - timeStamp;
            if (document.getElementById("id").textContent !== before) timing.shown ??= elapsed;
            if (document.getElementById("link").textContent === "Saved") timing.saved ??= elapsed;
            if (!(timing.shown && timing.saved)) requestAnimationFrame(look);
        };
        requestAnimationFrame(look);
    }, true);
}"""


def main(data: str, count: int) -> None:
    with h5py.File(data) as file:
        X, y = file["X"][:], file["y"][:].astype(str)
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        run = Path(folder, "beats.h5")
        api.run(X, run, budget=300, batch=10, classes=np.unique(y), quiet=True)
        with subprocess.Popen(["autodal", "label", run], stdout=subprocess.PIPE, text=True) as server:
            try:
                browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
                page = browser.new_page(viewport={"width": 1100, "height": 560})
                page.goto(re.findall(r"http://\S+", server.stdout.readline())[0])
                page.evaluate(TIMING)
                for _ in range(count):
                    time.sleep(1)
                    page.wait_for_selector("#row")
                    name = y[int(page.get_attribute("#id", "title"))]
                    page.keyboard.press(page.inner_text(f"#classes button:has([title='{name}']) kbd"))
                time.sleep(1)
                timings = page.evaluate("timings")
            finally:
                server.send_signal(signal.SIGINT)
                server.communicate()
        for name in ("shown", "saved"):
            print(f"{name}, ms, median and 95%:", np.percentile([each.get(name, np.inf) for each in timings], [50, 95]))
        print("a fit, seconds, median and 95%:", np.percentile(runfile.load(run).rounds["seconds"][1:], [50, 95]))
        print(f"error: {np.mean(api.export(run, quiet=True)['label'] != y):.2%}")


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]) if sys.argv[2:] else 100)
