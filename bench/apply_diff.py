"""Times `apply_diff` beside the OpenAI Agents SDK's, then a patch and a command through a session.

Run it where `handwright` (an optimised build) and `openai-agents` are installed. The two sides take turns, and each
figure is a median.
"""

# mypy: disable-error-code="import-not-found"

import statistics
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import agents
import handwright


def source(count: int, word: str) -> list[str]:
    return [f"    total_{n % 97} = compute(items[{n}], '{word if n % 50 == 0 else 'plain'}')" for n in range(count)]


def three_chunks(lines: list[str]) -> str:
    diff = []
    for at in (len(lines) * part // 10 for part in (2, 5, 9)):
        before, after = ([f" {line}" for line in part] for part in (lines[at - 3 : at], lines[at + 1 : at + 4]))
        diff += ["@@", *before, f"-{lines[at]}", "+    changed()", *after]
    return "\n".join(diff) + "\n"


def micros(work: Callable[..., object], *arguments: object) -> float:
    started = time.perf_counter()
    work(*arguments)
    return (time.perf_counter() - started) * 1e6


def copy(text: str, _: str) -> str:
    """The least that any function which gives a new string must do."""
    return text + "\n"


def race(count: int, word: str) -> None:
    lines = source(count, word)
    diff = three_chunks(lines)
    data = "\n".join(lines).encode() + b"\n"
    assert handwright.apply_diff(data.decode(), diff) == agents.apply_diff(data.decode(), diff)
    # A new string each time, as a file that has just been read is, since Python keeps a string's UTF-8 form.
    rounds = [
        [
            micros(apply, data.decode(), diff)
            for apply in (handwright.apply_diff, agents.apply_diff, copy, agents.apply_diff)
        ]
        for _ in range(max(21, 300_000 // count))
    ]
    ours, theirs, floor, _ = map(statistics.median, zip(*rounds, strict=True))
    times = f"handwright {ours:8.1f} µs   SDK {theirs:9.1f} µs   {theirs / ours:5.1f}x   one copy {floor:8.1f} µs"
    print(f"{count:>7} lines, {word:<6} {times}")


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


for word in ("ascii", "é", "語", "🌍"):
    for count in (300, 5_000, 200_000):
        race(count, word)
per_call()
