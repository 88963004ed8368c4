// Puts the page, its styles, the worker, the engine and the examples into one file. `./build` runs it.
import { createHash } from "node:crypto";
import { mkdirSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { fileURLToPath } from "node:url";
import { gzipSync } from "node:zlib";
import { buildSync } from "esbuild";

const MOST_BYTES = 5_000_000;

const here = (/** @type {string} */ path) => fileURLToPath(new URL(path, import.meta.url));
const read = (/** @type {string} */ path) => readFileSync(here(path), "utf8").replaceAll("\r\n", "\n");

/** @type {(entry: string) => string} */
const bundled = (entry) => buildSync({ entryPoints: [here(entry)], bundle: true, minify: true, write: false }).outputFiles[0].text;

/** @type {(folder: string, group: string) => Example[]} */
const examples = (folder, group) =>
  readdirSync(here(`../../programs/${folder}`))
    .filter((file) => file.endsWith(".sasm"))
    .sort()
    .map((file) => ({ name: folder + file.replace(/\.sasm$/, ""), group, text: read(`../../programs/${folder}${file}`) }));

const script = bundled("page/main.js");
/** @type {Cargo} */
const cargo = {
  examples: [...examples("", "The course"), ...examples("bugs/", "Bugs to find")],
  worker: bundled("page/worker.js"),
  engine: gzipSync(readFileSync(here("generated/engine_bg.wasm")), { level: 9 }).toString("base64"),
};
/** @type {Record<string, string>} */
const parts = {
  hash: createHash("sha256").update(script).digest("base64"),
  styles: bundled("page/playground.css"),
  // With no `<` in it, no text in an example can end its element.
  cargo: JSON.stringify(cargo).replaceAll("<", "\\u003c"),
  script,
  licence: read("node_modules/@codemirror/view/LICENSE"),
};
const page = read("page/page.html").replace(/\{\{(\w+)\}\}/g, (_, name) => parts[name]);
const bytes = Buffer.byteLength(page);
if (bytes > MOST_BYTES) throw new Error(`the playground has ${bytes} bytes, and may have ${MOST_BYTES}`);
mkdirSync(here("../../target"), { recursive: true });
writeFileSync(here("../../target/playground.html"), page);
console.log(`wrote target/playground.html, ${(bytes / 1e6).toFixed(2)} MB`);
