"""Remakes images/labelling.png on scikit-learn's digits (Alpaydin and Kaynak). Needs Chromium on PATH."""

import re
import shutil
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

from playwright.sync_api import sync_playwright
from sklearn.datasets import load_digits

from autodal_mpi import api

AUTODAL = Path(sys.executable).with_name("autodal")
IMAGE = Path(__file__).parent / "images" / "labelling.png"
OFFLINE = ["--disable-gpu", "--disable-background-networking", "--disable-component-update", "--disable-sync"]
ANSWERS = 40

with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
    run, digits = Path(folder, "digits.h5"), load_digits()
    api.run(digits.images, run, budget=100, classes=list("0123456789"), quiet=True)
    with subprocess.Popen([AUTODAL, "label", run], stdout=subprocess.PIPE, text=True) as server:
        try:
            browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=OFFLINE)
            page = browser.new_page(viewport={"width": 1100, "height": 560})
            page.goto(re.findall(r"http://\S+", server.stdout.readline())[0])
            for _ in range(ANSWERS):
                page.wait_for_selector("#row")
                page.keyboard.press(str(digits.target[int(page.get_attribute("#id", "title"))]))
                page.wait_for_timeout(1000)
            page.screenshot(path=IMAGE)
        finally:
            server.send_signal(signal.SIGINT)
            server.communicate()
