// The page of `warpstep report`. `tests/report.rs` checks the data in it.
import assert from "node:assert/strict";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { after, test } from "node:test";
import { pathToFileURL } from "node:url";
import { barriers, figure, launchBrowser, newPage, overflows, repository, scratchFolder, warpstep } from "./browser.js";

const browser = await launchBrowser();
after(() => browser.close());

const HOSTILE = String.raw`.kernel k(.ptr out) { // </script><img src=x onerror="console.error(1)"><!-- {{}}
    and.b32     %bit, %tid.x, 1;
    setp.eq.u32 %odd, %bit, 1;
    @%odd bra   odd;
    mov.u32     %n, 1;
    bra         join;
odd:
    mov.u32     %n, 2;
join:
    st.global.u32 [out + %tid.x*128], %n;
    setp.eq.u32 %first, %tid.x, 0;
    @%first printf "</script><img src=x>&amp;\n";
}
.buffer out = u32[2048];
.launch k<<<40, 64>>>(out);
`;

async function open(t, file, options) {
  const report = join(scratchFolder(t), "run.html");
  warpstep("report", file, "-o", report);
  const page = await newPage(browser, t, options);
  await page.goto(pathToFileURL(report).href);
  return page;
}

const text = (page, selector) => page.locator(selector).first().textContent();
const chosen = (page, menu) => page.getByLabel(menu, { exact: true }).evaluate((select) => select.selectedOptions[0].textContent);
const moment = async (page) => [await text(page, ".step span"), await page.locator("[aria-current]").getAttribute("data-line"), await text(page, ".node.current text")];

test("its views move together, agree with the JSON, and show the source as text", async (t) => {
  const file = join(scratchFolder(t), "k.sasm");
  writeFileSync(file, HOSTILE);
  const page = await open(t, file);
  const { launches, output } = JSON.parse(warpstep("time", file, "--json"));
  const [{ counters, timing, lines }] = launches;
  const counts = { ...counters, transactions: counters.global_store.transactions, cycles: timing.cycles };
  for (const name of ["warp_instructions", "divergent_branches", "transactions", "cycles"]) {
    assert.deepEqual(await figure(page, name), [counts[name].toLocaleString("en-US")]);
  }
  for (const { line, warp_instructions } of lines) assert.equal(await text(page, `[data-line="${line}"] .heat`), String(warp_instructions));

  assert.deepEqual(await moment(page), ["Step 1 of 9: line 2, 32 lanes", "2", "2–4"]);
  await page.getByLabel("Position").fill("3");
  assert.deepEqual(await moment(page), ["Step 4 of 9: line 5, 16 lanes", "5", "5–6"]);
  assert.deepEqual(await page.locator(".stack span").allTextContents(), ["▶ runs at 5", "▷ waits at 8", "◆ joins at 10"]);
  await page.keyboard.press("ArrowRight");
  assert.equal((await moment(page))[1], "6");
  await page.locator(".waste a").first().click();
  assert.deepEqual(await moment(page), ["Step 7 of 9: line 10, 32 lanes", "10", "◆ 10–12 join"]);
  assert.match(await text(page, ".waste"), /^Line 10 This global store takes 32 transactions/);
  assert.match(await text(page, ".access"), /32 transactions of 128 bytes, 32 sectors/);

  const background = () => page.evaluate(() => getComputedStyle(document.body).backgroundColor);
  const light = await background();
  await page.getByRole("button", { name: "Light / dark" }).click();
  assert.notEqual(await background(), light);
  assert.equal(await page.locator("img, parsererror").count(), 0);
  assert.equal(await text(page, ".output"), output);
  assert.equal(await text(page, "td.code"), HOSTILE.split("\n")[0]);
});

test("a finding opens its launch, warp and step, and Back and a reload keep the view", async (t) => {
  const page = await open(t, repository("tests/report/two.sasm"));
  const view = async () => [await chosen(page, "Launch"), await chosen(page, "Warp"), await text(page, ".step span")];
  await page.getByLabel("Launch").selectOption("1");
  await page.getByRole("button", { name: "Step", exact: true }).click();
  const healthy = await view();
  assert.deepEqual(healthy, ["2 of 3: shift<<<1, 64>>>(a, b, 0)", "Block 0, warp 0 (the first)", "Step 2 of 3: line 6, 32 lanes"]);

  await page.getByRole("link", { name: "Launch 3, line 6" }).click();
  const guilty = ["3 of 3: shift<<<1, 64>>>(a, b, 1) – has a finding", "Block 0, warp 1 (out-of-bounds at line 6)", "Step 2 of 3: line 6, 32 lanes"];
  assert.deepEqual(await view(), guilty);
  assert.match(await text(page, ".access"), /Lane 31 has a bad address.*a\[64\]/);
  assert.deepEqual([await page.locator(".wire").count(), await page.locator(".cross").count()], [31, 1]);
  assert.match(await text(page, "main"), /has no cycle count, because an ordinary run stops early/);

  await page.reload();
  assert.deepEqual(await view(), guilty);
  await page.goBack();
  await page.getByText("Cycles on teaching").waitFor();
  assert.deepEqual(await view(), healthy);

  await page.getByLabel("Launch").selectOption("2");
  await page.goto("about:blank");
  await page.goBack();
  assert.equal(await chosen(page, "Launch"), guilty[0]);
  assert.deepEqual(await figure(page, "cycles"), ["–"]);
});

test("every finding is a link, in sentences", async (t) => {
  const page = await open(t, repository("tests/report/four.sasm"));
  const lines = [];
  for (const link of await page.locator(".finding a").all()) {
    await link.click();
    assert.equal(await page.locator(".wire.culprit").count(), 1);
    lines.push((await moment(page))[1]);
  }
  assert.deepEqual(lines, ["2", "3", "4", "5", "6"]);
  assert.doesNotMatch(await text(page, "main"), /`|To fix it/);
});

test("the picture has a row for each wavefront that is counted", async (t) => {
  for (const [name, instruction, rows, conflicts] of [["bcast", "atom.shared", 32, 31], ["wide", "ld.shared", 2, 0]]) {
    const page = await open(t, repository(`tests/report/${name}.sasm`));
    await page.locator("td.code", { hasText: instruction }).click();
    assert.deepEqual([await page.locator(".wavefront").count(), await page.locator(".wavefront:has(.guarded)").count()], [rows, conflicts]);
    assert.match(await text(page, ".access"), new RegExp(`${rows} wavefronts, ${conflicts} bank conflicts`));
    assert.deepEqual(await figure(page, "bank_conflicts"), [String(conflicts)]);
  }
});

test("the timeline answers the keyboard, and keeps its axis and its names", async (t) => {
  const page = await open(t, repository("programs/19-matmul.sasm"), { viewport: { width: 800, height: 600 } });
  const timeline = page.locator(".timeline");
  for (const key of ["End", "Shift+ArrowDown", "Shift+ArrowDown", "Shift+ArrowDown", "Shift+ArrowDown"]) await timeline.press(key);
  assert.match(await text(page, ".pointed"), /^Cycle [\d,]{3,}: block 3, warp 7 /);
  assert.ok(await timeline.evaluate(({ scrollLeft, scrollTop }) => scrollLeft > 0 && scrollTop > 0));
  const [box, names, ticks] = await Promise.all([timeline, page.locator(".names"), page.locator(".ticks")].map((it) => it.boundingBox()));
  assert.deepEqual([names.x, ticks.y], [box.x, box.y]);
});

for (const [colorScheme, width] of [["dark", 1280], ["light", 390]]) {
  test(`no operand is cut off, and all is accessible in ${colorScheme}, at ${width} pixels`, async (t) => {
    const page = await open(t, repository("programs/13-transpose.sasm"), { colorScheme, viewport: { width, height: 800 } });
    assert.equal(await overflows(page), false);
    assert.deepEqual(await page.locator(".source, .code").evaluateAll((all) => all.filter((it) => it.scrollWidth > it.clientWidth).map((it) => it.textContent)), []);
    assert.deepEqual(await barriers(page), []);
  });
}

test("in a notebook's frame its links work, and the source is beside the lanes", async (t) => {
  const folder = scratchFolder(t);
  const [report, notebook] = [join(folder, "run.html"), join(folder, "notebook.html")];
  warpstep("report", repository("programs/05-if-else.sasm"), "-o", report);
  const escaped = readFileSync(report, "utf8").replaceAll("&", "&amp;").replaceAll('"', "&quot;");
  writeFileSync(notebook, `<meta charset="utf-8"><iframe sandbox="allow-scripts" width="1000" height="780" srcdoc="${escaped}"></iframe>`);
  const page = await newPage(browser, t);
  await page.goto(pathToFileURL(notebook).href);
  const frame = page.frameLocator("iframe");
  await frame.locator(".advice a").first().click();
  assert.match(await text(frame, ".step span"), /^Step 3 of 8/);
  const [lanes, source] = await Promise.all([".lanes-panel", ".source-panel"].map((panel) => frame.locator(panel).boundingBox()));
  assert.equal(lanes.y, source.y);
});
