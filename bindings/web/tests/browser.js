// What the tests share: pages that must keep their console clean, and the native warpstep.
import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { mkdtempSync, readFileSync, rmSync } from "node:fs";
import { createRequire } from "node:module";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { repository } from "../chromium.js";

export * from "../chromium.js";

const binary = process.env.WARPSTEP ?? resolve(repository(""), process.env.CARGO_TARGET_DIR ?? "target", "debug/warpstep");

/** Gives its standard output. A kernel that is at fault is no failure. */
export function warpstep(...words) {
  const { status, stdout, stderr, error } = spawnSync(binary, words, { encoding: "utf8", maxBuffer: 1 << 28 });
  assert.ok(status === 0 || status === 1, `${binary} ${words.join(" ")}: ${error ?? stderr}`);
  return stdout;
}

export function scratchFolder(test) {
  const folder = mkdtempSync(join(tmpdir(), "warpstep-"));
  test.after(() => rmSync(folder, { recursive: true }));
  return folder;
}

/** A page with nothing stored. Any error on its console, and any use of a network, fails the test. */
export async function newPage(browser, test, options = {}) {
  const context = await browser.newContext({ viewport: { width: 1280, height: 800 }, ...options });
  context.setDefaultTimeout(60_000);
  const errors = [];
  context.on("console", (message) => ["error", "warning"].includes(message.type()) && errors.push(message.text()));
  context.on("weberror", (error) => errors.push(error.error().stack));
  context.on("request", (request) => /^(file|blob|data|http:\/\/127\.0\.0\.1):/.test(request.url()) || errors.push(request.url()));
  test.after(async () => {
    await context.close();
    assert.deepEqual(errors, []);
  });
  return context.newPage();
}

export const figure = (page, name) => page.locator(`[data-figure=${name}]`).allTextContents();

export const overflows = (page) => page.evaluate(() => document.documentElement.scrollWidth > innerWidth);

/** What axe finds that would keep someone from using the page, contrast included. */
export async function barriers(page) {
  await page.evaluate(readFileSync(createRequire(import.meta.url).resolve("axe-core"), "utf8"));
  const { violations } = await page.evaluate(() => globalThis.axe.run({ runOnly: ["wcag2a", "wcag2aa", "wcag21aa"], preload: false }));
  return violations.flatMap(({ id, nodes }) => nodes.map(({ html }) => `${id}: ${html.slice(0, 150)}`));
}
