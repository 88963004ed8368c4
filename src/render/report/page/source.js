// The source as a heat map, by instruction or by CUDA line.
import { grouped, html, lastPart, panel, percent, reveal, scroller } from "./dom.js";

const COLUMNS = ["Executions", "Lanes", "Transactions", "Conflicts", "Stalls"];
const LANES = 1;

/** @typedef {{number: string, text: string, cuda: string, counts: number[], rows: number[]}} Line */

/** @type {(rows: Row[]) => Line[]} */
const byInstruction = (rows) => {
  let shown = "";
  return rows.map(({ line, text, origin, cuda, counts }, row) => {
    const isNew = origin !== undefined && origin !== shown;
    shown = origin ?? shown;
    const beside = isNew ? `${lastPart(origin)}  ${cuda?.trim() ?? ""}` : "";
    return { number: String(line), text: origin ? text.replace(/\s+/g, " ") : text, cuda: beside, counts, rows: [row] };
  });
};

/** @type {(rows: Row[]) => Line[]} */
const byOrigin = (rows) => {
  /** @type {Map<string, Line>} */
  const lines = new Map();
  rows.forEach(({ origin, cuda, counts }, row) => {
    if (origin === undefined) return;
    const line = lines.get(origin) ?? { number: lastPart(origin), text: cuda ?? "", cuda: "", counts: counts.map(() => 0), rows: [] };
    lines.set(origin, { ...line, counts: line.counts.map((sum, column) => sum + counts[column]), rows: [...line.rows, row] });
  });
  return [...lines].sort(([a], [b]) => a.localeCompare(b, "en", { numeric: true })).map(([, line]) => line);
};

/**
 * The bar behind a count is its share of the column's largest; behind Lanes, the share left idle.
 * @type {(counts: number[], column: number, largest: number, warpSize: number) => HTMLElement}
 */
const heat = (counts, column, largest, warpSize) => {
  const active = counts[LANES] / counts[0] / warpSize;
  const [text, share] = column === LANES ? [percent(active), 1 - active] : [grouped(counts[column]), counts[column] / largest];
  const style = `--share:${(100 * share).toFixed(1)}%`;
  return counts[column] ? html("td", { class: `heat ${column ? "cost" : ""}`, "data-label": COLUMNS[column], style }, text) : html("td");
};

/**
 * @param {Detail} detail
 * @param {number} warpSize
 * @param {(rows: number[]) => void} choose Told of the rows that the reader picks.
 * @returns {{element: HTMLElement, mark: (row: number | null) => void}}
 */
export function heatMap({ rows, rows_left_out }, warpSize, choose) {
  const box = scroller("Source", "source");
  const hasOrigins = rows.some((row) => row.origin);
  /** @type {Map<number, HTMLElement>} */
  const elements = new Map();
  /** @type {number | null} */
  let marked = null;

  /** @param {number | null} row */
  const mark = (row) => {
    box.querySelector("[aria-current]")?.removeAttribute("aria-current");
    const element = elements.get((marked = row) ?? -1);
    element?.setAttribute("aria-current", "step");
    if (element) reveal(box, element);
  };

  /** @param {Line[]} lines */
  const draw = (lines) => {
    const largest = COLUMNS.map((_, column) => lines.reduce((most, line) => Math.max(most, line.counts[column]), 0));
    const columns = [...COLUMNS.keys()].filter((column) => largest[column] > 0);
    elements.clear();
    const body = lines.flatMap(({ number, text, cuda, counts, rows: own }) => {
      const element = html(
        "tr",
        { "data-line": number, click: () => choose(own) },
        html("th", { scope: "row" }, counts[0] ? html("button", { class: "link" }, number) : number),
        html("td", { class: "code" }, text),
        ...columns.map((column) => heat(counts, column, largest[column], warpSize)),
      );
      own.forEach((row) => elements.set(row, element));
      const above = html("tr", { class: "cuda" }, html("td", { class: "code", colspan: 2 + columns.length }, cuda));
      return cuda ? [above, element] : [element];
    });
    const headings = ["Line", "Source", ...columns.map((column) => COLUMNS[column])];
    const heading = headings.map((name) => html("th", { scope: "col", class: name === "Source" ? "code" : "" }, name));
    box.replaceChildren(html("table", {}, html("thead", {}, html("tr", {}, ...heading)), html("tbody", {}, ...body)));
    mark(marked);
  };

  const redraw = () => draw((toggle.checked ? byOrigin : byInstruction)(rows));
  const toggle = html("input", { type: "checkbox", change: redraw });
  toggle.checked = rows.some((row) => row.cuda !== undefined);
  redraw();
  const note = rows_left_out ? html("span", { class: "note" }, `without the ${grouped(rows_left_out)} coldest lines`) : null;
  return { element: panel("Source, for all warps", [note, hasOrigins ? html("label", {}, toggle, " by source line") : null], box), mark };
}
