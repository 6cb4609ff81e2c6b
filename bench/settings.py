"""What a run of the benchmark was asked to do."""

import dataclasses
from pathlib import Path


@dataclasses.dataclass(frozen=True)
class Settings:
    options: list[str]  # for vramfs
    tmpfs: Path
    disk: Path
    others: dict[str, Path]
    repeat: int
    shrink: int

    def scaled(self, amount: int) -> int:
        return amount // self.shrink
