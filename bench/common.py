"""What the benchmarks share: scratch projects, timing whole processes, and tables."""

import os
import random
import shutil
import tempfile
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

NAMES = ["account", "batch", "cache", "driver", "entry", "frame", "group", "hook", "image", "layer", "model", "query"]


@dataclass(frozen=True)
class Timing:
    ms: float
    status: int


@dataclass(frozen=True)
class Scratch:
    """A project, with a home and a temporary directory of its own."""

    top: Path

    @property
    def root(self) -> Path:
        return self.top / "project"

    @property
    def env(self) -> dict[str, str]:
        home = str(self.top / "home")
        return {"PATH": os.environ["PATH"], "HOME": home, "CODEX_HOME": home, "TMPDIR": str(self.top / "tmp")}

    def fill(self, files: Mapping[str, str]) -> None:
        """Replaces the project, and waits for the disk so that no earlier write slows what is timed."""
        shutil.rmtree(self.root, ignore_errors=True)
        self.root.mkdir()
        for name, text in files.items():
            (self.root / name).parent.mkdir(parents=True, exist_ok=True)
            (self.root / name).write_text(text)
        os.sync()

    def time(self, *argv: str | Path, stdin: Path = Path(os.devnull)) -> Timing:
        """Runs a program in the project, from its start to its exit, and drops its output."""
        streams = [(os.POSIX_SPAWN_OPEN, fd, str(stdin) if fd == 0 else os.devnull, os.O_RDWR, 0) for fd in range(3)]
        words, env = [str(word) for word in argv], self.env
        os.chdir(self.root)
        started = time.perf_counter()
        _, status = os.waitpid(os.posix_spawnp(words[0], words, env, file_actions=streams), 0)
        ms = 1000 * (time.perf_counter() - started)
        os.chdir(self.top)
        return Timing(ms, os.waitstatus_to_exitcode(status))


@contextmanager
def scratch() -> Iterator[Scratch]:
    with tempfile.TemporaryDirectory() as top:
        for name in ("home", "tmp", "project"):
            Path(top, name).mkdir()
        try:
            yield Scratch(Path(top))
        finally:
            os.chdir("/")


def code_lines(rng: random.Random, count: int) -> list[str]:
    return [f'    {rng.choice(NAMES)}_{rng.getrandbits(28):x} = load("{rng.choice(NAMES)}")' for _ in range(count)]


def library_lines(rng: random.Random, count: int) -> list[str]:
    """Real source: Python's own library, from files in a random order."""
    files = [file for file in sorted(Path(os.__file__).parent.rglob("*.py")) if "site-packages" not in file.parts]
    texts = (file.read_text("utf-8", "ignore") for file in rng.sample(files, len(files)))
    return list(islice((line for text in texts for line in text.splitlines()), count))


def heading(*columns: str) -> None:
    print()
    row(columns)
    row(["---", *["--:"] * (len(columns) - 1)])


def row(cells: Sequence[object]) -> None:
    shown = [
        (f"{cell:,.0f}" if cell >= 100 else f"{cell:.3g}") if isinstance(cell, float) else str(cell) for cell in cells
    ]
    print(f"| {' | '.join(shown)} |", flush=True)
