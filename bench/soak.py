"""64 agents make mixed calls through `handwright mcp` while their servers are killed at random. Nothing may be lost.

Each agent keeps one count in three places: a file of its own and its line of a common file, which one patch moves
together, and a second file that commands append to. It runs in one workspace, and then in one for each agent.

Usage: soak.py BIN [CALLS]
"""

import json
import random
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor, wait
from pathlib import Path
from statistics import mean
from typing import Any

from common import Scratch, heading, row, scratch

AGENTS = 64
JOURNAL_MB = 20
KILL_CHANCE = 0.003
# A call that takes this long counts as a deadlock.
PATIENCE_SECONDS = 120


class Agent:
    def __init__(self, number: int, program: Path, place: Scratch, root: Path) -> None:
        self.number, self.program, self.place, self.root = number, program, place, root
        self.rng = random.Random(number)
        self.count = self.appended = self.kills = self.age = 0
        # The server's memory in MB and its descriptors, by how many calls it had served.
        self.samples: list[tuple[int, float, int]] = []
        (root / f"own{number}").write_text("0\n")
        (root / f"appended{number}").write_text("")
        self.start()

    def start(self) -> None:
        self.server = subprocess.Popen(
            [self.program, "mcp"], cwd=self.root, env=self.place.env, stdin=subprocess.PIPE, stdout=subprocess.PIPE
        )
        assert self.server.stdout
        self.replies, self.age = self.server.stdout, 0
        self.request(
            "initialize",
            {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "soak", "version": "0"}},
        )
        self.send({"method": "notifications/initialized"})

    def stop(self) -> None:
        self.server.communicate(timeout=PATIENCE_SECONDS)

    def send(self, message: dict[str, Any]) -> None:
        assert self.server.stdin
        self.server.stdin.write(json.dumps({"jsonrpc": "2.0", **message}).encode() + b"\n")
        self.server.stdin.flush()

    def request(self, method: str, params: dict[str, Any], kill: bool = False) -> str | None:
        """The result as text, or none if the server was killed."""
        self.age += 1
        self.send({"id": self.age, "method": method, "params": params})
        if kill:
            time.sleep(self.rng.expovariate(1 / 0.05))
            self.server.kill()
            return None
        watchdog = threading.Timer(PATIENCE_SECONDS, self.server.kill)
        watchdog.start()
        line = self.replies.readline()
        watchdog.cancel()
        assert line, f"agent {self.number} got no answer to {params}"
        return "".join(part["text"] for part in json.loads(line)["result"].get("content", []))

    def call(self, tool: str, opening: str | tuple[str, ...], **arguments: object) -> str | None:
        text = self.request("tools/call", {"name": tool, "arguments": arguments}, self.rng.random() < KILL_CHANCE)
        if text is None:
            self.kills += 1
            self.stop()
            self.start()
            # The next call rolls back whatever was cut off.
            self.request("tools/call", {"name": "diff", "arguments": {}})
        assert text is None or text.startswith(opening), f"agent {self.number}, {tool} {arguments}: {text}"
        return text

    def patch(self, old: int, opening: str) -> str | None:
        own = f"*** Update File: own{self.number}\n-{old}\n+{old + 1}"
        common = f"*** Update File: common\n-agent {self.number} = {old}\n+agent {self.number} = {old + 1}"
        return self.call("apply_patch", opening, patch=f"*** Begin Patch\n{common}\n{own}\n*** End Patch")

    def step(self) -> None:
        counts, appended, chance = {self.count}, {self.appended}, self.rng.random()
        if chance < 0.6:
            counts = {self.count + 1} | (set() if self.patch(self.count, "Success") else counts)
        elif chance < 0.7:
            self.patch(self.count + 5, "Failed to find")
        elif chance < 0.85:
            self.call("diff", ("diff", "No changes"))
        elif chance < 0.9 and self.root != self.place.root and self.patch(self.count, "Success"):
            counts |= set() if self.call("undo", "Undone") else {self.count + 1}
        elif chance < 0.9 and self.root != self.place.root:
            counts.add(self.count + 1)
        else:
            ran = self.call(
                "shell_command", "Exit code: 0", command=f"printf x >> appended{self.number}", timeout_ms=100_000
            )
            appended = {self.appended + 1} | (set() if ran else appended)

        self.count, self.appended = (
            int((self.root / f"own{self.number}").read_text()),
            (self.root / f"appended{self.number}").stat().st_size,
        )
        assert self.count in counts and self.appended in appended, f"agent {self.number} lost a change"
        assert f"agent {self.number} = {self.count}\n" in (self.root / "common").read_text(), (
            f"agent {self.number}: half a patch"
        )
        if self.age % 25 == 0:
            process = Path(f"/proc/{self.server.pid}")
            self.samples.append(
                (self.age, int((process / "statm").read_text().split()[1]) / 256, len(list((process / "fd").iterdir())))
            )

    def run(self, calls: int) -> None:
        try:
            for _ in range(calls):
                self.step()
        finally:
            self.stop()


def processes_in(place: Scratch) -> int:
    def is_there(process: Path) -> bool:
        try:
            return f"HOME={place.env['HOME']}\0".encode() in (process / "environ").read_bytes()
        except OSError:
            return False

    return sum(map(is_there, Path("/proc").glob("[0-9]*")))


def soak(program: Path, workspaces: int, calls: int) -> None:
    with scratch() as place:
        config = place.top / "home/.config/handwright/config.toml"
        config.parent.mkdir(parents=True)
        bound = max(1, JOURNAL_MB // workspaces)
        config.write_text(f"[journal]\nmax_size_mb = {bound}\n")
        roots = [place.root] if workspaces == 1 else [place.root / str(number) for number in range(workspaces)]
        for root in roots:
            root.mkdir(exist_ok=True)
            (root / "common").write_text("".join(f"agent {number} = 0\n" for number in range(AGENTS)))
        agents = [Agent(number, program, place, roots[number % workspaces]) for number in range(AGENTS)]
        started = time.monotonic()

        def journal_mb(root: Path) -> float:
            said = subprocess.check_output([program, "journal", "--json"], cwd=root, env=place.env)
            return float(json.loads(said)["bytes"] / 2**20)

        sizes = []
        with ThreadPoolExecutor(AGENTS) as pool:
            runs = [pool.submit(agent.run, -(-calls // AGENTS)) for agent in agents]
            while wait(runs, timeout=1).not_done:
                sizes.append(journal_mb(random.choice(roots)))
        for run in runs:
            run.result()
        seconds = time.monotonic() - started

        largest = max([*sizes, *map(journal_mb, roots)])
        litter = len(list(place.root.rglob(".handwright*")))
        samples = [sample for agent in agents for sample in agent.samples]
        young, old = [s for s in samples if 50 <= s[0] <= 150], [s for s in samples if s[0] >= 500] or samples
        memory, descriptors = (f"{mean(s[n] for s in young):.1f}, {mean(s[n] for s in old):.1f}" for n in (1, 2))
        kills = sum(agent.kills for agent in agents)
        row(
            [
                workspaces,
                f"{calls:,}",
                kills,
                seconds,
                memory,
                descriptors,
                processes_in(place),
                litter,
                f"{largest:.2f} of {bound}",
            ]
        )


def main() -> None:
    program, calls = Path(sys.argv[1], "handwright").resolve(), int(sys.argv[2]) if len(sys.argv) > 2 else 100_000
    early_and_late = "after 100 calls, after 500 or more"
    heading(
        "Workspaces",
        "Calls",
        "Kills",
        "Seconds",
        f"MB {early_and_late}",
        "Descriptors, likewise",
        "Processes left",
        "Spare files left",
        "Largest journal seen, MB",
    )
    for workspaces in (1, AGENTS):
        soak(program, workspaces, calls)


if __name__ == "__main__":
    main()
