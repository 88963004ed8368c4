// One warp, step by step: the lanes, the source, the graph, the stack and the access move together.
import { drawAccess } from "./access.js";
import { counted, download, drawing, grouped, html, lanesOf, panel, reveal, scroller, svg, warp } from "./dom.js";
import { heatMap } from "./source.js";

/** @type {(active: number, executed: number) => SVGElement} */
const strip = (active, executed) => {
  const kind = (/** @type {number} */ lane) => ((executed >>> lane) & 1 ? "lit" : (active >>> lane) & 1 ? "guarded" : "dark");
  const cells = [...Array(warp.size).keys()].map((lane) => svg("rect", { x: lane * 7, width: 6, height: 12, class: kind(lane) }));
  return svg("svg", { viewBox: "0 0 224 12", role: "img", "aria-label": counted(lanesOf(active).length, "lane") }, ...cells);
};

/** @type {(film: Film, frame: Frame) => HTMLElement[]} */
const stackEntries = (film, frame) =>
  film.stacks[frame.stack].map(([line, lanes, isJoin], depth) => {
    const role = depth === 0 ? "▶ runs" : isJoin ? "◆ joins" : "▷ waits";
    return html("li", {}, html("span", {}, `${role} at ${line}`), strip(lanes, depth ? lanes : frame.executed));
  });

/**
 * @param {Totals} totals
 * @param {Detail} detail
 * @returns {{element: HTMLElement, showRow: (row: number) => void, move: (steps: number) => void}}
 */
export function player(totals, detail) {
  /** @type {Film | undefined} */
  let film;
  const [picture, graph] = [scroller("Lanes over time", "picture"), scroller("Control flow", "graph", drawing(detail.graph))];
  const [stack, memory, save] = [html("ol", { id: "stack" }), html("div"), html("span")];
  const readout = html("output", { id: "step", for: "scrubber" });
  const cursor = svg("rect", { class: "cursor" });
  const scrubber = html("input", { type: "range", id: "scrubber", min: 0, "aria-label": "Step", input: () => show() });

  /** @type {(row: number | null | undefined) => Element[]} */
  const costliest = (row) => {
    const touch = detail.rows[row ?? -1]?.touch;
    return touch ? drawAccess(touch, `The costliest of this line, by block ${touch.block}, warp ${touch.warp}.`) : [];
  };

  function show() {
    if (!film) return;
    const at = scrubber.valueAsNumber;
    const frame = film.frames[at];
    const { left, top, step, bottom } = /** @type {SVGElement} */ (picture.firstChild).dataset;
    const box = { x: Number(left) + at * Number(step) - 1, y: Number(top) - 2, width: Number(step) + 2, height: Number(bottom) - Number(top) + 3 };
    Object.entries(box).forEach(([name, value]) => cursor.setAttribute(name, String(value)));
    reveal(picture, cursor);
    const count = `${film.is_cut ? "the first " : ""}${grouped(film.frames.length)}`;
    readout.value = `Step ${grouped(at + 1)} of ${count}: line ${frame.line}, ${counted(lanesOf(frame.active).length, "lane")}`;
    scrubber.setAttribute("aria-valuetext", readout.value);
    source.mark(frame.row);
    graph.querySelector(".current")?.classList.remove("current");
    const node = graph.querySelector(`[data-node="${frame.node}"]`);
    node?.classList.add("current");
    if (node) reveal(graph, node);
    stack.replaceChildren(...stackEntries(film, frame));
    const access = frame.touch ? drawAccess(frame.touch, "") : costliest(frame.row);
    const hint = html("p", { class: "note" }, "Step to a load or store, or pick its line, to see where its lanes go.");
    memory.replaceChildren(...(access.length ? access : [hint]));
  }

  /** @param {number} step */
  function goTo(step) {
    scrubber.value = String(step);
    show();
  }

  /** Goes to the warp's next step on one of these rows, and shows their costliest access. @param {number[]} rows */
  function choose(rows) {
    const steps = film?.frames.flatMap((frame, at) => (rows.includes(frame.row ?? -1) ? [at] : [])) ?? [];
    if (steps.length) goTo(steps.find((at) => at > scrubber.valueAsNumber) ?? steps[0]);
    else source.mark(rows[0]);
    const [worst] = rows.toSorted((a, b) => (detail.rows[b].touch?.cost ?? 0) - (detail.rows[a].touch?.cost ?? 0));
    if (detail.rows[worst].touch) memory.replaceChildren(...costliest(worst));
  }

  /** @param {number} index */
  function load(index) {
    film = detail.warps[index];
    const drawn = drawing(film.picture);
    drawn.append(cursor);
    drawn.addEventListener("click", (event) => {
      goTo(Math.floor((event.clientX - drawn.getBoundingClientRect().left - Number(drawn.dataset.left)) / Number(drawn.dataset.step)));
    });
    picture.replaceChildren(drawn);
    save.replaceChildren(download(`lanes-block${film.block}-warp${film.warp}.svg`, film.picture));
    scrubber.max = String(film.frames.length - 1);
    goTo(0);
  }

  const source = heatMap(detail, choose);
  const options = detail.warps.map((film) => html("option", {}, `Block ${film.block}, warp ${film.warp} (${film.why})`));
  const warps = html("select", { id: "warp", "aria-label": "Warp", change: () => load(warps.selectedIndex) }, ...options);
  const all = totals.grid.reduce((a, b) => a * b) * Math.ceil(totals.block.reduce((a, b) => a * b) / warp.size);
  const kept = `Steps were kept for ${detail.warps.length} of ${counted(all, "warp")}${all > detail.warps.length ? "; --block and --warp choose others" : ""}.`;
  const controls = html("div", { class: "controls" }, scrubber, readout, html("span", { class: "note" }, "← → step"));
  const side = html("div", { class: "side" }, panel(totals.reconvergence === "stack" ? "Stack" : "Paths", [], stack), panel("Memory", [], memory));
  if (detail.warps.length) load(0);
  return {
    element: html(
      "div",
      { class: detail.rows.some((row) => row.origin) ? "bench compiled" : "bench" },
      panel("Lanes over time", [warps, html("span", { class: "note" }, kept), save], picture, controls),
      source.element,
      panel("Graph", [download("graph.svg", detail.graph)], graph),
      side,
    ),
    showRow(row) {
      source.element.scrollIntoView({ block: "nearest" });
      choose([row]);
    },
    move: (steps) => goTo(scrubber.valueAsNumber + steps),
  };
}
