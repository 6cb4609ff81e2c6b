"""What a person does on the page. Each function is one scenario of page.bats."""

import contextlib
import hashlib
import json
import os
import re
import signal
import subprocess
import sys
import tarfile
from pathlib import Path

from browser import MNT, WORK, Page, until
from selenium.webdriver.common.keys import Keys

MARKUP = "<img src=x onerror=\"document.title='hit'\">&amp;+%41"
INVALID = os.fsdecode(b"caf\xe9 \n.txt")
INVALID_SHOWN = "caf\\xe9 \\x0a.txt"
ROOT = Path(MNT)
ON_GPU = os.environ.get("VRAMFS_TEST_DEVICE") == "gpu"


def stats(mount=MNT):
    return json.loads(Path(mount, ".vramfs/stats.json").read_text())


def create(page):
    folder = f"{WORK}/my <b>'volume'"
    page.driver.get(os.environ["ADDRESS"] + "#new")
    page.shows("free of" if ON_GPU else "ordinary RAM")
    page.type("[name=folder]", "~")
    page.click("Create volume")
    page.shows("is not empty", "form [role=alert]")

    page.type("[name=folder]", "~/my <b>'volume'")
    page.one("[name=size]").send_keys(Keys.HOME, Keys.RIGHT)
    page.shows("20 MiB", "output")
    page.click("Kept in an image")
    page.click("Compress the files")
    verdict = "Everything works" if ON_GPU else "Note:"
    until(lambda: verdict in page.text("section"), "the check, which compiles every kernel", 200)
    page.click("Create volume")
    page.shows("my <b>'volume'", "h1")
    found = stats(folder)
    assert (found["total_bytes"], found["compress"]) == (20 << 20, "on"), found
    Path(folder, "file").write_text("kept")
    page.click("Save")
    page.shows("Last saved")
    page.click("Unmount")
    page.shows(f"saved to {WORK}/vram.img first", "dialog")
    page.confirm("Unmount")
    assert not os.path.ismount(folder)
    assert b"kept" in subprocess.check_output(["lz4", "-dc", f"{WORK}/vram.img"])


def at_login(page):
    page.driver.get(os.environ["ADDRESS"] + "#new")
    page.click("In front of a folder")
    page.type("[name=backing]", "~/disk")
    os.symlink(".", f"{WORK}/link")
    page.type("[name=folder]", "~/link/vram")
    page.click("Start at every login")
    page.click("Create volume")
    page.shows("Starts at login", "header")
    assert stats(f"{WORK}/vram")["backing"] == f"{WORK}/disk"
    page.click("Unmount")
    page.confirm("Unmount")
    page.shows("This volume is not mounted")
    page.click("Mount")
    page.shows("Read from the card")
    page.click("Unmount")
    page.shows(f"The files stay in {WORK}/disk", "dialog")
    page.click("Do not start it at login any more")
    with open(f"{WORK}/vram/file", "w"):
        page.click("Unmount")
        page.shows("is busy", "dialog")
    page.confirm("Unmount")
    assert not list(Path(WORK).rglob("*.enabled")) and not os.path.ismount(f"{WORK}/vram")


def watch(page):
    page.open()
    page.shows("of 64 MiB")
    assert len(page.all("canvas")) == 2
    assert not page.texts(".map .raw")
    with subprocess.Popen(["genlog", "32M"], stdout=(ROOT / "log").open("wb")):
        until(
            lambda: re.search(r"Write [\d.]+ [MG]iB/s", page.text(".key")),
            "a rate of writes",
        )
    until(lambda: len(page.texts(".map .packed")) > 10, "compressed chunks in the map")
    until(
        lambda: re.search(r"Space saved\s+[\d.]+ MiB", page.text(".tiles")),
        "the savings",
    )
    with subprocess.Popen(["vramctl", "grep", "GET", ROOT / "log"], stdout=subprocess.PIPE) as grep:
        page.shows("Running jobs\ngrep")
        grep.kill()
    page.shows("No job is running")

    background = "return getComputedStyle(document.body).backgroundColor"
    light = page.run(background)
    page.click("Dark theme")
    assert page.run(background) != light
    page.driver.set_window_size(380, 800)
    for tab in "Files", "Search", "Benchmark", "Overview":
        page.click(tab, "[role=tab]")
        until(
            lambda: page.run("return document.body.scrollWidth <= innerWidth"),
            f"{tab} to fit",
        )


def mapped(page):
    page.open()
    page.shows("gpumap (", "section")
    page.shows(f"{MNT}/<b>model", "section")
    page.shows("Not shown: 2 MiB that programs can map")


def browse(page):
    (ROOT / MARKUP).mkdir()
    (ROOT / MARKUP / INVALID).write_text("<script>document.title='hit'</script>")
    page.open("Files")
    page.lists(MARKUP)
    page.one(".scroller").send_keys(Keys.DOWN, Keys.ENTER)
    page.lists(INVALID_SHOWN)
    page.shows("37 B", ".entry")
    page.press(Keys.DOWN, Keys.ENTER)
    saved = until(lambda: list(Path(WORK).glob("saved/*.txt")), "the download")
    assert saved[0].read_bytes() == (ROOT / MARKUP / INVALID).read_bytes()

    page.press(Keys.F2)
    page.type("dialog input", "a/b")
    page.click("Rename")
    page.shows("cannot be the name", "dialog")
    page.type("dialog input", "é 'quoted'")
    page.confirm("Rename")
    page.lists("é 'quoted'")
    page.drop("dropped", 3_000_000)
    page.lists("dropped", "é 'quoted'")
    assert (ROOT / MARKUP / "dropped").read_bytes() == b"x" * 3_000_000
    page.drop("dropped", 5)
    page.confirm("Cancel")
    page.drop("dropped", 7, "late")
    page.shows("“dropped” exists", "dialog")
    (ROOT / MARKUP / "late").write_text("not asked about")
    page.confirm("Replace")
    page.shows("7 B", ".entry")
    page.shows("late: File exists", "#tasks .failed")
    assert (ROOT / MARKUP / "late").read_text() == "not asked about"
    page.dismiss()

    page.one(".scroller").send_keys(Keys.BACKSPACE)
    page.lists(MARKUP)
    page.click("New folder")
    page.type("dialog input", "new")
    page.confirm("Create")
    page.lists(MARKUP, "new")
    page.select(MARKUP)
    page.click("Delete")
    page.confirm("Delete")
    page.lists("new")
    page.press(Keys.DOWN, Keys.ENTER)
    page.shows("This folder is empty")
    page.click("mnt", "[aria-label=Folder] button")
    page.lists("new")
    assert page.driver.switch_to.active_element == page.one(".scroller")
    assert os.listdir(ROOT) == ["new"] and "hit" not in page.driver.title


def huge_folder(page):
    page.open("Files")
    page.shows("100,000 items")
    assert len(page.all(".entry")) < 60
    page.one(".scroller").send_keys(Keys.END)
    page.shows("100000", ".entry[aria-selected=true]")
    page.type("[type=search]", "98765")
    page.lists("98765")


def full_volume(page):
    (ROOT / "old").write_bytes(b"o" * 600_000)
    page.open("Files")
    page.lists("old")
    page.drop("old", 900_000)
    page.confirm("Replace")
    page.shows("old: the volume is full", "#tasks .failed")
    page.drop("huge", 64 << 20)
    page.shows("huge is larger than the volume", "#tasks .failed")
    page.select("old")
    page.click("Archive")
    page.one("dialog select").send_keys("tar", Keys.END)
    page.confirm("Archive")
    page.shows("space", "#tasks .failed")
    assert os.listdir(ROOT) == ["old"] and (ROOT / "old").read_bytes() == b"o" * 600_000
    page.click("Benchmark")
    page.click("Run the benchmark")
    page.shows("needs 2M free")


def backed(page):
    page.open("Files")
    page.shows("0%", ".scroller")
    page.select("model")
    page.click("Fetch")
    page.shows("100%", ".scroller")
    assert stats()["resident_bytes"] == 1 << 20
    page.click("Evict")
    page.shows("Took 1 MiB off the card")
    assert stats()["resident_bytes"] == 0
    page.click("Delete")
    page.shows(f"This deletes from {WORK}/disk too", "dialog")


def search(page):
    (ROOT / MARKUP).write_bytes(b"none\n\xc3\xa9 \xf0\x9f\x98\x80 <b>Needle</b> needle\r\n")
    (ROOT / INVALID).write_text("x" * 2000 + "needle\n" + "a needle\n" * 59)
    page.open("Search")
    page.type("[name=pattern]", "needle")
    page.click("Ignore case")
    page.one("[name=pattern]").send_keys(Keys.ENTER)
    page.shows("61 lines in 2 files. Searched")
    page.shows("é 😀 <b>Needle</b> needle", ".line")
    page.shows("10 more lines not shown")
    assert sorted(page.texts("section h2")) == [MARKUP, INVALID_SHOWN]
    assert sorted(page.texts("mark")) == ["Needle"] + ["needle"] * 51
    page.click("Regular expression")
    page.type("[name=pattern]", "a(" + Keys.ENTER)
    page.shows("Unmatched", "#view [role=alert]")
    page.type("[name=pattern]", "absent" + Keys.ENTER)
    page.shows("Nothing was found")


def jobs(page):
    (ROOT / "up/-tree").mkdir(parents=True)
    (ROOT / "up/-tree" / INVALID).write_text("text")
    page.open("Files")
    page.lists("up")
    page.one(".scroller").send_keys(Keys.DOWN, Keys.ENTER)
    page.select("-tree")
    page.click("Hash")
    page.one("dialog select")
    page.click("Hash")
    page.shows(f"{hashlib.sha256(b'text').hexdigest()}  up/-tree/{INVALID_SHOWN}", "dialog")
    page.confirm("Close")
    page.click("Archive")
    page.one("dialog select").send_keys("tar.gz")
    page.confirm("Archive")
    page.lists("-tree", "-tree.tar.gz")
    with tarfile.open(ROOT / "up/-tree.tar.gz") as archive:
        assert archive.getnames() == ["-tree", f"-tree/{INVALID}"]
    page.select("-tree.tar.gz")
    page.click("Extract")
    page.one("dialog input")
    page.click("Extract")
    page.shows("exists already", "dialog")
    page.type("dialog input", "out")
    page.confirm("Extract")
    page.shows("Made 2 items")
    assert (ROOT / "up/out/-tree" / INVALID).read_text() == "text"

    with (ROOT / "up/endless").open("wb") as file:
        file.truncate(1 << 44)
    page.click("Refresh")
    page.select("endless")
    page.click("Hash")
    page.confirm("Hash")
    page.shows("of 16 TiB", "#tasks")
    page.click("Cancel")
    page.shows("Cancelled.", "#tasks")
    assert os.listdir(ROOT / ".vramfs/jobs") == ["pending"]


def manage(page):
    (ROOT / "file").write_bytes(b"x" * 5000)
    page.open("Resize")
    page.one("dialog [name=size]").send_keys(Keys.RIGHT)
    page.confirm("Resize")
    assert stats()["total_bytes"] == 80 << 20
    page.click("Give memory back")
    page.shows("Memory given back")
    assert stats()["resident_bytes"] == 0
    page.click("Take memory again")
    until(lambda: "Give memory back" in page.text("header") and stats()["resident_bytes"])
    page.click("Save")
    page.type("dialog [name=file]", "~/address")
    page.click("Save")
    page.shows("File exists", "dialog")
    page.type("dialog [name=file]", "~/copy.zip")
    page.confirm("Save")
    assert subprocess.check_output(["unzip", "-p", f"{WORK}/copy.zip"]) == b"x" * 5000

    page.click("Unmount")
    page.shows("1 item (4.88 KiB) will be lost", "dialog")
    page.press(Keys.ENTER)  # which must be Cancel
    until(lambda: not page.all("dialog"))
    page.click("Unmount")
    with (ROOT / "file").open():
        page.click("Unmount and lose the files")
        page.shows(str(os.getpid()), "dialog")
    page.confirm("Unmount and lose the files")
    assert not os.path.ismount(MNT)


def benchmark(page):
    page.open("Benchmark")
    page.click("Run the benchmark")
    page.shows("generated log of 4 MiB")
    assert len(re.findall(r"tmpfs\s+[\d.]+ [KMG]iB/s", page.text(".bars"))) == 5
    assert not os.listdir(ROOT)


def failures(page):
    """The volume saves every second to a folder that the test takes away."""
    page.open()
    page.shows("of 64 MiB")
    pid = stats()["pid"]
    os.rename(f"{WORK}/images", f"{WORK}/moved")
    (ROOT / "file").write_text("text")
    page.shows("mnt cannot be saved", "#alerts")
    assert "cannot be saved" in page.driver.title
    page.click("Save")
    page.type("dialog [name=file]", "~/rescued.zip")
    page.confirm("Save")
    assert subprocess.check_output(["unzip", "-p", f"{WORK}/rescued.zip"]) == b"text"
    page.dismiss()
    os.kill(pid, signal.SIGKILL)
    page.shows("The daemon of mnt has ended. Its image has the last save", "#alerts")
    page.shows("cannot be reached")
    page.click("Unmount")
    page.confirm("Unmount")
    assert MNT not in Path("/proc/self/mounts").read_text()
    os.kill(int(os.environ["web_pid"]), signal.SIGTERM)
    page.shows("vramctl web does not answer", "#alerts")


@contextlib.contextmanager
def stopped(pid):
    os.kill(pid, signal.SIGSTOP)
    try:
        yield
    finally:
        os.kill(pid, signal.SIGCONT)


def stalled(page):
    (ROOT / "taken").touch()
    page.open("Files")
    page.click("New folder")
    page.type("dialog input", "taken")
    with stopped(int(os.environ["web_pid"])):
        page.click("Create")
        page.shows("Hide", "dialog")
        page.press(Keys.ESCAPE)
        page.shows("New folder", "#tasks")
        page.shows("vramctl web does not answer", "#alerts")
    page.shows("taken: File exists", "#tasks .failed")
    until(lambda: not page.text("#alerts"), "the alert to go")


def replaced(page):
    """The volume changes under questions that are open."""
    page.open()
    page.shows("of 8 MiB")
    page.run(
        """const unmount = [...document.querySelectorAll("header button")].pop();
        unmount.click();
        unmount.click();"""
    )
    page.shows("The volume is empty", "dialog")
    (ROOT / "file").write_text("old")
    page.click("Unmount")
    page.shows("files would now be lost", "dialog")
    assert len(page.all("dialog")) == 1
    page.confirm("Cancel")

    page.click("Files")
    page.select("file")
    page.click("Delete")
    page.one("dialog")
    device = os.environ.get("VRAMFS_TEST_DEVICE", "cpu")
    with stopped(int(os.environ["web_pid"])):  # so that the page never sees the gap
        subprocess.run(["vramctl", "unmount", "--wait", MNT], check=True)
        subprocess.run(["vramfs", MNT, "4M", "-d", device], check=True)
    page.shows("has been unmounted", "#tasks")
    page.shows("of 4 MiB", ".tiles")
    assert not page.all("dialog")
    page.click("Unmount")
    page.confirm("Unmount")
    assert not os.path.ismount(MNT)


def folder_only(page):
    page.open(mount=f"{WORK}/part")
    page.shows("The figures cannot be read")


def lost(page):
    page.open()
    page.shows("mnt has lost its card’s memory", "#alerts")
    page.click("Unmount")
    page.shows("will be lost", "dialog")


if __name__ == "__main__":
    with Page() as opened:
        globals()[sys.argv[1]](opened)
