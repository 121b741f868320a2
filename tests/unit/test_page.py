"""The HTML report in a real browser, by what a reader can find and do."""

import base64
import io
import os
import re
import shutil

import pypdf
import pytest
import yaml
from selenium import webdriver
from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.common.by import By
from selenium.webdriver.support.select import Select
from selenium.webdriver.support.wait import WebDriverWait

from condor_hooks.cli import main
from condor_hooks.report.formats import page
from harness.made_workflow import as_history, bps_workflow, held_for_memory, job, rescued

NASTY = "<img src=x onerror=document.title=1>" + "w" * 200
QUIET = ("background-networking", "component-update", "sync", "quic", "gpu")
TIMELINE = "1 60 600.0 1024:100,100,100,100,100,100,100,800,100,100 1:90,90,90,90,90,90,90,90,90,90"


class Reader:
    def __init__(self, driver, folder):
        self.driver, self.folder, self.pages = driver, folder, 0

    def open(self, ads, *words, width=1280, height=720, has_script=True):
        self.pages += 1
        history, path = self.folder / "history", self.folder / f"{self.pages}.html"
        history.write_text(as_history(ads))
        assert main(["report", str(history), *words, "--format", "html", "-o", str(path)]) == 0
        size = {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": False}
        self.driver.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", size)
        self.driver.execute_cdp_cmd("Emulation.setScriptExecutionDisabled", {"value": not has_script})
        self.driver.get(path.as_uri())

    def find(self, xpath):
        return self.driver.find_element(By.XPATH, xpath)

    def text(self):
        return self.find("//body").text

    def under(self, heading):
        return self.find(f"//section[h2 = '{heading}']")

    def control(self, label):
        return self.find(f"//*[@aria-label = '{label}'] | //label[contains(., '{label}')]/*")

    def groups(self):
        script = "return [...document.querySelectorAll('summary b')].filter(b => b.checkVisibility())"
        return self.driver.execute_script(f"{script}.map(b => b.textContent)")

    def group(self, name):
        """Opens it, if it is closed."""
        row = self.find(f"//details[summary//b = '{name}']")
        if not row.get_attribute("open"):
            row.find_element(By.TAG_NAME, "summary").click()
        return row

    def is_in_sight(self, element):
        """Whether its top and its bottom are on the screen, with nothing over them."""
        script = """const box = arguments[0].getBoundingClientRect();
            const shows = y => arguments[0].contains(document.elementFromPoint(box.left + 4, y));
            return shows(box.top + 2) && shows(box.bottom - 2)"""
        return self.driver.execute_script(script, element)

    def press(self, key, with_shift=False):
        keys = ActionChains(self.driver)
        (keys.key_down(Keys.SHIFT).send_keys(key).key_up(Keys.SHIFT) if with_shift else keys.send_keys(key)).perform()
        return self.driver.switch_to.active_element

    def copied_by(self, button):
        """What a paste gives after a click on it."""
        button.click()
        WebDriverWait(self.driver, 10).until(lambda _: button.text == "Copied")
        box = self.driver.execute_script("return document.body.appendChild(document.createElement('textarea'))")
        box.send_keys(Keys.CONTROL, "v")
        return box.get_property("value")

    def printed(self):
        pdf = pypdf.PdfReader(io.BytesIO(base64.b64decode(self.driver.print_page())))
        return " ".join(word for sheet in pdf.pages for word in sheet.extract_text().split())


@pytest.fixture(scope="module")
def reader(tmp_path_factory):
    if not (shutil.which("chromium") and shutil.which("chromedriver")):
        pytest.skip("needs chromium and chromedriver")
    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium")
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    for flag in ("--headless", "--no-first-run", *(f"--disable-{what}" for what in QUIET)):
        options.add_argument(flag)
    if os.geteuid() == 0:
        options.add_argument("--no-sandbox")
    with webdriver.Chrome(options, webdriver.ChromeService(shutil.which("chromedriver"))) as driver:
        yield Reader(driver, tmp_path_factory.mktemp("page"))


def constraint_of(jobs):
    clusters = ",".join(str(each["ClusterId"]) for each in jobs)
    return f"-constraint 'member(ClusterId, {{{clusters}}}) && ProcId == 0'"


def many_groups():
    """The later a step, the higher its peak and the less it wastes. The even ones are alice's."""
    return [job(100 + 10 * n, 2048, JobBatchName=f"step{n}", Owner=("alice", "bob")[n % 2]) for n in range(30)]


def test_the_first_screen_has_what_went_wrong_and_each_change_with_its_lines(reader):
    reader.open(bps_workflow())
    for words in ("2 jobs ran out of memory", "9 jobs failed with exit code 1", "The largest peak was 1043 MB"):
        assert reader.is_in_sight(reader.find(f"//p[contains(., '{words}')]"))
    assert reader.is_in_sight(reader.find("//h3[. = 'isr requestMemory 8192 → 1280 MB']"))
    assert reader.is_in_sight(reader.under("What to change").find_element(By.TAG_NAME, "pre"))


def test_the_page_names_the_owner_and_the_dates(reader):
    reader.open(bps_workflow())
    assert re.search(r"291 jobs of alice in 4 groups, from 2026-09-2\d \d\d:\d\d to 2026-09-2\d", reader.text())


def test_copy_gives_one_yaml_document_with_no_shell_in_it(reader):
    reader.open(bps_workflow())
    copied = reader.copied_by(reader.under("What to change").find_element(By.TAG_NAME, "button"))
    requests = {label: task["requestMemory"] for label, task in yaml.safe_load(copied)["pipetask"].items()}
    advised = re.findall(r"(\w+) requestMemory \d+ → (\d+) MB", reader.under("What to change").text)
    assert requests == {label: int(mb) for label, mb in advised}
    assert requests.keys() == {"coadd", "isr", "calibrate"}


def test_copy_gives_the_commands_for_all_twelve_held_jobs(reader):
    jobs = [held_for_memory(1024, bps_job_label="isr") for _ in range(12)]
    reader.open(jobs)
    copied = reader.copied_by(reader.under("What went wrong").find_element(By.TAG_NAME, "button"))
    which = constraint_of(jobs)
    assert copied.splitlines() == [f"condor_qedit {which} RequestMemory 2048", f"condor_release {which}"]


def test_copy_works_where_the_browser_offers_no_clipboard_object(reader):
    reader.open([job(700, 4096), job(700, 4096)])
    reader.driver.execute_script("delete Navigator.prototype.clipboard")
    assert reader.copied_by(reader.find("//button")).strip() == "request_memory = 896"


def test_every_snakemake_flag_on_the_page_is_the_same(reader):
    reader.open(job(300 * n, 4096, JobBatchName=f"rule{n}-1", Args="-m snakemake") for n in (1, 2, 3))
    flags = [line for line in reader.text().splitlines() if "--set-resources" in line]
    assert len(flags) > 1
    assert len(set(flags)) == 1


def test_a_long_list_of_held_jobs_opens_to_name_them_all(reader):
    jobs = [held_for_memory(1024) for _ in range(150)]
    reader.open(jobs)
    reader.find("//summary[contains(., 'and 147 more')]").click()
    named = set(re.findall(r"\d+\.0", reader.under("What went wrong").text))
    assert named == {f"{each['ClusterId']}.0" for each in jobs}


def test_the_chart_marks_each_limit_with_its_own_count(reader):
    reader.open([*(held_for_memory(1024) for _ in range(6)), held_for_memory(8192, AutoSizeOriginalMemory=1024)])
    chart = reader.find("//figure[contains(., 'Jobs by peak memory')]").text
    assert re.findall(r"(\d+) stopped at (\d+) MB", chart) == [("6", "1024"), ("1", "8192")]


def test_rescued_jobs_are_named(reader):
    saved = rescued(700, 512, 1024)
    reader.open([saved, job(300, 512)])
    assert f"then succeeded on a later run.\nJob {saved['ClusterId']}.0" in reader.under("What went wrong").text


def test_every_cause_of_failure_can_be_reached_from_the_top(reader):
    reader.open(job(300, 512, ExitCode=code) for code in range(1, 7) for _ in range(code))
    reader.find("//summary[. = '6 more jobs went wrong in 3 other ways']").click()
    found = re.findall(r"(\d) jobs? failed with exit code (\d)", reader.under("What went wrong").text)
    assert found == [(code, code) for code in "654321"]


def test_one_jobs_page_says_whose_it_was_where_it_ran_and_what_peaked_when(reader):
    reader.open([job(800, 4096, 600, ChirpTimeline=TIMELINE, ChirpPeakCommand="sort")])
    text = " ".join(reader.text().split())
    for words in ("1 job of alice,", "on slot1_1@w7.example.org", "Peak in sort", "about 7.5 min into the run"):
        assert words in text


def test_a_peak_can_be_read_off_the_timelines_axes(reader):
    reader.open([job(800, 900, 600, ChirpTimeline=TIMELINE)])
    chart = reader.find("//figure[contains(., 'Memory over time')]")
    area, tick, minute = (
        chart.find_element(By.XPATH, xpath).rect
        for xpath in (".//*[name() = 'path'][@class = 'area good']", ".//*[. = '800']", ".//*[. = '10']")
    )
    assert area["y"] == pytest.approx(tick["y"] + tick["height"] / 2, abs=3)
    assert area["x"] + area["width"] == pytest.approx(minute["x"] + minute["width"] / 2, abs=3)


def test_drift_and_input_size_are_pointed_out_only_where_they_are(reader):
    reader.open(bps_workflow())
    texts = {name: reader.group(name).text for name in reader.groups()}
    assert [name for name, text in texts.items() if "They are rising" in text] == ["calibrate"]
    assert [name for name, text in texts.items() if "Peaks against input size" in text] == ["makeWarp"]


def test_the_most_wasteful_job_is_not_the_largest(reader):
    small_and_long = job(100, 4096, 36_000)
    reader.open([job(3000, 4096), small_and_long, job(2000, 4096)])
    first = reader.find("//table[caption = 'The most wasteful jobs']//tr[td]").text
    assert first == f"{small_and_long['ClusterId']}.0 100 MB 10.0 h 39.0"


def test_a_long_tail_is_cut_by_waste(reader, monkeypatch):
    monkeypatch.setattr(page, "MOST_SHOWN", 4)
    numerous = [job(400, 512, 60, JobBatchName=f"tidy{n}") for n in range(8) for _ in range(3)]
    reader.open([*numerous, job(None, 65536, 500, ResidentSetSize=9000, JobBatchName="hog")])
    assert reader.groups()[0] == "hog"
    assert len(reader.groups()) == 4


def test_it_filters_by_owner(reader):
    reader.open(many_groups())
    Select(reader.control("Owner")).select_by_visible_text("bob")
    assert sorted(reader.groups()) == sorted(f"step{n}" for n in range(1, 30, 2))


def test_the_filter_finds_an_owners_groups(reader):
    reader.open(many_groups())
    reader.control("Filter by name or owner").send_keys("Bob")
    assert sorted(reader.groups()) == sorted(f"step{n}" for n in range(1, 30, 2))


def test_the_list_begins_in_the_order_of_the_cards(reader):
    reader.open(bps_workflow())
    on_cards = re.findall(r"(\w+) requestMemory \d+ →", reader.under("What to change").text)
    assert reader.groups()[: len(on_cards)] == on_cards


def test_sorting_returns_to_the_top_of_the_list(reader):
    reader.open(many_groups(), height=400)
    reader.driver.execute_script("scrollTo(0, document.body.scrollHeight - 900)")
    Select(reader.control("Sort by")).select_by_visible_text("largest peak")
    assert reader.is_in_sight(reader.find("//summary[.//b = 'step29']"))


def test_the_release_commands_are_not_cut_off(reader):
    reader.open([held_for_memory(1024) for _ in range(3)])
    box = reader.under("What went wrong").find_element(By.TAG_NAME, "pre")
    assert "condor_release" in box.text
    assert box.get_property("scrollHeight") <= box.get_property("clientHeight")


def test_a_rule_with_a_name_beyond_ascii_is_in_the_flag(reader):
    reader.open(job(300, 4096, JobBatchName=f"{name}-1", Args="-m snakemake") for name in ("zählen", "sort"))
    assert "zählen:htcondor_request_mem_mb=384" in reader.under("What to change").text


def test_groups_of_unlike_jobs_are_not_said_to_need_no_change(reader):
    reader.open([job(100, 512, JobBatchName="a"), job(20_000, 65_536, JobBatchName="b")], "--by", "Owner")
    assert "No request was judged" in reader.under("What to change").text


def test_it_sorts_and_filters_by_name(reader):
    reader.open(many_groups())
    Select(reader.control("Sort by")).select_by_visible_text("largest peak")
    reader.control("Filter by name or owner").send_keys("STEP2")
    assert reader.groups() == [*(f"step{n}" for n in range(29, 19, -1)), "step2"]
    assert "11 of 30 groups" in reader.text()


@pytest.mark.parametrize("is_reloaded", [False, True])
def test_after_back_the_controls_agree_with_the_rows(reader, is_reloaded):
    reader.open(many_groups())
    Select(reader.control("Sort by")).select_by_visible_text("largest peak")
    reader.control("Filter by name or owner").send_keys("step1")
    before = reader.groups()
    reader.driver.get("about:blank")
    reader.driver.back()
    if is_reloaded:
        reader.driver.refresh()
    assert reader.control("Filter by name or owner").get_property("value") == "step1"
    assert Select(reader.control("Sort by")).first_selected_option.text == "largest peak"
    assert reader.groups() == before


def test_a_card_leads_to_its_group_past_a_filter_which_back_restores(reader):
    reader.open(many_groups())
    reader.control("Filter by name or owner").send_keys("step29")
    reader.find("//a[. = 'step0']").click()
    assert reader.is_in_sight(reader.find("//details[@open]/summary[.//b = 'step0']"))
    assert reader.control("Filter by name or owner").get_property("value") == ""
    reader.driver.back()
    assert reader.groups() == ["step29"]


def test_tab_reaches_the_line_to_paste(reader):
    reader.open([job(300, 4096), job(300, 4096)])
    assert [reader.press(Keys.TAB).text for _ in range(3)][1:] == ["Copy", "request_memory = 384"]


def test_the_controls_never_hide_the_row_that_has_the_focus(reader):
    reader.open(many_groups(), height=500)
    reader.driver.execute_script("arguments[0].focus()", reader.find("//summary[.//b = 'step29']"))
    for _ in range(25):
        assert reader.is_in_sight(reader.press(Keys.TAB, with_shift=True))


def test_nothing_is_cut_on_a_phone(reader):
    ads = [*bps_workflow(), *(held_for_memory(512, JobBatchName=NASTY, Owner="o" * 60) for _ in range(30))]
    reader.open(ads, width=320, height=640)
    script = """document.querySelectorAll('details').forEach(each => each.open = true);
        const isCut = each => each.getBoundingClientRect().right > innerWidth
            || (each.matches('pre, td, summary span, dd') && each.scrollWidth > each.clientWidth + 1);
        return [...document.querySelectorAll('body *:not(option)')].filter(isCut).map(each => each.textContent)"""
    assert reader.driver.execute_script(script) == []


@pytest.mark.parametrize("has_script", [True, False])
def test_print_has_a_row_for_each_group_and_the_charts_of_those_that_are_open(reader, has_script):
    reader.open(bps_workflow(), has_script=has_script)
    assert "makeWarp" in reader.printed()
    assert "Peaks against input size" not in reader.printed()
    reader.group("makeWarp")
    assert "Peaks against input size" in reader.printed()


def test_print_has_the_whole_of_a_long_command(reader):
    jobs = [held_for_memory(1024) for _ in range(200)]
    reader.open(jobs)
    assert f"condor_release{constraint_of(jobs)}".replace(" ", "") in reader.printed().replace(" ", "")


def test_it_reads_without_its_script_and_offers_no_dead_control(reader):
    reader.open(bps_workflow(), has_script=False)
    assert "requestMemory: 1280" in reader.under("What to change").text
    assert "Peaks against input size" in reader.group("makeWarp").text
    assert not any(each.is_displayed() for each in reader.driver.find_elements(By.XPATH, "//button | //input"))


def test_every_size_is_in_mb_and_the_words_are_explained(reader):
    reader.open([job(peak, 65536, ChirpPeakDiskKb=9_000_000) for peak in (0.5, 900, 30_000)])
    assert set(re.findall(r"\d ([KMGT]i?B)\b(?!-h)", reader.under("Every group").text)) == {"MB"}
    assert "95% under" in reader.under("Every group").text
    assert "95% under" in reader.under("The words on this page").text


def test_names_stay_text_and_nothing_is_fetched(reader):
    names = [NASTY, "a\u3000b\u200cc\u00a0d"]
    reader.driver.get_log("browser")
    reader.open(job(300, 4096, JobBatchName=name, Owner=name, ChirpPeakCommand=name) for name in names)
    assert sorted(reader.groups()) == names
    assert reader.driver.title == "What the jobs needed"
    assert reader.driver.find_elements(By.TAG_NAME, "img") == []
    assert reader.driver.get_log("browser") == []
