"""Remakes images/report.png from a campaign on scikit-learn's digits (Alpaydin and Kaynak). Needs Chromium on PATH."""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from playwright.sync_api import sync_playwright
from sklearn.datasets import load_digits

AUTODAL = Path(sys.executable).with_name("autodal")
IMAGE = Path(__file__).parent / "images" / "report.png"
OFFLINE = ["--disable-gpu", "--disable-background-networking", "--disable-component-update", "--disable-sync"]

with tempfile.TemporaryDirectory() as name, sync_playwright() as playwright:
    folder, digits = Path(name), load_digits()
    np.savez(folder / "digits.npz", X=digits.data, y=digits.target)
    for command in ("simulate digits.npz -o digits.h5 --budget 100 --batch 10", "report digits.h5 -o report.html"):
        subprocess.run([AUTODAL, *command.split()], cwd=folder, check=True)

    browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=OFFLINE)
    page = browser.new_page(viewport={"width": 1180, "height": 900})
    page.goto((folder / "report.html").as_uri())
    bottom = page.locator("#map").evaluate("(card) => card.getBoundingClientRect().bottom")
    page.screenshot(path=IMAGE, clip={"x": 0, "y": 0, "width": 1180, "height": bottom + 13})
