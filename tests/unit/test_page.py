"""The HTML report in a real browser."""

import os
import shutil

import pytest
from selenium import webdriver
from selenium.webdriver.common.by import By
from selenium.webdriver.support.select import Select

from condor_hooks.cli import main
from harness.made_history import workflow_text
from harness.pool import PROJECT

NASTY = "<img src=x onerror=document.title=1>" + "w" * 200


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    if not (shutil.which("chromium") and shutil.which("chromedriver")):
        pytest.skip("needs chromium and chromedriver")
    folder = tmp_path_factory.mktemp("page")
    jobs = [
        ("a", f"kind{n}" if n else NASTY, 0, 60 * (n + 1), 100 + n, 2048) for n in range(999) for _ in range(1 + n % 3)
    ]
    (folder / "history").write_text(workflow_text(jobs))
    held = PROJECT / "tests/data/cases/hold-by-job-policy.ads"
    assert (
        main(["report", str(folder / "history"), str(held), "--format", "html", "-o", str(folder / "page.html")]) == 0
    )
    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium")
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    quiet = (
        "--disable-background-networking",
        "--disable-component-update",
        "--disable-sync",
        "--disable-quic",
        "--no-first-run",
    )
    for flag in ("--headless", "--disable-gpu", *quiet, *["--no-sandbox"] * (os.geteuid() == 0)):
        options.add_argument(flag)
    with webdriver.Chrome(options, webdriver.ChromeService(shutil.which("chromedriver"))) as driver:
        driver.get((folder / "page.html").as_uri())
        yield driver


def shown(browser):
    return browser.execute_script(
        "return [...document.querySelectorAll('details:not([hidden]) b')].map(b => b.textContent)"
    )


def test_it_opens_with_three_changes_that_lead_to_their_groups(browser):
    cards = browser.find_elements(By.CSS_SELECTOR, ".top li")
    assert (len(cards), "prevent 1 job" in cards[0].text, "GiB-hours" in cards[1].text, len(shown(browser))) == (
        3,
        True,
        True,
        1000,
    )
    cards[0].find_element(By.TAG_NAME, "a").click()
    text = browser.find_element(By.CSS_SELECTOR, "details[open]").text
    assert ("condor-hooks report 1.1" in text, "1 stopped at 2048 MB" in text, "request_memory = 4096" in text) == (
        True,
        True,
        True,
    )


def test_it_sorts_and_filters(browser):
    Select(browser.find_element(By.ID, "sort")).select_by_value("peak_max_kb")
    assert shown(browser)[:3] == ["/home/alice/fit", "kind998", "kind997"]
    browser.find_element(By.ID, "filter").send_keys("KIND99")
    assert (shown(browser)[-1], browser.find_element(By.ID, "count").text) == ("kind99", "10 of 1000 groups")
    browser.refresh()


def test_text_stays_text_on_a_narrow_screen_with_nothing_fetched(browser):
    browser.execute_cdp_cmd(
        "Emulation.setDeviceMetricsOverride", {"width": 360, "height": 700, "deviceScaleFactor": 1, "mobile": False}
    )
    browser.execute_script(
        "document.querySelectorAll('details').forEach((each, n) => each.open = n % 100 == 0 || n > 995)"
    )
    assert browser.execute_script("return [document.documentElement.scrollWidth <= 360, document.images.length]") == [
        True,
        0,
    ]
    assert (NASTY in shown(browser), browser.title, browser.get_log("browser")) == (True, "What the jobs needed", [])
