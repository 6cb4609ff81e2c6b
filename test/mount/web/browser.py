"""Drives the page in headless Chromium. A scenario fails if the page logs an error of its own."""

import os
import shutil
import time
import urllib.parse

from selenium import webdriver
from selenium.common.exceptions import StaleElementReferenceException
from selenium.webdriver.chrome.service import Service
from selenium.webdriver.common.by import By

WORK = os.environ["WORK"]
MNT = os.environ["MNT"]
FLAGS = [
    "--headless=new",
    "--no-sandbox",
    "--disable-gpu",
    "--disable-background-networking",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND , EXCLUDE 127.0.0.1",
    "--window-size=1280,900",
    f"--user-data-dir={WORK}/chromium",
]


def until(condition, what="a condition", seconds=90):
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        try:
            if result := condition():
                return result
        except StaleElementReferenceException:
            pass
        time.sleep(0.05)
    raise AssertionError(f"waited in vain for {what}")


class Page:
    def __init__(self):
        options = webdriver.ChromeOptions()
        for flag in FLAGS:
            options.add_argument(flag)
        options.add_experimental_option("prefs", {"download.default_directory": f"{WORK}/saved"})
        options.set_capability("goog:loggingPrefs", {"browser": "SEVERE"})
        service = Service(shutil.which("chromedriver") or "chromedriver")
        self.driver = webdriver.Chrome(service=service, options=options)

    def __enter__(self):
        return self

    def __exit__(self, failure, *_):
        try:
            errors = [e for e in self.driver.get_log("browser") if e["source"] != "network"]
            if failure:
                print(self.text("body"), errors)
            assert failure or not errors, errors
        finally:
            self.driver.quit()

    def open(self, tab=None, mount=MNT):
        self.driver.get(os.environ["ADDRESS"] + "#" + urllib.parse.quote(mount, safe=""))
        if tab:
            self.click(tab)

    def run(self, script, *arguments):
        return self.driver.execute_script(script, *arguments)

    def all(self, selector):
        found = self.driver.find_elements(By.CSS_SELECTOR, selector)
        return [element for element in found if element.is_displayed()]

    def one(self, selector):
        return until(lambda: self.all(selector), selector)[0]

    def texts(self, selector):
        script = """return [...document.querySelectorAll(arguments[0])]
            .filter((each) => each.checkVisibility()).map((each) => each.innerText)"""
        return self.run(script, selector)

    def text(self, selector):
        return "\n".join(self.texts(selector))

    def shows(self, text, selector="body"):
        until(lambda: text in self.text(selector), f"{text!r} in {selector}")

    def click(self, label, selector="button, label, a"):
        """Clicks what has that first line, in the open dialog if there is one."""
        script = """const scope = document.querySelector("dialog[open]") || document;
            return [...scope.querySelectorAll(arguments[1])].find((each) =>
                each.checkVisibility() && !each.disabled &&
                each.innerText.trim().split("\\n")[0] === arguments[0])"""

        def attempt():
            if element := self.run(script, label, selector):
                self.run("arguments[0].scrollIntoView({block: 'center'})", element)
                element.click()
            return element

        until(attempt, f"something to click that says {label!r}")

    def confirm(self, label):
        self.one("dialog[open]")
        self.click(label)
        until(lambda: not self.all("dialog"), "the dialog to close")

    def type(self, selector, text):
        field = self.one(selector)
        field.clear()
        field.send_keys(text)

    def press(self, *keys):
        self.driver.switch_to.active_element.send_keys(*keys)

    def select(self, name):
        self.dismiss()
        self.click(name, ".scroller .entry")
        time.sleep(0.6)  # or the next click might make a double click

    def lists(self, *names):
        until(lambda: self.texts(".scroller .clip") == list(names), f"the files {names}")

    def dismiss(self):
        self.run("document.querySelectorAll('#tasks [aria-label=Dismiss]').forEach(b => b.click())")

    def drop(self, name, size, *others):
        """Drops files of that many bytes "x" on the list."""
        self.run(
            """const data = new DataTransfer();
            for (const name of arguments[0])
                data.items.add(new File([new Uint8Array(arguments[1]).fill(120)], name));
            document.querySelector(".files").dispatchEvent(
                new DragEvent("drop", {dataTransfer: data, bubbles: true, cancelable: true}))""",
            [name, *others],
            size,
        )
