// Times `applyDiff` beside the OpenAI Agents SDK's, then a patch and a command through a session.
//
// It uses the package in bindings/node, so run `npm install && npm run build` there first. The two sides take turns,
// and each figure is a median.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";

const require = createRequire(new URL("../bindings/node/", import.meta.url));
const [handwright, agents] = [require("handwright"), require("@openai/agents")];

const median = (values) => values.sort((a, b) => a - b)[values.length >> 1];
const source = (count, word) =>
  Array.from({ length: count }, (_, n) => `    total_${n % 97} = compute(items[${n}], '${n % 50 ? "plain" : word}')`);

/** The sources of the installed packages, file after file. */
function real(count) {
  const top = fileURLToPath(new URL("../bindings/node/node_modules", import.meta.url));
  let lines = [];
  for (const name of readdirSync(top, { recursive: true }).sort()) {
    if (lines.length >= count) break;
    if (name.endsWith(".ts")) lines = lines.concat(readFileSync(join(top, name), "utf8").split(/\r?\n/));
  }
  return lines.slice(0, count);
}

const texts = {
  real,
  ...Object.fromEntries(["ascii", "é", "語", "🌍"].map((word) => [word, (count) => source(count, word)])),
  dense: (count) => source(count, "plain").map((line, n) => (n % 3 ? line : `${line}  # 这是一个中文的注释说明`)),
};

function threeChunks(lines) {
  const isUnique = (line) => lines.indexOf(line) === lines.lastIndexOf(line);
  const from = (start) => lines.findIndex((line, at) => at >= start && isUnique(line));
  const context = (from, to) => lines.slice(from, to).map((line) => ` ${line}`);
  const chunk = (at) => ["@@", ...context(at - 3, at), `-${lines[at]}`, "+    changed()", ...context(at + 1, at + 4)];
  return `${[2, 5, 9].flatMap((part) => chunk(from((lines.length * part) / 10))).join("\n")}\n`;
}

function race(count, kind) {
  const lines = texts[kind](count);
  const [text, diff] = [Buffer.from(`${lines.join("\n")}\n`).toString(), threeChunks(lines)];
  assert.ok(handwright.applyDiff(text, diff) === agents.applyDiff(text, diff));
  const times = [[], []];
  for (let round = 0; round < Math.max(21, 1_000_000 / count); round++) {
    [handwright, agents].forEach(({ applyDiff }, side) => {
      const started = performance.now();
      // Searching makes V8 join a string's pieces, so that no work is left for later.
      applyDiff(text, diff).indexOf("t");
      times[side].push((performance.now() - started) * 1000);
    });
  }
  const [ours, theirs] = times.map(median);
  const [a, b, ratio] = [ours, theirs, theirs / ours].map((figure) => figure.toFixed(1).padStart(8));
  console.log(`${String(count).padStart(7)} lines, ${kind.padEnd(6)} handwright ${a} µs   SDK ${b} µs ${ratio}x`);
}

async function perCall() {
  const [root, stateDir] = [0, 1].map(() => mkdtempSync(join(tmpdir(), "handwright-bench-")));
  writeFileSync(join(root, "a.py"), [...source(300, "plain"), "step 0\n"].join("\n"));
  const session = new handwright.Session(root, { stateDir, userConfig: false });
  const patch = (n) =>
    session.applyPatch(`*** Begin Patch\n*** Update File: a.py\n@@\n-step ${n}\n+step ${n + 1}\n*** End Patch`);
  const command = () => session.shell("true");
  for (const work of [patch, command]) {
    const times = [];
    for (let n = 0; n < 300; n++) {
      const started = performance.now();
      assert.ok((await work(n)).ok);
      times.push((performance.now() - started) * 1000);
    }
    times.sort((a, b) => a - b);
    console.log(`one ${work.name}: ${times[150].toFixed(0)} µs, and a tenth are within ${times[30].toFixed(0)} µs`);
  }
  await session.close();
  for (const folder of [root, stateDir]) rmSync(folder, { recursive: true });
}

const [, script, count, kind] = process.argv;
if (kind) {
  race(Number(count), kind);
} else {
  for (const kind of Object.keys(texts)) {
    for (const count of ["300", "5000", "200000"]) {
      execFileSync(process.execPath, [script, count, kind], { stdio: "inherit" });
    }
  }
  await perCall();
}
