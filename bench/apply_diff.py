"""Times `apply_diff` beside the OpenAI Agents SDK's, then a patch and a command through a session.

Run it where `handwright` (an optimised build) and `openai-agents` are installed. The two sides take turns, and each
figure is a median.
"""

# mypy: disable-error-code="import-not-found"

import random
import statistics
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable
from functools import partial
from pathlib import Path

import agents
import handwright
from common import library_lines


def source(count: int, word: str) -> list[str]:
    return [f"    total_{n % 97} = compute(items[{n}], '{word if n % 50 == 0 else 'plain'}')" for n in range(count)]


def commented(count: int) -> list[str]:
    return [line + ("" if n % 3 else "  # 这是一个中文的注释说明") for n, line in enumerate(source(count, "plain"))]


TEXTS: dict[str, Callable[[int], list[str]]] = {
    "real": partial(library_lines, random.Random(0)),
    **{word: partial(source, word=word) for word in ("ascii", "é", "語", "🌍")},
    "dense": commented,
}


def three_chunks(lines: list[str]) -> str:
    diff = []
    seen = Counter(lines)
    for part in (2, 5, 9):
        at = next(n for n in range(len(lines) * part // 10, len(lines)) if seen[lines[n]] == 1)
        before, after = ([f" {line}" for line in part] for part in (lines[at - 3 : at], lines[at + 1 : at + 4]))
        diff += ["@@", *before, f"-{lines[at]}", "+    changed()", *after]
    return "\n".join(diff) + "\n"


def micros(work: Callable[..., object], *arguments: object) -> float:
    started = time.perf_counter()
    work(*arguments)
    return (time.perf_counter() - started) * 1e6


def copy(text: str, _: str) -> str:
    """The least that the stable ABI allows: read the text out in slices, and make one new string. Nothing is searched."""
    for start in range(0, 0 if text.isascii() else len(text), 1 << 14):
        text[start : start + (1 << 14)]
    return text + "\n"


def race(count: int, kind: str) -> None:
    lines = TEXTS[kind](count)
    diff = three_chunks(lines)
    data = "\n".join(lines).encode() + b"\n"
    del lines
    # A new string each time, as a file that has just been read is, since Python keeps a string's UTF-8 form.
    rounds = [
        [
            micros(apply, data.decode(), diff)
            for apply in (handwright.apply_diff, agents.apply_diff, copy, agents.apply_diff)
        ]
        for _ in range(max(21, 300_000 // count))
    ]
    assert handwright.apply_diff(data.decode(), diff) == agents.apply_diff(data.decode(), diff)
    ours, theirs, floor, _ = map(statistics.median, zip(*rounds, strict=True))
    times = f"handwright {ours:8.1f} µs   SDK {theirs:9.1f} µs   {theirs / ours:5.1f}x   floor {floor:8.1f} µs"
    print(f"{count:>7} lines, {kind:<6} {times}")


def per_call() -> None:
    with tempfile.TemporaryDirectory() as root, tempfile.TemporaryDirectory() as state:
        Path(root, "a.py").write_text("\n".join([*source(300, "plain"), "step 0\n"]))
        with handwright.Session(root, state_dir=state, user_config=False) as session:

            def patch(n: int) -> None:
                text = f"*** Begin Patch\n*** Update File: a.py\n@@\n-step {n}\n+step {n + 1}\n*** End Patch"
                assert session.apply_patch(text).ok

            def command(_: int) -> None:
                assert session.shell("true").exit_code == 0

            for work in (patch, command):
                times = sorted(micros(work, n) for n in range(300))
                print(f"one {work.__name__}: {times[150]:.0f} µs, and a tenth are within {times[30]:.0f} µs")


if sys.argv[1:]:
    race(int(sys.argv[1]), sys.argv[2])
else:
    # A process for each, since what the allocator has kept from a larger text would flatter the next.
    for kind in TEXTS:
        for count in (300, 5_000, 200_000):
            subprocess.run([sys.executable, __file__, str(count), kind], check=True)
    per_call()
