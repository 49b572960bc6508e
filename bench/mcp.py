#!/usr/bin/env python3
"""Time a patch and a command through a running `handwright mcp`, beside the same calls as Codex's own tools.

Codex makes every call, for a scripted model. A call's time runs from the model's receipt of one result to its receipt
of the next, so it includes Codex's own loop. The kinds of call take turns in one conversation, and so meet the same
load and the same length of history. The floor is an MCP call that is refused before it does anything, plus, for a
command, the time that it takes with no sandbox, undo or server.
"""

import argparse
import json
import shlex
import statistics
import subprocess
import tempfile
import time
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

from common import scratch

FILES, LINES = 200, 300
WARM_UP_TURNS = 2
WORK = {"patch": "a patch", "read": "a command that reads", "write": "a command that writes"}

SCRIPTS = {"read": "head -n 1 {file}", "write": "head -n 1 {file} | tee -a {side}.log"}


class Call(NamedTuple):
    work: str
    side: str
    request: dict[str, object]
    expected: str


def turn(number: int) -> list[Call]:
    calls = [Call("nothing", "ours", {"mcp": "apply_patch", "arguments": {}}, "missing field")]
    for side, file in [("codex", "src/0.py"), ("ours", "src/1.py")][:: 1 if number % 2 else -1]:
        line = 10 + 5 * number
        chunk = f" value_{line - 1} = 0\n-value_{line} = 0\n+value_{line} = 1\n value_{line + 1} = 0"
        patch = f"*** Begin Patch\n*** Update File: {file}\n@@\n{chunk}\n*** End Patch"
        own: dict[str, object] = {"tool": "apply_patch", "input": patch}
        served: dict[str, object] = {"mcp": "apply_patch", "arguments": {"patch": patch}}
        calls.append(Call("patch", side, own if side == "codex" else served, f"M {file}"))
        for work, script in SCRIPTS.items():
            # Neither side reads a login profile.
            arguments = {"cmd": script.format(file=file, side=side), "shell": "bash", "login": False}
            request: dict[str, object] = {"tool" if side == "codex" else "mcp": "exec_command", "arguments": arguments}
            calls.append(Call(work, side, request, "value_0 = 0"))
    return calls


def converse(driver: list[str], turns: int) -> list[tuple[Call, float]]:
    """The milliseconds of each call in one conversation, after the warm-up."""
    calls = [call for number in range(WARM_UP_TURNS + turns) for call in turn(number)]
    timed = []
    with tempfile.TemporaryDirectory() as top:
        workspace, script = Path(top, "work"), Path(top, "calls.json")
        (workspace / "src").mkdir(parents=True)
        for number in range(FILES):
            (workspace / f"src/{number}.py").write_text("".join(f"value_{line} = 0\n" for line in range(LINES)))
        script.write_text(json.dumps([call.request for call in calls]))
        with subprocess.Popen([*driver, str(workspace), str(script)], stdout=subprocess.PIPE, text=True) as process:
            last = time.perf_counter()
            for call, line in zip(calls, process.stdout or [], strict=True):
                now = time.perf_counter()
                if call.expected not in line:
                    raise SystemExit(f"{call.request} failed: {line}")
                timed.append((call, (now - last) * 1000))
                last = now
    return timed[WARM_UP_TURNS * len(turn(0)) :]


def bare(work: str) -> float:
    """The milliseconds that a command takes by itself."""
    if work not in SCRIPTS:
        return 0
    with scratch() as place:
        place.fill({"0.py": "value_0 = 0\n"})
        argv = ["bash", "-c", SCRIPTS[work].format(file="0.py", side="bare")]
        return statistics.median(place.time(*argv).ms for _ in range(50))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("bin", type=Path, help="the folder that holds handwright")
    parser.add_argument("codex", help="the Codex binary")
    parser.add_argument("drive_codex", type=Path, help="the script that plays Codex's model")
    parser.add_argument("--conversations", type=int, default=8, help="how many, of four timed turns each")
    args = parser.parse_args()
    server = shlex.join([str(args.bin.resolve() / "handwright"), "mcp"])
    driver = [str(args.drive_codex.resolve()), "--codex", args.codex, "--mcp", server]

    samples: defaultdict[tuple[str, str], list[float]] = defaultdict(list)
    for _ in range(args.conversations):
        for call, milliseconds in converse(driver, turns=4):
            samples[call.work, call.side].append(milliseconds)
    median = {key: statistics.median(times) for key, times in samples.items()}
    print("| median ms per call | Codex's own tool | handwright mcp | faster by | floor | faster by, at the floor |")
    print("| --- | --- | --- | --- | --- | --- |")
    for work, name in WORK.items():
        codex, ours = median[work, "codex"], median[work, "ours"]
        floor = median["nothing", "ours"] + bare(work)
        print(f"| {name} | {codex:.1f} | {ours:.1f} | {codex / ours:.1f}x | {floor:.1f} | {codex / floor:.1f}x |")


if __name__ == "__main__":
    main()
