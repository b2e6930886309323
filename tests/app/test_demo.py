"""A whole deal in a real browser."""

import shutil

import pytest

pytest.importorskip("gradio")
playwright = pytest.importorskip("playwright.sync_api")
CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
HOSTILE = '<img src=x onerror="window.hacked=1"> **bold** ${1+1} {{value}}'


@pytest.mark.skipif(CHROMIUM is None, reason="needs Chromium")
def test_two_visitors_haggle_apart_and_text_stays_text(seller):
    from chai_hf.app.demo import build_demo

    demo = build_demo(seller)
    _, url, shared = demo.launch(server_name="127.0.0.1", prevent_thread_lock=True, quiet=True, ssr_mode=False)
    assert shared is None and not demo.analytics_enabled
    playwright.expect.set_options(timeout=60_000)
    try:
        with playwright.sync_playwright() as driver:
            browser = driver.chromium.launch(executable_path=CHROMIUM)
            first, second = (
                browser.new_context(viewport={"width": width, "height": 900}).new_page() for width in (1280, 390)
            )
            for page, text in ((first, f"Would you take 130? {HOSTILE}"), (second, "Hello from a phone")):
                page.route(lambda address: not address.startswith(url), lambda route: route.abort())
                page.goto(url)
                page.get_by_label("Your message").fill(text)
                page.get_by_role("button", name="Send").click()
                playwright.expect(page.locator(".turn.buyer")).to_have_text([text])
            playwright.expect(first.locator("#why")).to_contain_text("Filtered")
            playwright.expect(first.locator("#plot img")).to_be_visible()
            first.get_by_placeholder("Amount").fill("180")
            first.get_by_role("button", name="Offer", exact=True).click()
            playwright.expect(first.locator("#talk")).to_contain_text("Deal at $180.")
            assert first.evaluate("window.hacked") is None and second.locator(".turn").count() == 2
            assert second.evaluate("document.documentElement.scrollWidth") <= 390
            assert second.locator("#why").bounding_box()["width"] > 280
            assert second.get_by_placeholder("Amount").bounding_box()["width"] > 80
    finally:
        demo.close()
