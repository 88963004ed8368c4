// A program and its settings as the fragment of an address. Whatever is read from one is only data.
import { readView, viewParams } from "../../../src/render/report/page/address.js";
import { cargo, fromBase64 } from "./engine.js";

/** Longer addresses do not get through every chat, mail and course page. */
export const LINK_LETTERS = 64_000;
const TEXT_BYTES = 512_000;
const NAME_LETTERS = 80;
const SIDES = ["a.", "b."];
const SECOND = "-b";

/** @type {(text: string) => Promise<string>} */
async function pack(text) {
  const packed = await new Response(new Blob([text]).stream().pipeThrough(new CompressionStream("deflate"))).arrayBuffer();
  const letters = Array.from(new Uint8Array(packed), (byte) => String.fromCharCode(byte)).join("");
  return btoa(letters).replaceAll("+", "-").replaceAll("/", "_").replaceAll("=", "");
}

/** It stops at the limit, since a few letters can stand for gigabytes. @type {(code: string) => Promise<string>} */
async function unpack(code) {
  const tooLong = new Error(`its program is longer than a link's limit of ${TEXT_BYTES / 1000} kB`);
  const parts = [];
  try {
    const bytes = fromBase64(code.replaceAll("-", "+").replaceAll("_", "/"));
    const reader = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate")).getReader();
    for (let size = 0, part = await reader.read(); !part.done; part = await reader.read()) {
      if ((size += part.value.length) > TEXT_BYTES) throw tooLong;
      parts.push(part.value);
    }
  } catch (error) {
    throw error === tooLong ? error : new Error("it has been cut short or changed");
  }
  return new Blob(parts).text();
}

/** @type {(name: string) => Program} */
export function example(name) {
  const found = cargo.examples.find((it) => it.name === name);
  if (!found) throw new Error(`there is no example “${name.slice(0, NAME_LETTERS)}”`);
  return { name: name.replace(/.*\//, ""), text: found.text, example: name };
}

/** Null if it is too long for a link. @type {(program: Program) => Promise<string[][] | null>} */
export async function programParams({ example, name, text }) {
  if (example) return [["example", example]];
  const code = new Blob([text]).size > TEXT_BYTES ? null : await pack(text);
  return code !== null && code.length <= LINK_LETTERS ? [["name", name], ["code", code]] : null;
}

/** Null if the address names none. @type {(params: URLSearchParams) => Promise<Program | null>} */
export async function readProgram(params) {
  const [name, code] = [params.get("example"), params.get("code")];
  if (code === null) return name === null ? null : example(name);
  if (code.length > LINK_LETTERS) throw new Error(`it is longer than the limit of ${LINK_LETTERS.toLocaleString("en-US")} letters`);
  return { name: params.get("name")?.slice(0, NAME_LETTERS) || "shared", text: await unpack(code) };
}

/** @type {(setup: Setup) => string[][]} */
export const setupParams = ({ settings, views: [view, second], tab, breakpoints }) => [
  ...(settings.length > 1 ? [["compare", "1"]] : []),
  ...settings.flatMap((own, side) => Object.entries(own).map(([key, value]) => [SIDES[side] + key, value])),
  ...(tab ? [["tab", tab]] : []),
  ...(breakpoints.length ? [["break", breakpoints.join(" ")]] : []),
  ...viewParams(view),
  ...(second ? viewParams(second).flatMap(([key, value]) => (key === "launch" ? [] : [[key + SECOND, value]])) : []),
];

/** @type {(params: URLSearchParams) => Setup} */
export function readSetup(params) {
  const settingsOf = (/** @type {string} */ side) => {
    const own = [...params].filter(([key]) => key.startsWith(side)).slice(0, 100);
    return Object.fromEntries(own.map(([key, value]) => [key.slice(side.length), value.slice(0, NAME_LETTERS).toWellFormed()]));
  };
  // The engine counts launches in 32 bits.
  const launch = Math.min(readView(params).launch, 2 ** 31);
  return {
    settings: SIDES.slice(0, params.has("compare") ? 2 : 1).map(settingsOf),
    views: ["", SECOND].map((suffix) => ({ ...readView(params, suffix), launch })),
    tab: params.get("tab") ?? "",
    breakpoints: (params.get("break") ?? "").split(" ", 1000).map(Number).filter(Number.isInteger),
  };
}
