// Opens the built playground in Chromium, for the tests, the benchmark and the README's pictures.
import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";
import { fileURLToPath, pathToFileURL } from "node:url";
import { chromium } from "playwright-core";

/** @type {(path: string) => string} */
export const repository = (path) => fileURLToPath(new URL(`../../${path}`, import.meta.url));
export const PLAYGROUND = pathToFileURL(repository("target/playground.html")).href;

export function launchBrowser() {
  const places = (process.env.PATH ?? "").split(delimiter).map((folder) => join(folder, "chromium"));
  const executablePath = process.env.CHROMIUM ?? places.find((place) => existsSync(place));
  if (!executablePath) throw new Error("there is no chromium on the PATH; CHROMIUM can name one");
  return chromium.launch({ executablePath, args: ["--disable-quic"] });
}

/**
 * Waits until the playground shows the results of its text and knobs, and the registers of its step.
 * @param {import("playwright-core").Page} page
 */
export const settled = (page) => page.waitForFunction(() => document.querySelector(".figures") && !document.querySelector(".stale, [aria-busy]"));
