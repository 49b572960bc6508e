import { addon, checkText } from "./native.js";

const MOST_BYTES_PER_UNIT = 3;
// The addon is handed a copy of a string, and one of this length stays in the processor's cache.
const SLICE = 1 << 14;
// Fresh memory costs more than finding the edits does, so buffers are reused. A large one can still be collected.
const small = Buffer.allocUnsafeSlow(1 << 20);
let large: WeakRef<Buffer> | undefined;

function scratch(room: number): Buffer {
  if (room <= small.length) return small;
  const kept = large?.deref();
  if (kept && room <= kept.length) return kept;
  // Twice the need, since a weak reference holds on until the event loop turns and a text may keep growing.
  const fresh = Buffer.allocUnsafeSlow(Math.min(2 * room, 2 ** 31 - 1));
  large = new WeakRef(fresh);
  return fresh;
}

function encode(input: string): Buffer {
  // Room for the worst case saves a pass to measure the text, and pages that are not written cost nothing.
  const buffer = scratch(input.length * MOST_BYTES_PER_UNIT);
  let length = 0;
  for (let from = 0, to = 0; from < input.length; from = to) {
    const splitsPair = (input.codePointAt(from + SLICE - 1) ?? 0) > 0xffff;
    to = from + SLICE + Number(splitsPair);
    const written = addon.writeUtf8(input.slice(from, to), buffer, length);
    // Nothing is written only for a lone surrogate, and then this throws.
    if (written === 0) checkText("input", input);
    length += written;
  }
  return buffer.subarray(0, length);
}

/** Applies a diff with no envelope to a text, as `applyDiff` of `@openai/agents` does. Throws if it does not fit. */
export function applyDiff(input: string, diff: string, mode: "default" | "create" = "default"): string {
  checkText("diff", diff);
  if (mode === "create") return addon.createText(diff);
  if (mode !== "default") throw new TypeError(`mode must be "default" or "create", not ${JSON.stringify(mode)}`);
  if (typeof input !== "string") throw new TypeError("input must be a string");

  const bytes = encode(input);
  let [output, done] = ["", 0];
  for (const [start, end, added] of addon.placeDiff(bytes, bytes.length === input.length, diff)) {
    output += input.slice(done, start) + added;
    done = end;
  }
  return output + input.slice(done);
}
