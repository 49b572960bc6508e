"""Times `apply_patch` as a whole process beside Codex's, then on large and hostile inputs, then `undo`, `diff` and `log`.

Usage: patches.py BIN CODEX [SEED]
"""

import random
import sys
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from statistics import median

from common import Scratch, code_lines, heading, library_lines, row, scratch

PROJECT = Path(__file__).resolve().parent.parent


@dataclass(frozen=True)
class Job:
    before: dict[str, str]
    patch: str
    after: dict[str, str]

    def run(self, place: Scratch, *program: str | Path) -> float:
        place.fill(self.before)
        (place.top / "patch").write_text(self.patch)
        timing = place.time(*program, stdin=place.top / "patch")
        is_right = all((place.root / name).read_text() == text for name, text in self.after.items())
        if not is_right or timing.status != (self.after == self.before):
            sys.exit(f"{program} gave a wrong result, with status {timing.status}")
        return timing.ms


def edit(
    files: dict[str, list[str]],
    chunks: int,
    rng: random.Random,
    flaw: str = "",
    is_clear: Callable[[str], bool] = lambda _: True,
) -> Job:
    """Replaces lines at even spaces, each with three lines of context, and then spoils the patch.

    A stretch in which no line `is_clear` gets no chunk.
    """
    sections, after = [], {}
    for name, lines in files.items():
        new, bodies, step = list(lines), [], len(lines) // chunks
        for start in range(0, step * chunks, step):
            places = [at for at in range(start + 3, start + step - 3) if is_clear(lines[at])]
            if not places:
                continue
            at = rng.choice(places)
            new[at] = "\n".join(code_lines(rng, 2))
            gone = code_lines(rng, 1)[0] if flaw == "stale" else lines[at]
            body = [*(f" {line}" for line in lines[at - 3 : at]), f"-{gone}", "+" + new[at].replace("\n", "\n+")]
            bodies.append("\n".join(["@@", *body, *(f" {line}" for line in lines[at + 1 : at + 4])]))
        sections += [f"*** Update File: {name}", *(reversed(bodies) if flaw == "reversed" else bodies)]
        after[name] = "\n".join(new) + "\n"
    before = {name: "\n".join(lines) + "\n" for name, lines in files.items()}
    patch = "\n".join(["*** Begin Patch", *sections, "*** End Patch\n"])
    patch = patch.replace("\u2019", "'") if flaw == "quotes" else patch
    return Job(before, patch, before if flaw == "stale" else after)


def generated(rng: random.Random, files: int, lines: int, chunks: int, flaw: str = "") -> Job:
    quote = "\u2019" if flaw == "quotes" else '"'
    texts = ([line.replace('"', quote) for line in code_lines(rng, lines)] for _ in range(files))
    return edit({f"pkg{number % 37}/module{number}.py": text for number, text in enumerate(texts)}, chunks, rng, flaw)


def real(rng: random.Random, count: int) -> Job:
    sources = {
        str(path.relative_to(PROJECT)): path.read_text().splitlines() for path in PROJECT.glob("crates/*/src/**/*.rs")
    }
    # Where seven lines repeat, the edit's place would be open to doubt.
    clear = sorted(
        name
        for name, lines in sources.items()
        if len(lines) > 100 and len(set(zip(*(lines[n:] for n in range(7))))) == len(lines) - 6
    )
    return edit({name: sources[name] for name in rng.sample(clear, count)}, 3, rng)


def real_long(rng: random.Random, count: int, chunks: int) -> Job:
    lines = library_lines(rng, count)
    seen = Counter(line.strip() for line in lines)
    return edit({"a.py": lines}, chunks, rng, is_clear=lambda line: seen[line.strip()] == 1)


def marked(marker: str, lines: list[str]) -> str:
    return "".join(f"{marker}{line}\n" for line in lines)


def added(rng: random.Random, files: int, count: int) -> Job:
    lines = library_lines(rng, files * count)
    texts = {f"pkg{n % 37}/module{n}.py": lines[n * count : (n + 1) * count] for n in range(files)}
    body = "".join(f"*** Add File: {name}\n{marked('+', text)}" for name, text in texts.items())
    return Job({}, f"*** Begin Patch\n{body}*** End Patch\n", {name: marked("", text) for name, text in texts.items()})


def rewritten(rng: random.Random, count: int) -> Job:
    old, new = ([*library_lines(rng, count - 1), "pass"] for _ in range(2))
    return lone(marked("", old), marked("-", old) + marked("+", new).removesuffix("\n"), marked("", new))


def overwritten(old: list[str], new: list[str]) -> Job:
    patch = f"*** Begin Patch\n*** Add File: file\n{marked('+', new)}*** End Patch\n"
    return Job({"file": marked("", old)}, patch, {"file": marked("", new)})


def thinned(lines: list[str]) -> Job:
    return overwritten(lines, [line for number, line in enumerate(lines) if number % 10])


def sectioned(job: Job) -> Job:
    """A patch to one file, with the file's header repeated before each chunk."""
    opening, header, body = job.patch.split("\n", 2)
    chunks = body.split("@@\n")[1:]
    return Job(job.before, opening + "\n" + "".join(f"{header}\n@@\n{chunk}" for chunk in chunks), job.after)


def lone(before: str, body: str, after: str) -> Job:
    return Job(
        {"file": before}, f"*** Begin Patch\n*** Update File: file\n@@\n{body}\n*** End Patch\n", {"file": after}
    )


def beside_codex(programs: Path, codex: Path, rng: random.Random) -> None:
    heading("Patch", "handwright, ms", "Codex, ms", "Ratio")
    for name, runs, job in [
        ("small: 300 lines, 1 chunk", 60, generated(rng, 1, 300, 1)),
        ("typical: 4 files of 800 lines, 3 chunks each", 40, generated(rng, 4, 800, 3)),
        ("real: 4 of this project's source files, 3 chunks each", 40, real(rng, 4)),
        ("wide: 1,000 files of 200 lines, 2 chunks each", 5, generated(rng, 1000, 200, 2)),
        ("long: 200,000 lines, 2,000 chunks", 7, generated(rng, 1, 200_000, 2000)),
        ("loose: 200,000 lines, 100 chunks with other quotes", 7, generated(rng, 1, 200_000, 100, "quotes")),
        ("miss: 200,000 lines, 1 stale chunk", 7, generated(rng, 1, 200_000, 1, "stale")),
        ("real and long: 200,000 lines of Python's library, up to 2,000 chunks", 7, real_long(rng, 200_000, 2000)),
        ("a new file of 300 lines", 40, added(rng, 1, 300)),
        ("1,000 new files of 200 lines", 5, added(rng, 1000, 200)),
        ("a new file of 200,000 lines", 7, added(rng, 1, 200_000)),
        ("one chunk that replaces all 50,000 lines", 7, rewritten(rng, 50_000)),
        ("an Add over 500 lines, without every tenth", 40, thinned(library_lines(rng, 500))),
        ("an Add over 50,000 lines, without every tenth", 7, thinned(library_lines(rng, 50_000))),
    ]:
        with scratch() as place:
            peer = place.top / "apply_patch"
            peer.symlink_to(codex)
            pairs = [(job.run(place, programs / "apply_patch"), job.run(place, peer)) for _ in range(runs)]
        ours, theirs = (median(times) for times in zip(*pairs))
        row([name, ours, theirs, f"{theirs / ours:.1f}x"])


def growth(programs: Path, rng: random.Random) -> None:
    heading("Input", "ms", "Peak MB", "At ten times: ms", "Peak MB")
    makers: dict[str, Callable[[int], Job]] = {
        "1,000 files": lambda k: generated(rng, 1000 * k, 200, 2),
        "200,000 lines, 2,000 chunks": lambda k: generated(rng, 1, 200_000 * k, 2000 * k),
        "the same, 100 chunks with other quotes": lambda k: generated(rng, 1, 200_000 * k, 100 * k, "quotes"),
        "1,000 chunks in reverse order": lambda k: generated(rng, 1, 20_000 * k, 1000 * k, "reversed"),
        "1,000 chunks that all miss": lambda k: generated(rng, 1, 20_000 * k, 1000 * k, "stale"),
        "100,000 identical lines": lambda k: lone(
            "same\n" * 100_000 * k + "a\n", " same\n" * 50 + "-a\n+b", "same\n" * 100_000 * k + "b\n"
        ),
        "a line of 5 MB": lambda k: lone("x" * 5_000_000 * k + "\na\n", "-a\n+b", "x" * 5_000_000 * k + "\nb\n"),
        "10 MB of short lines": lambda k: lone("1\n" * 5_000_000 * k + "a\n", "-a\n+b", "1\n" * 5_000_000 * k + "b\n"),
        "one chunk that replaces 50,000 lines of source": lambda k: rewritten(rng, 50_000 * k),
        "50,000 lines of four values, overwritten with others": lambda k: overwritten(
            rng.choices("abcd", k=50_000 * k), rng.choices("abcd", k=50_000 * k)
        ),
        "100,000 lines, overwritten without every tenth": lambda k: thinned(code_lines(rng, 100_000 * k)),
        "10,000 lines, 200 chunks that each repeat the file's header": lambda k: sectioned(
            generated(rng, 1, 10_000 * k, 200 * k)
        ),
    }
    for name, make in makers.items():
        cells: list[object] = [name]
        for job in (make(1), make(10)):
            with scratch() as place:
                # A child of this process would start with this process's peak.
                meter = ("time", "-qf%M", "-o", place.top / "peak", programs / "apply_patch")
                cells += [min(job.run(place, *meter) for _ in range(2)), int((place.top / "peak").read_text()) / 1024]
        row(cells)


def history(programs: Path, rng: random.Random) -> None:
    heading("Patch", "apply, ms", "diff, ms", "log, ms", "undo, ms")
    ours = programs / "handwright"
    for name, runs, job in [
        ("small", 30, generated(rng, 1, 300, 1)),
        ("wide", 3, generated(rng, 1000, 200, 2)),
        ("long", 5, generated(rng, 1, 200_000, 2000)),
    ]:
        times = []
        for _ in range(runs):
            with scratch() as place:
                job.run(place, ours, "apply")
                applied, later = (
                    job.run(place, ours, "apply"),
                    [place.time(ours, verb) for verb in ("diff", "log", "undo")],
                )
                if any(timing.status for timing in later):
                    sys.exit(f"{name}: {later}")
                times.append([applied, *(timing.ms for timing in later)])
        row([name, *(median(column) for column in zip(*times))])


def main() -> None:
    programs, codex = (Path(argument).resolve() for argument in sys.argv[1:3])
    seed = int(sys.argv[3]) if len(sys.argv) > 3 else random.randrange(10**6)
    print(f"Seed {seed}")
    rng = random.Random(seed)
    beside_codex(programs, codex, rng)
    history(programs, rng)
    growth(programs, rng)


if __name__ == "__main__":
    main()
