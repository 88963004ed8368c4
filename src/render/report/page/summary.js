// A launch in figures and words: its counts, its branches, and what to fix first.
import { excerpt, grouped, html, panel, prose, sentence, table } from "./dom.js";

/** The page's way to lead to a view. @typedef {(view: View, label: string) => HTMLElement} Linker */

/** @type {(run: Run, change: (launch: number) => void) => HTMLSelectElement} */
export function launchMenu({ launches, launch_count, findings }, change) {
  const option = (/** @type {Launch} */ { index, title }) => {
    const mark = findings.some(({ launch }) => launch === index) ? " – has a finding" : "";
    return html("option", { value: index }, `${launch_count > 1 ? `${index + 1} of ${grouped(launch_count)}: ` : ""}${title}${mark}`);
  };
  const menu = html("select", { class: "launches", "aria-label": "Launch", autocomplete: "off", change: () => change(Number(menu.value)) }, ...launches.map(option));
  return menu;
}

/** @type {(launch: Launch) => HTMLElement} */
export const headlines = ({ figures }) =>
  html(
    "dl",
    { class: "figures" },
    ...figures.map(({ name, label, value, note }) =>
      html("div", { class: "figure" }, html("dt", {}, label), html("dd", { "data-figure": name }, value), html("dd", { class: "note" }, note)),
    ),
  );

/** @type {(finding: Finding, run: Run, link: Linker) => HTMLElement} */
function findingItem({ kind, message, help, place, launch, moment, text, is_foreseen, is_warning }, run, link) {
  const where = [run.launch_count > 1 && launch !== null && `launch ${launch + 1}`, place].filter(Boolean).join(", ");
  const label = where.replace(/^l(?=ine |aunch )/, "L") || "This launch";
  const lead = launch === null ? html("b", {}, where) : link({ launch, ...moment }, label);
  const tag = html("span", { class: "tag" }, is_foreseen ? `${kind}, as expected` : is_warning ? `${kind}, a warning` : kind);
  const remedy = help ? html("span", { class: "note" }, ...prose(sentence(help))) : null;
  const more = html("details", {}, html("summary", {}, "Details"), excerpt(text));
  return html("li", { class: "finding" }, lead, " ", tag, " ", ...prose(sentence(message)), " ", remedy, more);
}

/** Those of the whole run. @type {(run: Run, link: Linker) => HTMLElement[]} */
export function findingItems(run, link) {
  const hidden = run.finding_count - run.findings.length;
  const rest = hidden ? [html("li", {}, ...prose(`\`warpstep check\` shows ${grouped(hidden)} more.`))] : [];
  return [...run.findings.map((finding) => findingItem(finding, run, link)), ...rest];
}

/** @type {(launch: Launch, link: Linker) => HTMLElement[]} */
export const adviceItems = ({ index, detail }, link) =>
  (detail?.advice ?? []).map(({ place, row, problem, remedy }) => {
    const lead = place === null ? null : row === null ? html("b", {}, place) : link({ launch: index, row }, place);
    return html("li", { class: "waste" }, lead, " ", problem, " ", html("span", { class: "note" }, remedy));
  });

/** What there is no item about. @type {(run: Run, launch: Launch | undefined) => HTMLElement} */
export function allClear({ finding_count, is_checked }, launch) {
  const bugs = is_checked ? "No race, uninitialised value, bad access or broken barrier was found." : "The checker was turned off.";
  const waste = launch?.detail ? "No line wastes enough lanes, transactions or wavefronts to mention." : "Only this launch's totals were kept.";
  const hasWords = launch && !launch.detail?.advice.length && !launch.untimed;
  return html("p", { class: "note" }, finding_count && is_checked ? "" : bugs, " ", hasWords ? waste : "");
}

/** @type {(launch: Launch) => HTMLElement | null} */
export function branchTable({ branches }) {
  if (!branches) return null;
  const [headings, ...rows] = branches.map(({ cells, what, from }, at) => {
    const isBranch = at > 0 && cells[0];
    return [html("span", {}, isBranch ? html("code", {}, what) : what, from && html("span", { class: "note" }, ` ${from}`)), ...cells];
  });
  return panel("Branches", [html("span", { class: "note" }, "Each idle lane slot is charged to one cause.")], table("Branches", headings, rows));
}

/** @type {(run: Run) => HTMLElement | null} */
export const output = (run) => (run.output ? panel(run.is_output_cut ? "The start of the output" : "Output", [], html("pre", { class: "output", tabindex: 0 }, run.output)) : null);
