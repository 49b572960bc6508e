// The addon, and the JSON that it speaks.
import { existsSync } from "node:fs";
import { createRequire } from "node:module";
import { fileURLToPath } from "node:url";

export interface Call {
  push(piece: string): string | null;
  start(request: string, wake: () => void): void;
  next(): string | null;
  answer(answer: string): void;
  cancel(): void;
}

export interface Bridge {
  root(): string;
  tools(): string;
  call(wiring: string): Call;
  close(): Promise<void>;
}

interface Addon {
  Bridge: new (setup: string) => Bridge;
  writeUtf8(text: string, buffer: Uint8Array, offset: number): number;
  placeDiff(text: Uint8Array, isAscii: boolean, diff: string): [start: number, end: number, added: string][];
  createText(diff: string): string;
}

const packaged = (name: string) => fileURLToPath(new URL(`../native/${name}`, import.meta.url));
const platform = `${process.platform}-${process.arch}`;
if (!existsSync(packaged(`${platform}.node`))) throw new Error(`this handwright package was not built for ${platform}`);

export const addon: Addon = createRequire(import.meta.url)(packaged(`${platform}.node`));
export const applyPatchProgram = packaged(process.platform === "win32" ? "apply_patch.exe" : "apply_patch");

/** Parses the addon's JSON, with its keys in camel case. */
export function decode<T>(json: string): T {
  return camelCased(JSON.parse(json)) as T;
}

function camelCased(value: unknown): unknown {
  if (Array.isArray(value)) return value.map(camelCased);
  if (typeof value !== "object" || value === null) return value;
  const camel = (key: string) => key.replace(/_(.)/g, (_, letter) => letter.toUpperCase());
  return Object.fromEntries(Object.entries(value).map(([key, item]) => [camel(key), camelCased(item)]));
}

/** The same fields, with the top level's keys in snake case. */
export function snakeCased(fields: object): Record<string, unknown> {
  const snake = (key: string) => key.replace(/[A-Z]/g, (letter) => `_${letter.toLowerCase()}`);
  return Object.fromEntries(Object.entries(fields).map(([key, item]) => [snake(key), item]));
}

/** Node would pass a lone surrogate on as U+FFFD, and so change the text. */
export function checkText(name: string, text: string): void {
  if (typeof text !== "string") throw new TypeError(`${name} must be a string`);
  if (!text.isWellFormed()) throw new TypeError(`${name} holds a lone surrogate, which is not text`);
}
