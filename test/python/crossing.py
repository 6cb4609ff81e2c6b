"""Reads into GPU memory from both devices of a pool, under vramfs-faulty."""

import errno
import os
from pathlib import Path

import panel
import vramfs
from driver import fetch
from support import MIB, Case, noise


class Crossing(Case):
    def test_a_failed_call_gives_eio_and_harms_no_file(self):
        data = noise(24 * MIB)
        Path("data").write_bytes(data)
        faults = panel.Panel.at(os.environ["VRAMFS_FAULT_PANEL"])
        vramfs.read("data", "cuda")
        refusals = 0
        for call in range(1, 40):
            faults.arm(panel.OPENCL, call, 0)
            try:
                buffer = vramfs.read("data", "cuda")
            except OSError as error:
                self.assertEqual(error.errno, errno.EIO)
                refusals += 1
            else:
                self.assert_bytes(
                    fetch(buffer.__cuda_array_interface__["data"][0], len(data)), data
                )
            faults.disarm()
        self.assertGreater(refusals, 0)
        self.assert_bytes(Path("data").read_bytes(), data)
