"""The browser, using a page by keyboard, and checking it with axe-core."""

import shutil
from contextlib import contextmanager

import pytest
from axe_playwright_python.base import AXE_SCRIPT
from playwright.sync_api import expect, sync_playwright

PHONE, DESKTOP = {"width": 360, "height": 740}, {"width": 1280, "height": 800}

# Chromium would spend half of its time on its own toolbar, on spare processes and on passing
# messages between them. This list replaces Playwright's, so it has those that call home too.
_UNUSED = (
    "WebUIOmniboxPopup WebUIOmniboxAimPopup WebUIOmniboxFullPopup InitialWebUI RenderDocument "
    "SpareRendererForSitePerProcess PaintHolding AutofillServerCommunication OptimizationHints "
    "LensOverlay AimEnabled MediaRouter NetworkTimeServiceQuerying PreconnectToSearch HttpsUpgrades"
)
_FLAGS = [
    f"--disable-features={','.join(_UNUSED.split())}",
    "--enable-features=NetworkServiceInProcess2",
    *("--disable-gpu", "--in-process-gpu", "--disable-software-rasterizer"),
]
# Most of axe's time would go on hundreds of like options, and on sending back what passed.
_FAULTS = """async () => {
    document.querySelectorAll("option:nth-child(n+20):not(:checked)").forEach(o => o.remove());
    const options = {resultTypes: ["violations"], selectors: false};
    const {violations} = await axe.run(options);
    const faults = violations.map(each => `${each.id}: ${each.nodes[0].html}`);
    return document.documentElement.scrollWidth > innerWidth ? [...faults, "too wide"] : faults;
}"""


@contextmanager
def launched(unavailable):
    chromium = shutil.which("chromium") or unavailable("no chromium on PATH")
    expect.set_options(timeout=30_000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=_FLAGS)


@pytest.fixture(scope="module")  # no longer, since Playwright keeps an event loop on this thread
def browser(unavailable):
    with launched(unavailable) as chromium:
        yield chromium


def check_access(page):
    """At both sizes and in both colour schemes, which saves loading the page again."""
    page.wait_for_load_state()
    size = page.viewport_size
    other = PHONE if size == DESKTOP else DESKTOP
    if not page.evaluate("'axe' in window"):
        page.evaluate(AXE_SCRIPT)
    for viewport, scheme in ((other, "dark"), (size, "light")):
        page.set_viewport_size(viewport)
        page.emulate_media(color_scheme=scheme)
        assert page.evaluate(_FAULTS) == [], (page.url, viewport, scheme)


def reach(page, target):
    """With the Tab key alone."""
    handle = target.element_handle()
    for _ in range(80):
        if handle.evaluate("element => element === document.activeElement"):
            return
        page.keyboard.press("Tab")
    pytest.fail(f"the keyboard cannot reach {target}")


def press(page, target, key="Enter", text=""):
    reach(page, target)
    if text:
        page.keyboard.insert_text(text)
    page.keyboard.press(key)
