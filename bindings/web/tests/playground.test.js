// The playground, as a student uses it.
import assert from "node:assert/strict";
import { once } from "node:events";
import { readFileSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { after, test } from "node:test";
import { deflateSync } from "node:zlib";
import { barriers, figure, launchBrowser, newPage, overflows, PLAYGROUND, repository, scratchFolder, settled } from "./browser.js";

const browser = await launchBrowser();
after(() => browser.close());

const ENDLESS = ".kernel k(.ptr x) {\nagain:\n    add.u32 %n, %n, 1;\n    st.global.u32 [x], %n;\n    bra again;\n}\n.buffer x = u32[1];\n.launch k<<<1, 1>>>(x);\n";

const linkTo = (text) => `code=${deflateSync(text).toString("base64url")}`;
const button = (page, name) => page.getByRole("button", { name, exact: true });
const shows = (page, text) => page.getByText(text).first().waitFor();
const stepOf = (page) => page.locator(".step > span").first().textContent();
const editorText = async (page) => (await page.locator(".cm-line").allTextContents()).join("\n");
const values = (page, name) => page.getByRole("row", { name }).locator("td").allTextContents();

async function open(t, fragment, options) {
  const page = await newPage(browser, t, options);
  await page.goto(`${PLAYGROUND}#${fragment}`);
  await settled(page);
  return page;
}

async function replaceText(page, text) {
  await page.locator(".cm-content").click();
  await page.keyboard.press("Control+a");
  await page.keyboard.insertText(text);
}

async function turn(page, knob, value, side = 0) {
  const control = page.locator(".knobs").nth(side).locator("label", { has: page.getByText(knob, { exact: true }) }).locator("select, input");
  if (await control.evaluate((it) => it instanceof HTMLSelectElement)) await control.selectOption(value);
  else await control.fill(value).then(() => control.press("Enter"));
}

async function press(page, name) {
  await button(page, name).click();
  await settled(page);
  return stepOf(page);
}

test("it opens inside a divergent branch, and steps both ways", async (t) => {
  const page = await open(t, "");
  assert.equal(await stepOf(page), "Step 4 of 8: line 10, 16 lanes");
  assert.deepEqual(await page.locator(".stack span").allTextContents(), ["▶ runs at 10", "▷ waits at 13", "◆ joins at 16"]);
  assert.match(await page.locator(".line-runs").textContent(), /shr\.u32/);
  assert.deepEqual((await values(page, "%n")).slice(0, 4), ["0", "·", "1", "·"]);

  assert.equal(await press(page, "To the join"), "Step 8 of 8: line 16, 32 lanes");
  assert.deepEqual((await values(page, "value")).slice(0, 4), ["0", "4", "1", "10"]);
  assert.equal(await page.locator(".wire").count(), 32);
  assert.equal(await page.locator(".node.current text").textContent(), "◆ 16 join");

  assert.equal(await press(page, "Step back"), "Step 7 of 8: line 14, 16 lanes");
  assert.deepEqual((await values(page, "value")).slice(0, 4), ["0", "0", "0", "0"]);
  assert.equal(await press(page, "Back to the last divergence"), "Step 3 of 8: line 9, 32 lanes, which diverge");
  assert.equal(await press(page, "Step"), "Step 4 of 8: line 10, 16 lanes");

  await page.locator(".cm-lineNumbers").getByText("14", { exact: true }).click();
  assert.equal(await press(page, "To the next breakpoint"), "Step 7 of 8: line 14, 16 lanes");
  await page.getByLabel("Speed").selectOption("20/s");
  await button(page, "Play").click();
  await shows(page, "Step 8 of 8");
  await button(page, "Play").waitFor();
});

test("a breakpoint leads to the warp that meets it, and any warp and step can be asked for", async (t) => {
  const text = `.kernel k() {
    setp.ne.u32 %other, %ctaid.x, 5;
    @%other exit;
    mov.u32 %n, 0;
again:
    add.u32 %n, %n, 1;
    setp.lt.u32 %more, %n, 9000;
    @%more bra again;
}
.launch k<<<9, 4>>>();`;
  const page = await open(t, `${linkTo(text)}&break=4`);
  await button(page, "To the next breakpoint").click();
  await shows(page, "Block 5, warp 0 is the first");
  await page.goto(`${PLAYGROUND}#${linkTo(text)}&block=5&warp=0&step=24001`);
  await shows(page, "Step 24,001 of 27,003: line 6");
  await settled(page);
  assert.deepEqual(await values(page, "%n"), ["8000", "8000", "8000", "8000"]);
});

test("each call of a recursive function has its own registers", async (t) => {
  const text = `.func (.u32 %r) f(.u32 %n) {
    setp.eq.u32 %z, %n, 0;
    add.u32 %r, %n, 7;
    @%z bra out;
    call (%r), f, (0);
out:
    ret;
}
.kernel k() {
    call (%v), f, (%tid.x);
    printf "%u", %v;
}
.launch k<<<1, 2>>>();`;
  const page = await open(t, `${linkTo(text)}&step=5`);
  const seen = [];
  for (let count = 0; count < 6; count++) {
    seen.push([...(await values(page, "%n")), ...(await values(page, "%r"))].join(" "));
    await press(page, "Step");
  }
  assert.deepEqual(seen, ["0 1 7 8", "· 0 · ·", "· 0 · 7", "· 0 · 7", "· 0 · 7", "0 1 7 7"]);
  assert.deepEqual(await values(page, "%v"), ["7", "7"]);
});

test("a typed program gets completion, an error with its fix, help on hover, and survives a reload", async (t) => {
  const page = await open(t, "");
  await replaceText(page, "");
  await page.keyboard.type(".kernel mine(.ptr out) { // é𝛼\n    mul.u32 %square, %tid.x, %tid.x;\nst.global.u32 [out + %tid.x*4], %sq");
  await page.locator(".cm-completionLabel", { hasText: "%square" }).click();
  await page.keyboard.type(";\n/* 𝛼 */ ad.u32 _, 1, 2;\n}\n.buffer out = u32[8];\n.launch mine<<<1, 8>>>(out);");
  await shows(page, "Error on line 4");
  assert.equal(await page.locator(".cm-lintRange-error").textContent(), "ad");
  await page.locator(".problems").getByRole("button", { name: "Change to add" }).click();
  await shows(page, "Step 3 of 3");
  await settled(page);
  assert.deepEqual(await values(page, "value"), ["0", "1", "4", "9", "16", "25", "36", "49"]);
  assert.deepEqual(await page.locator(".is-opcode").allTextContents(), ["mul.u32", "st.global.u32", "add.u32"]);

  await page.locator(".is-opcode").first().hover();
  assert.match(await page.locator(".cm-tooltip .help").textContent(), /mul\.\{lo,hi,wide\}.*Example/s);

  await page.keyboard.press("Control+End");
  await page.keyboard.type(" // last words");
  const typed = await editorText(page);
  await page.reload();
  await settled(page);
  assert.equal(await editorText(page), typed);

  const menu = page.getByLabel("Program", { exact: true });
  await menu.selectOption("05-if-else");
  await shows(page, "One step of the Collatz sequence");
  await menu.selectOption({ index: 0 });
  await shows(page, "last words");
  assert.equal(await editorText(page), typed);
});

test("a compiler's PTX runs after one click", async (t) => {
  const page = await open(t, "");
  await replaceText(page, readFileSync(repository("tests/recordings/kernels/syncwarp_partial/kernel.ptx"), "utf8"));
  await page.locator(".problems").getByRole("button", { name: "Add a launch" }).click();
  await page.getByRole("option", { name: /<<<1, 64>>>\(data1, data2/ }).waitFor({ state: "attached" });
  await settled(page);
  assert.equal(await page.getByLabel("Model").inputValue(), "independent");
});

test("the knobs give the course's 16 and 20 cycles, side by side", async (t) => {
  const page = await open(t, "");
  await page.getByLabel("Program", { exact: true }).selectOption("23-latency");
  await shows(page, "Step 1 of 6");
  await button(page, "Compare").click();
  await turn(page, "Block", "64", 1);
  await settled(page);
  assert.deepEqual(await figure(page, "cycles"), ["16", "20"]);
  await page.getByRole("tab", { name: "Cycles" }).first().click();
  assert.deepEqual(await page.locator(".cycles").nth(1).locator("tr:last-child > *").allTextContents().then((cells) => cells.slice(-5, -2)), ["19", "w1", "11"]);

  await turn(page, "Load latency", "10");
  await settled(page);
  assert.deepEqual(await figure(page, "cycles"), ["24", "20"]);
  await page.getByRole("tab", { name: "Results ✗ 3" }).click();
  assert.equal(await page.locator(".column").first().locator(".fails").count(), 3);

  await turn(page, "Block", "lots", 1);
  await shows(page, "lots is not a size");
  assert.equal(await page.locator("[name='block.1']").nth(1).inputValue(), "lots");
  await button(page, "Reset").nth(1).click();
  await settled(page);
  assert.deepEqual(await figure(page, "cycles"), ["24", "16"]);
});

test("each side keeps its own step, and a shape does not pass to another launch", async (t) => {
  const page = await open(t, "example=05-if-else&compare=1&b.block.1=2&step=2&step-b=5");
  await page.waitForURL(/launch=1.*step-b=5/);
  await page.reload();
  await settled(page);
  assert.deepEqual(await page.locator(".step > span").allTextContents(), ["Step 2 of 8: line 8, 32 lanes", "Step 5 of 8: line 11, 1 lane"]);
  await replaceText(page, (await editorText(page)).replace(".launch", ".launch step<<<1, 3>>>(out);\n.launch"));
  await page.locator(".column").nth(1).getByRole("option", { name: "1 of 2: step<<<1, 3>>>" }).waitFor({ state: "attached" });
});

test("a finding opens its launch, its warp and its access", async (t) => {
  const page = await open(t, linkTo(readFileSync(repository("tests/report/late.sasm"))));
  await button(page, "Launch 7, line 3").click();
  await page.locator(".cross").waitFor({ state: "attached" });
  await page.waitForFunction(() => document.querySelector(".cross").getBoundingClientRect().bottom < innerHeight);
  assert.equal(await page.getByLabel("Launch", { exact: true }).inputValue(), "6");
  assert.equal(await page.getByRole("spinbutton", { name: "Warp" }).inputValue(), "1");
  await page.getByRole("tab", { name: "Cycles" }).click();
  await shows(page, "has no cycle count");
});

test("an endless loop can be stopped, and is otherwise named", async (t) => {
  const page = await open(t, "");
  await replaceText(page, ENDLESS);
  await shows(page, "Running k<<<1, 1>>>");
  await button(page, "Stop").click();
  assert.match(await page.locator(".status").textContent(), /Stopped\..*line [345]/s);
  assert.equal(await page.locator("[name='block.1']").inputValue(), "1");
  await button(page, "Run again").click();
  await page.locator(".finding .tag", { hasText: "step-limit" }).waitFor();
  await settled(page);
  assert.match(await stepOf(page), /of over/);
});

test("a program that needs too much memory gets a message, and the next one runs", async (t) => {
  const page = await open(t, "");
  await replaceText(page, ".kernel k() { exit; }\n.buffer x = f32[1000000000];\n.launch k<<<1, 1>>>();");
  await shows(page, "take 3,815 MiB, and the playground has room for 64");
  await replaceText(page, ".kernel k() { .local .u32 a[130000]; st.local.u32 [a], 1; bar.sync 0; }\n.launch k<<<64, 1024>>>();");
  await shows(page, "more memory than the playground has");
  await replaceText(page, ".kernel k() { exit; }\n.launch k<<<1, 1>>>();");
  await shows(page, "Step 1 of 1");
});

test("a shared link holds the program, the knobs and the step, also in a course page", async (t) => {
  const page = await newPage(browser, t);
  const pages = { "/": readFileSync(repository("target/playground.html")) };
  const server = createServer(({ url }, response) => response.setHeader("content-type", "text/html").end(pages[url])).listen(0, "127.0.0.1");
  t.after(() => server.close().closeAllConnections());
  await once(server, "listening");
  const site = `http://127.0.0.1:${server.address().port}/`;

  await page.goto(site);
  await settled(page);
  await page.locator(".cm-content").press("Control+End");
  await page.keyboard.type("// ünïcode & more");
  await turn(page, "Warp size", "8");
  await settled(page);
  await press(page, "To the join");
  await button(page, "Share").click();
  const link = await page.getByLabel("Link").inputValue();
  pages["/course"] = await page.getByLabel("For a course page").inputValue();

  const other = await newPage(browser, t);
  await other.goto(link);
  await settled(other);
  assert.equal(await editorText(other), await editorText(page));
  assert.equal(await stepOf(other), "Step 8 of 8: line 16, 8 lanes");

  await other.goto(`${site}course`);
  const frame = other.frameLocator("iframe");
  await shows(frame, "Step 8 of 8: line 16, 8 lanes");
  assert.equal(await button(frame, "Share").count(), 0);
  assert.equal(await frame.getByRole("link", { name: "Open in the playground" }).count(), 1);
});

test("what a link holds stays text, and has a limit", async (t) => {
  const markup = `<img src=x onerror="console.error(1)">`;
  const text = `.const N = 1; // ${markup}\n.kernel k() { printf "${markup.replaceAll('"', "'")}"; }\n.launch k<<<1, N>>>();`;
  const page = await open(t, `${linkTo(text)}&name=${encodeURIComponent(markup)}&tab=__proto__&a.__proto__=1&launch=99999999999&block=7&row=99&break=-1+99`);
  assert.match(await page.locator(".output").textContent(), /^<img src=x/);
  await turn(page, "N", markup);
  await shows(page, "needs a number");
  assert.equal(await page.locator("img:not(.cm-widgetBuffer)").count(), 0);

  for (const [fragment, why] of [
    [linkTo(" ".repeat(20e6)), "limit of 512 kB"],
    [`code=${"A".repeat(70_000)}`, "limit of 64,000 letters"],
    [linkTo(text).slice(0, 40), "cut short"],
    ["example=nothing", "no example"],
  ]) {
    await page.goto(`${PLAYGROUND}#${fragment}`);
    await shows(page, why);
  }
});

test("a file opens however it was saved, and saves", async (t) => {
  const page = await open(t, "");
  const text = "// café\n.kernel k() { exit; }\n.launch k<<<1, 3>>>();\n";
  const file = join(scratchFolder(t), "mine.sasm");
  writeFileSync(file, `\ufeff${text.replaceAll("\n", "\r\n")}`, "utf16le");
  await page.locator("[type=file]").setInputFiles(file);
  await shows(page, "Step 1 of 1: line 2, 3 lanes");
  const [download] = await Promise.all([page.waitForEvent("download"), page.keyboard.press("Control+s")]);
  assert.deepEqual([download.suggestedFilename(), readFileSync(await download.path(), "utf8")], ["mine.sasm", text]);

  await page.locator("[type=file]").setInputFiles(repository("docs/pictures/report.png"));
  await shows(page, "it is not a text file");
  assert.equal(await editorText(page), text);
});

test("with no storage it says so, and the address keeps the text", async (t) => {
  const page = await newPage(browser, t);
  await page.addInitScript(() => Object.defineProperty(globalThis, "localStorage", { get: () => null.refused }));
  page.on("dialog", (dialog) => dialog.accept());
  await page.goto(PLAYGROUND);
  await page.locator(".cm-content").pressSequentially("// mine");
  await shows(page, "does not keep your text");
  await page.waitForURL(/code=/);
  await settled(page);
});

test("the keyboard alone goes through the editor to the steps", async (t) => {
  const page = await open(t, "example=06-nested-if");
  const isOnStep = () => button(page, "Step").evaluate((it) => it === document.activeElement);
  for (let tabs = 0; !(await isOnStep()); tabs++) {
    assert.ok(tabs < 40, "the focus is trapped");
    await page.keyboard.press("Tab");
  }
  const lines = [];
  for (const key of ["Enter", "d", "j", "j", "Shift+D", "ArrowLeft"]) {
    await page.keyboard.press(key);
    lines.push(Number(/Step (\d+)/.exec(await stepOf(page))[1]));
  }
  assert.deepEqual(lines, [2, 4, 8, 11, 4, 3]);
});

for (const [colorScheme, width] of [["light", 1280], ["dark", 390]]) {
  test(`every tab fits and is accessible in ${colorScheme}, at ${width} pixels`, async (t) => {
    const page = await open(t, "example=bugs/race-between-warps&compare=1&b.warp-size=16&block=0&warp=1&step=6", { colorScheme, viewport: { width, height: 800 } });
    for (const name of ["Step", "Counts", "Cycles", "Results"]) {
      await page.getByRole("tab", { name }).first().click();
      assert.equal(await overflows(page), false, name);
      assert.deepEqual(await barriers(page), [], name);
    }
  });
}
