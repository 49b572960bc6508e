import assert from "node:assert/strict";
import { test } from "node:test";
import { applyDiff as theirs } from "@openai/agents";
import { applyDiff } from "handwright";

test("agrees with the SDK on sound diffs, in any script and at any size", () => {
  for (const word of ["a", "é", "語", "🌍", "\ufffd"]) {
    for (const count of [20, 70_000]) {
      for (const ending of ["\n", "\r\n"]) {
        const lines = Array.from({ length: count }, (_, n) => `${word} ${n}`);
        const diff = [1, 9, count - 3].map((at) => `@@\n ${lines[at - 1]}\n-${lines[at]}\n+new ü🌍\n`).join("");
        assert.ok(applyDiff(lines.join(ending), diff) === theirs(lines.join(ending), diff), `${word} ${count}`);
      }
    }
  }
  assert.equal(applyDiff("", "+a\n+b\n", "create"), theirs("", "+a\n+b\n", "create"));
});

test("a pair of surrogates is read whole wherever it lies, and a lone one is found", () => {
  for (const start of ["", "a"]) {
    const long = `${start}${"🌍".repeat(40_000)}`;
    assert.ok(applyDiff(`${long}\nold\n`, `@@\n ${long}\n-old\n+new`) === `${long}\nnew\n`);
    for (const lone of ["\ud800", "\udc00"]) {
      assert.throws(() => applyDiff(`${long}${lone}${long}\nold\n`, "@@\n-old\n+new"), /lone surrogate/);
    }
  }
});

test("keeps a byte-order mark, which the SDK drops", () => {
  assert.deepEqual([applyDiff("\ufeffa\n", "@@\n-a\n+b"), theirs("\ufeffa\n", "@@\n-a\n+b")], ["\ufeffb\n", "b\n"]);
});

test("bad input", () => {
  assert.throws(() => applyDiff("a\n", "@@\n-absent\n+b"), /absent/);
  assert.throws(() => applyDiff("a\n\ud800", "-a\n+b"), /lone surrogate/);
  assert.throws(() => applyDiff(null, ""), /must be a string/);
  assert.throws(() => applyDiff("a", "", "update"), /mode must be/);
});
