// What each tab shows of a run, other than the one that steps.
import { grouped, html, panel, prose, sentence, table } from "../../../src/render/report/page/dom.js";
import { scheduling } from "../../../src/render/report/page/schedule.js";
import { heatMap } from "../../../src/render/report/page/source.js";
import { adviceItems, allClear, branchTable } from "../../../src/render/report/page/summary.js";

/**
 * @typedef {object} Subject
 * @property {Ran} ran
 * @property {Launch} launch
 * @property {boolean} isTurned Whether any knob is.
 * @property {import("../../../src/render/report/page/summary.js").Linker} link
 * @property {(rows: number[]) => void} showRows
 * @property {(line: number) => void} showLine
 */

/** By the names that `.expect` takes. @type {(launch: Launch) => HTMLElement} */
function counters({ totals }) {
  const rows = Object.entries(totals.counters).flatMap(([name, value]) => {
    const parts = typeof value === "number" ? [[name, value]] : value.requests ? Object.entries(value).map(([part, count]) => [`${name}.${part}`, count]) : [];
    return parts.map(([path, count]) => [html("code", {}, String(path)), grouped(Number(count))]);
  });
  return panel("Counters", [html("span", { class: "note" }, ...prose("An `.expect` can name any of these."))], table("Counters", ["Counter", "Value"], rows));
}

/** @type {(subject: Subject) => Child[]} */
function countsTab({ ran, launch, link, showRows }) {
  const advice = adviceItems(launch, link);
  return [
    panel("Fix first", [], advice.length ? html("ol", { class: "advice" }, ...advice) : null, allClear(ran.run, launch)),
    branchTable(launch) ?? panel("Branches", [], launch.untimed && !ran.untimed ? "The launch did not finish." : "No lane is ever idle."),
    launch.detail && heatMap(launch.detail, launch.warp_size, showRows).element,
    counters(launch),
  ];
}

/** @type {(subject: Subject) => Child[]} */
function resultsTab({ ran: { expectations, printed, buffers }, isTurned, showLine }) {
  const item = (/** @type {Verdict} */ { line, text, holds, why }) =>
    html(
      "li",
      { class: holds ? "holds" : holds === false ? "fails" : "note" },
      html("b", {}, holds ? "✓ holds" : holds === false ? "✗ fails" : "– not reached"),
      html("span", {}, html("button", { class: "link", click: () => showLine(line) }, html("code", {}, text)), " ", ...prose(why ? sentence(why) : "")),
    );
  const excuse = isTurned && expectations.some(({ holds }) => holds === false) ? "A knob is turned, and these were written for the program's own settings." : "";
  const list = expectations.length ? html("ul", { class: "verdicts" }, ...expectations.map(item)) : html("p", {}, ...prose("There is no `.expect` line."));
  const texts = (/** @type {string} */ title, /** @type {string[]} */ all) => (all.length ? panel(title, [], ...all.map((text) => html("pre", { tabindex: 0 }, text))) : null);
  return [panel("Expectations", [html("span", { class: "note" }, excuse)], list), texts("Printed buffers", printed), texts("Buffers at the end", buffers)];
}

/** @type {(verdicts: Verdict[]) => string} */
function score(verdicts) {
  const [held, failed] = [true, false].map((wanted) => verdicts.filter(({ holds }) => holds === wanted).length);
  return failed ? ` ✗ ${failed}` : held && held === verdicts.length ? " ✓" : "";
}

/** The first has no key, and its contents are the player's. @type {{key: string, title: (ran: Ran) => string, contents?: (subject: Subject) => Child[]}[]} */
export const TABS = [
  { key: "", title: () => "Step" },
  { key: "counts", title: () => "Counts", contents: countsTab },
  { key: "cycles", title: () => "Cycles", contents: ({ ran, launch }) => scheduling({ ...launch, untimed: ran.untimed ?? launch.untimed }) },
  { key: "results", title: ({ expectations }) => `Results${score(expectations)}`, contents: resultsTab },
];
