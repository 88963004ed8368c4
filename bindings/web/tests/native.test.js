// The browser's engine against the native one, on every example that the menu offers.
import assert from "node:assert/strict";
import { readdirSync, readFileSync } from "node:fs";
import { after, test } from "node:test";
import { figure, launchBrowser, newPage, PLAYGROUND, repository, settled, warpstep } from "./browser.js";

const browser = await launchBrowser();
after(() => browser.close());

async function saved(page, name) {
  await page.getByRole("button", { name: "File" }).click();
  const [download] = await Promise.all([page.waitForEvent("download"), page.getByRole("button", { name }).click()]);
  return readFileSync(await download.path(), "utf8");
}

/** Without what depends on the clock, and on the file's name. */
const comparable = (json) => JSON.parse(json, (key, value) => (["seconds", "file"].includes(key) ? undefined : value));

async function assertSame(page, file, flags = []) {
  await settled(page);
  const timed = comparable(warpstep("time", file, "--json", ...flags));
  const counters = comparable(await saved(page, "Save its counters"));
  assert.deepEqual([counters.launches, counters.output], [timed.launches, timed.output], file);
  assert.ok((await saved(page, "Save its trace")) === warpstep("trace", file, ...flags).split(/^\w+: \w+\[/m)[0], `${file}: the traces differ`);

  const checked = JSON.parse(warpstep("check", file, "--json", ...flags));
  const findings = [...checked.findings, ...checked.launches.flatMap((launch) => launch.expected_findings ?? [])].filter(({ kind }) => kind !== "expectation");
  const tags = await page.locator(".finding .tag").allTextContents();
  assert.deepEqual(tags.map((tag) => tag.split(",")[0]), findings.map(({ kind }) => kind), file);
  assert.deepEqual(await figure(page, "warp_instructions"), [checked.launches[0].counters.warp_instructions.toLocaleString("en-US")], file);
}

test("every example has the native counters, trace and findings", async (t) => {
  const page = await newPage(browser, t);
  await page.goto(PLAYGROUND);
  await settled(page);
  const offered = await page.locator(".programs option").evaluateAll((options) => options.map(({ value }) => `${value}.sasm`));
  const files = ["", "bugs/"].flatMap((folder) => readdirSync(repository(`programs/${folder}`)).map((name) => folder + name));
  assert.deepEqual(offered, files.filter((name) => name.endsWith(".sasm")));
  for (const name of offered) {
    await page.goto(`${PLAYGROUND}#example=${name.replace(".sasm", "")}`);
    await page.waitForFunction((title) => document.title.startsWith(title), name.replace(/.*\/|\.sasm/g, ""));
    await assertSame(page, repository(`programs/${name}`));
  }
});

for (const [name, knobs, flags] of [
  ["22-short-circuit", "a.reconvergence=none&a.first=taken&a.warp-size=8", "--reconvergence none --first taken --warp-size 8"],
  ["29-compaction", "a.shuffle=12345678901234&a.machine=hopper&a.latency.global_load=77", "--shuffle 12345678901234 --machine hopper --set latency.global_load=77"],
  ["27-path-costs", "a.const.LONG=7", "-D LONG=7"],
]) {
  test(`the knobs do what ${flags} does`, async (t) => {
    const page = await newPage(browser, t);
    await page.goto(`${PLAYGROUND}#example=${name}&${knobs}`);
    await assertSame(page, repository(`programs/${name}.sasm`), flags.split(" "));
  });
}
