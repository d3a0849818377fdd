"""The HTML page, in Chromium."""

import os
import shutil

import pytest
from msgspec.structs import replace

from aclprobe.reports import write_reports
from tests.reports import samples
from tests.reports.samples import FINDINGS, result


@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    if not chromium:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("needs chromium on PATH")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def opened(browser, tmp_path):
    """Opens a result's page. It must raise no error and ask for no other file."""
    page, trouble = browser.new_page(), []
    page.on("pageerror", lambda error: trouble.append(error))
    page.on("request", lambda request: request.url.endswith("report.html") or trouble.append(request.url))

    def open_page(found, lang):
        write_reports(found, tmp_path, lang)
        page.goto((tmp_path / "report.html").as_uri())
        return page

    yield open_page
    page.close()
    assert not trouble


def test_filters_the_grid_and_the_rules_of_many_apis(opened):
    page = opened(samples.large(apis=120, faults=65), "en")
    cards, apis = page.locator(".card:visible"), page.locator("#grid .item:visible")
    assert (cards.count(), apis.count()) == (50, 120)
    page.click(".more")
    assert cards.count() == 65
    page.select_option("[name=kind]", "crash")
    assert cards.count() == 5
    page.fill("#findings input", "561103")
    assert (cards.count(), page.is_visible("#findings .empty")) == (0, True)
    page.click("#grid a[data-api=aclnnInventedOperator1]")
    assert cards.count() == 1
    page.click("#grid button:text-is('aclnnInventedOperator1')")
    rules = page.locator(".rules:visible table tr")
    assert (rules.count(), "not exercised" in rules.nth(1).inner_text()) == (26, True)
    page.select_option("[name=state]", "skipped")
    assert apis.count() == 2


def test_a_narrow_screen_shows_the_picture_and_text_stays_text(opened, tmp_path):
    attack = '<img src="x.png"><script>document.title = ""</script>![a](b.png)'
    rule = replace(samples.TIMES, holds=f"times != '{attack}'", text=attack)
    hostile = replace(FINDINGS["status"], trigger=rule.holds, rules=(rule,))
    apis = [samples.summary(rules={rule.holds: samples.Tally(1)}, no_values=attack)]
    page = opened(result(samples.wrong_result(200), hostile, apis=apis, notices=[attack]), "zh")
    page.set_viewport_size({"width": 360, "height": 700})
    page.evaluate("document.querySelectorAll('summary, #grid button').forEach(element => element.click())")
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    assert page.evaluate("(({x, y, width}) => [x, y, width])(document.querySelector('.wrong').getBBox())") == [7, 3, 1]
    assert page.inner_text("blockquote >> nth=0") == attack
    assert (page.locator("img").count(), page.locator("script").count()) == (0, 1)
    links = page.eval_on_selector_all(".files a", "links => links.map(link => link.getAttribute('href'))")
    assert [(tmp_path / link).is_file() for link in links] == [True] * 4
