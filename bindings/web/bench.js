// How soon the playground answers: its first results, and a step on each example. Run `./build` first.
import { launchBrowser, PLAYGROUND, settled } from "./chromium.js";

const OPENINGS = 7;
const STEPS = 5;

/** @type {(times: number[]) => string} */
const summary = (times) => {
  const sorted = times.toSorted((a, b) => a - b);
  return `median ${sorted[sorted.length >> 1].toFixed(0)} ms, worst ${sorted[sorted.length - 1].toFixed(0)} ms, of ${times.length}`;
};

/** Runs in the page. The last step of the last warp has the most to replay. @param {number} count */
async function timeSteps(count) {
  const answered = async () => {
    while (document.querySelector("[aria-busy], .stale")) await new Promise((resume) => setTimeout(resume));
    await new Promise(requestAnimationFrame);
  };
  const scrubber = /** @type {HTMLInputElement} */ (document.querySelector("[type=range]"));
  const times = [];
  for (let back = 0; back < count; back++) {
    const start = performance.now();
    scrubber.valueAsNumber = Math.max(0, Number(scrubber.max) - back);
    scrubber.dispatchEvent(new Event("input"));
    await answered();
    times.push(performance.now() - start);
  }
  return times;
}

const openings = [];
for (let count = 0; count < OPENINGS; count++) {
  // A new browser has compiled nothing.
  const browser = await launchBrowser();
  const page = await browser.newPage();
  await page.goto(PLAYGROUND);
  await settled(page);
  openings.push(await page.evaluate(() => performance.now()));
  await browser.close();
}
console.log(`opening: ${summary(openings)}`);

const browser = await launchBrowser();
const page = await browser.newPage();
await page.goto(PLAYGROUND);
await settled(page);
/** @type {number[][]} */
const [choices, steps] = [[], []];
const menu = page.getByLabel("Program", { exact: true });
for (const name of await menu.locator("option").evaluateAll((all) => all.map((option) => option.getAttribute("value") ?? ""))) {
  const start = performance.now();
  await menu.selectOption(name);
  await page.waitForFunction((title) => document.title.startsWith(title), name.replace(/.*\//, ""));
  await settled(page);
  choices.push(performance.now() - start);
  const warps = page.getByRole("combobox", { name: "Warp", exact: true });
  if (await warps.count()) await warps.selectOption({ index: (await warps.locator("option").count()) - 1 });
  await settled(page);
  steps.push(...(await page.evaluate(timeSteps, STEPS)));
}
console.log(`choosing an example: ${summary(choices)}`);
console.log(`a step: ${summary(steps)}`);
await browser.close();
