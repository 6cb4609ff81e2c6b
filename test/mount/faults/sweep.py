"""
Fails call 1 of a step, then call 2, and so on until a run meets no fault.

    sweep.py work|life opencl|allocation|disk|full once|lasting [OPTION OF VRAMFS]...

`work` is the steps of steps.py, and `life` is mounting with an image, and unmounting.
"""

import contextlib
import itertools
import os
import re
import shutil
import sys
import time
from stat import S_IFREG

import panel
from steps import CONTROL, FRESH, OUT, SAMPLES, STEPS, make_samples, may_hold
from volume import IMAGE, MNT, Refused, Volume, image_files, read, run, tree, write

STRIDE = int(os.environ.get("VRAMFS_TEST_FAULT_STRIDE", "1"))
SEED = int(os.environ.get("VRAMFS_TEST_SEED", "0"))
CHOSEN = os.environ.get("VRAMFS_TEST_FAULT_STEPS", "")
TURNS = int(os.environ.get("VRAMFS_TEST_FAULT_TURNS", "0")) or None  # the most for one step


def mixes(data, sources):
    """Whether each byte is that of one of the sources, which are followed by zeros."""
    sources = [source.ljust(len(data), b"\0") for source in sources]
    for at in range(0, len(data), 1024):
        piece, *options = (whole[at : min(at + 1024, len(data))] for whole in [data, *sources])
        if piece not in options and any(b[0] not in b[1:] for b in zip(piece, *options)):
            return False
    return True


def expect_tree(root, wanted):
    """Checks the tree twice: through the page cache, and bypassing it."""
    for found in tree(root, cached=True), tree(root):
        assert found.keys() == wanted.keys(), f"{root} has {sorted(found)}, not {sorted(wanted)}"
        for name, (kind, data) in found.items():
            assert data is not None, f"{root}/{name} gives EIO"
            assert (kind, data) == wanted[name], f"{root}/{name} has wrong bytes"


class Sweep:
    def __init__(self, volume, layer, lasting):
        self.volume, self.layer, self.lasting = volume, layer, lasting
        self.faults = self.effects = 0

    def each_call(self, name, attempt):
        """`attempt` arms the panel for that call, and returns whether it met the fault."""
        for turn in itertools.islice(itertools.count(), TURNS):
            call = 1 + (SEED + len(name)) % STRIDE + turn * STRIDE
            self.volume.progress = time.monotonic()
            try:
                if not attempt(call, SAMPLES[turn % 2]):
                    return
            except BaseException:
                print(f"in {name}, with call {call} failing", *self.volume.errors()[-4:], sep="\n")
                raise
            self.faults += 1

    def arm(self, call):
        self.volume.panel.arm(self.layer, call, self.lasting)

    def clear_up(self):
        for entry in os.scandir(OUT):
            (shutil.rmtree if entry.is_dir(follow_symlinks=False) else os.unlink)(entry.path)
        if os.path.exists(f"{CONTROL}/jobs/job"):
            with contextlib.suppress(OSError):  # the job may have had no memory for its result
                read(f"{CONTROL}/jobs/job/wait")
            os.rmdir(f"{CONTROL}/jobs/job")
        if self.volume.stats()["total_bytes"] != 4 << 20:
            run("vramctl", "resize", MNT, "4M")
        # The next step finds the samples on the disk. Evicting them is quicker than releasing.
        if self.volume.backing and self.faults % 5:
            run("vramctl", "evict", MNT)
        elif self.volume.uses_disk:
            run("vramctl", "release", MNT)
            if self.volume.backing or self.faults % 3:
                run("vramctl", "reclaim", MNT)

    def check_failure(self, folder, failure, right_output, right_files):
        self.effects += 1
        printed = getattr(failure, "output", b"").splitlines()
        assert set(printed) <= set(right_output.splitlines()), f"wrong output: {printed[:5]}"
        for name, (kind, data) in tree(OUT).items():
            if sources := may_hold(folder, name):
                assert data is None or mixes(data, sources), f"{name} has wrong bytes"
            elif kind == S_IFREG and name != "filler":
                assert (kind, data) == right_files.get(name), f"{name} is wrong after: {failure}"

    def sweep_step(self, name, step, samples):
        right = {}
        for folder in SAMPLES:
            right[folder] = step(folder), tree(OUT)
            self.clear_up()
        holdings = self.volume.holdings()

        def attempt(call, folder):
            self.arm(call)
            try:
                output, failure = step(folder), None
            except (OSError, Refused) as error:
                failure = error
            struck = self.volume.panel.disarm()
            if self.volume.backing:
                assert tree(OUT) == tree(f"{self.volume.backing}/out"), "the folder has other files"
            if self.volume.stats()["state"] == "lost":
                assert self.lasting and self.layer == panel.OPENCL, "the volume is lost needlessly"
                self.volume.panel.give(panel.REVIVE)
            if failure:
                assert struck, f"it failed with no fault: {failure}"
                self.check_failure(folder, failure, *right[folder])
            else:
                assert output == right[folder][0], f"no error, and wrong output: {output[:300]}"
                expect_tree(OUT, right[folder][1])
            run("vramctl", "fsck", MNT)
            self.clear_up()
            for sample, files in zip(SAMPLES, samples):
                expect_tree(sample, files)
            self.volume.check_for_leaks(holdings)
            return struck

        self.each_call(name, attempt)

    def work(self):
        samples = [tree(folder) for folder in SAMPLES]
        for name, step in STEPS.items():
            if re.search(CHOSEN, name) and not (self.volume.backing and name == "save"):
                self.sweep_step(name, step, samples)
        self.volume.stop()

    def life(self):
        self.volume.stop()
        image, files = read(IMAGE), image_files()

        def start(call, _):
            self.arm(call)
            mounted = self.volume.start()
            struck = self.volume.panel.disarm()
            if mounted:
                found = {name: data for name, (kind, data) in tree(MNT).items() if kind == S_IFREG}
                assert found.keys() == files.keys(), "files are missing"
                lost = self.volume.stats()["state"] == "lost"
                assert all(found[n] == files[n] or lost and found[n] is None for n in files)
                run("vramctl", "fsck", MNT)
                self.volume.stop()
            else:
                self.effects += 1
                self.volume.await_exit(1)
                assert struck and self.volume.errors(), "it gave up, and gave no reason"
            assert read(IMAGE) == image, "the image has changed"
            return struck

        def stop(call, folder):
            assert self.volume.start()
            data, before = FRESH[folder] + b"%d" % call, read(IMAGE)
            write(f"{OUT}/last", data)
            self.arm(call)
            self.volume.unmount()
            if self.layer == panel.ALLOCATION:  # it tries again until there is memory
                while self.volume.daemon.poll() is None and not self.volume.errors():
                    time.sleep(0.005)
                self.volume.panel.disarm()
                self.volume.daemon.terminate()
            self.volume.await_exit()
            errors = self.volume.errors()
            self.effects += bool(errors) or self.volume.kernel_failed()
            if any("the volume is lost" in line for line in errors):
                assert self.lasting
                if read(IMAGE) == before:
                    return self.volume.panel.disarm()
            assert image_files() == {**files, "out/last": data}, f"the image is wrong: {errors}"
            return self.volume.panel.disarm()

        for name, attempt in ("start", start), ("stop", stop):
            if re.search(CHOSEN, name):
                self.each_call(name, attempt)


def main(part, layer, duration, *options):
    volume = Volume("4M", *options)
    sweep = Sweep(volume, panel.LAYERS[layer], {"once": False, "lasting": True}[duration])
    try:
        assert volume.start(), volume.errors()
        os.mkdir(OUT)
        make_samples()
        if not volume.backing:
            run("vramctl", "save", MNT)
        {"work": sweep.work, "life": sweep.life}[part]()
    finally:
        volume.abandon()
    assert sweep.effects, "no fault had any effect"
    print(f"{sweep.faults} faults, of which {sweep.effects} had an effect")


if __name__ == "__main__":
    main(*sys.argv[1:])
