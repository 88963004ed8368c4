// Opening and saving files.
import { html } from "../../../src/render/report/page/dom.js";
import { TEXT_LETTERS } from "./editor.js";
import { language } from "./language.js";

/** It fails with the reason. @type {(file: File) => Promise<Program>} */
export async function readFile(file) {
  if (file.size > TEXT_LETTERS) throw new Error(`it is longer than the playground's limit of ${TEXT_LETTERS / 1e6} MB`);
  const text = await language.ask("decode", { bytes: new Uint8Array(await file.arrayBuffer()) });
  return { name: file.name.replace(/\.(sasm|ptx|txt)$/i, ""), text };
}

/** @type {(name: string, text: string) => void} */
export function saveFile(name, text) {
  const href = URL.createObjectURL(new Blob([text], { type: "application/octet-stream" }));
  html("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}
