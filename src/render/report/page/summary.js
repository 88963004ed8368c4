// The headline counts, what to fix first, and the checker's findings.
import { counted, grouped, html, lastPart, panel, percent } from "./dom.js";

const KINDS = /** @type {const} */ (["load", "store", "atomic"]);

/** @type {(values: number[]) => number} */
const sum = (values) => values.reduce((all, value) => all + value, 0);

/** @type {(name: string, label: string, value: string, note: string) => HTMLElement} */
const figure = (name, label, value, note) =>
  html("div", { class: "figure" }, html("dt", {}, label), html("dd", { "data-figure": name }, value), html("dd", { class: "note" }, note));

/**
 * @param {Totals} totals
 * @returns {HTMLElement}
 */
export function headlines({ counters, timing }) {
  const global = KINDS.map((kind) => counters[`global_${kind}`]);
  const shared = KINDS.map((kind) => counters[`shared_${kind}`]);
  const transactions = sum(global.map((access) => access.transactions));
  const used = transactions ? `${percent(sum(global.map((access) => access.bytes)) / transactions / 128)} of their bytes used` : "no global access";
  return html(
    "dl",
    { class: "figures" },
    figure("warp_instructions", "Warp instructions", grouped(counters.warp_instructions), `${grouped(counters.thread_instructions)} by thread`),
    figure("lane_efficiency", "Active lanes", percent(counters.lane_efficiency), "of those issued"),
    figure("divergent_branches", "Divergent branches", grouped(counters.divergent_branches), `of ${grouped(counters.branches)}`),
    figure("transactions", "Transactions", grouped(transactions), used),
    figure("bank_conflicts", "Bank conflicts", grouped(sum(shared.map((access) => access.bank_conflicts))), `in ${counted(sum(shared.map((access) => access.requests)), "request")}`),
    timing ? figure("cycles", `Cycles on ${timing.machine}`, grouped(timing.cycles), `${percent(timing.slots_used)} of issue slots used`) : null,
  );
}

/**
 * @param {Run} run
 * @param {Run["launches"][number]} launch
 * @param {(row: number) => void} showRow
 * @returns {HTMLElement}
 */
export function advice(run, { totals, detail }, showRow) {
  /** @type {(place: string | null, row: number, problem: string, remedy: string, kind: string) => HTMLElement} */
  const item = (place, row, problem, remedy, kind) => {
    const where = row < 0 ? html("b", {}, place) : html("button", { class: "link", click: () => showRow(row) }, place);
    return html("li", { class: kind }, place === null ? null : where, " ", problem, " ", html("span", { class: "note" }, remedy));
  };
  const bugs = run.findings.slice(0, 3).map(({ kind, message, help, file, line, origin }) => {
    const row = detail?.rows.findIndex((it) => it.line === line && detail.files[it.file] === file) ?? -1;
    const place = origin ? lastPart(origin) : line ? `Line ${line}` : null;
    return item(place, row, `Bug (${kind}): ${message}.`, help ? `To fix it, ${help}.` : "", "bug");
  });
  const waste = (detail?.advice ?? []).map(({ place, row, problem, remedy }) => item(place, row ?? -1, problem, remedy, "waste"));
  const items = [...bugs, ...waste];
  const nothing = detail ? "No line wastes enough lanes, transactions or banks to mention." : "Only this launch's totals were kept.";
  return panel(
    "Fix first",
    [],
    items.length ? html("ol", { class: "advice" }, ...items) : html("p", {}, nothing),
    totals.timing ? html("p", { class: "note" }, `On ${totals.timing.machine}: ${totals.timing.bound}`) : null,
  );
}

/**
 * @param {Run} run
 * @returns {Child[]}
 */
export function findingsAndOutput(run) {
  const hidden = run.finding_count - run.findings.length;
  const none = run.is_checked ? "No race, uninitialised value, bad access or broken barrier was found." : "The checker was turned off.";
  return [
    panel(
      `Findings (${grouped(run.finding_count)})`,
      [],
      ...run.findings.map(({ text }) => html("pre", { class: "finding", tabindex: 0 }, text)),
      hidden ? html("p", {}, `warpstep check shows ${hidden} more.`) : null,
      run.finding_count ? null : html("p", {}, none),
    ),
    run.output ? panel(run.is_output_cut ? "The start of the output" : "Output", [], html("pre", { id: "output", tabindex: 0 }, run.output)) : null,
  ];
}
