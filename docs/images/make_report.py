"""Renew report.png, the picture of the page on the clinic table. It needs Playwright and Chromium.

python docs/images/make_report.py
"""

import runpy
import shutil
import tempfile
from pathlib import Path

from playwright.sync_api import sync_playwright

import amiss

HERE = Path(__file__).resolve().parent
WIDTH = 1140

with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
    table, page = Path(folder, "clinic.csv"), Path(folder, "report.html")
    runpy.run_path(str(HERE.parents[1] / "examples" / "make_clinic.py"))["visits"]().write_csv(table)
    page.write_text(amiss.audit(table).to_html(), encoding="utf-8")
    browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
    tab = browser.new_page(viewport={"width": WIDTH, "height": 2000}, device_scale_factor=1.5)
    tab.goto(page.as_uri())
    card = tab.locator("article").first.bounding_box()
    tab.screenshot(
        path=HERE / "report.png", clip={"x": 0, "y": 0, "width": WIDTH, "height": card["y"] + card["height"] + 14}
    )
