// One access: each lane drawn to its sector of a 128-byte line, or to its bank.
import { counted, html, lanesOf, svg, warp } from "./dom.js";

const CELL = 10;
const MARGIN = 8;
const TARGETS_TOP = 84;
const LINES_A_ROW = 4;

/** @typedef {{shapes: SVGElement[], ends: [number, number][], height: number, summary: string}} Targets */

/** @type {(x: number, y: number, words: string | number, anchor?: string) => SVGElement} */
const caption = (x, y, words, anchor = "middle") => svg("text", { x, y, "text-anchor": anchor }, String(words));

/**
 * @param {Access} access
 * @returns {Targets}
 */
function cacheLines({ offsets, cost }) {
  const lines = [...new Set(offsets.map((offset) => Math.floor(offset / 128)))].sort((a, b) => a - b);
  const sectors = new Set(offsets.map((offset) => Math.floor(offset / 32)));
  const across = Math.min(lines.length, LINES_A_ROW);
  const [pitch, width] = [(32 * CELL + MARGIN) / across, (32 * CELL + MARGIN) / across - MARGIN];
  /** @type {(at: number) => [number, number]} */
  const corner = (at) => [MARGIN + (at % across) * pitch, TARGETS_TOP + Math.floor(at / across) * 32];
  const shapes = lines.flatMap((line, at) => {
    const [x, y] = corner(at);
    const sector = (/** @type {number} */ part) =>
      svg("rect", { x: x + (part * width) / 4, y, width: width / 4 - 1, height: 13, class: sectors.has(line * 4 + part) ? "lit" : "dark" });
    return [...[0, 1, 2, 3].map(sector), caption(x, y + 24, `+${line * 128}`, "start")];
  });
  /** @type {[number, number][]} */
  const ends = offsets.map((offset) => {
    const [x, y] = corner(lines.indexOf(Math.floor(offset / 128)));
    return [x + (((offset % 128) + 2) / 128) * width, y];
  });
  const summary = `${counted(cost, "line")} of 128 bytes, ${counted(sectors.size, "sector")}`;
  return { shapes, ends, height: corner(lines.length - 1)[1] + 28, summary };
}

/**
 * Different words of one bank pile up under it.
 * @param {Access} access
 * @returns {Targets}
 */
function banks({ offsets, bytes, cost }) {
  const words = new Set(offsets.flatMap((offset) => [...Array(Math.ceil(bytes / 4)).keys()].map((word) => Math.floor(offset / 4) + word)));
  const depths = [...Array(32).keys()].map((bank) => [...words].filter((word) => word % 32 === bank).length);
  const deepest = Math.max(...depths);
  const step = deepest > 8 ? 4 : CELL;
  const shapes = depths.flatMap((depth, bank) =>
    [...Array(Math.max(depth, 1)).keys()].map((level) => {
      const kind = depth === 0 ? "dark" : level === 0 ? "lit" : "guarded";
      return svg("rect", { x: MARGIN + bank * CELL, y: TARGETS_TOP + level * step, width: CELL - 1, height: step - 1, class: kind });
    }),
  );
  const bottom = TARGETS_TOP + deepest * step + 11;
  shapes.push(caption(MARGIN, bottom, "bank 0", "start"), ...[8, 16, 24, 31].map((bank) => caption(MARGIN + (bank + 0.45) * CELL, bottom, bank)));
  /** @type {[number, number][]} */
  const ends = offsets.map((offset) => [MARGIN + ((Math.floor(offset / 4) % 32) + 0.45) * CELL, TARGETS_TOP]);
  return { shapes, ends, height: bottom + 4, summary: `${counted(cost, "wavefront")}; the busiest bank serves ${counted(deepest, "word")}` };
}

/**
 * @param {Access} access
 * @param {string} which Which of the instruction's accesses this is.
 * @returns {Element[]}
 */
export function drawAccess(access, which) {
  const { shapes, ends, height, summary } = (access.space === "shared" ? banks : cacheLines)(access);
  const lanes = lanesOf(access.lanes);
  const cells = [...Array(warp.size).keys()].map((lane) =>
    svg("rect", { x: MARGIN + lane * CELL, y: 14, width: CELL - 1, height: 12, class: lanes.includes(lane) ? "lit" : "dark" }),
  );
  const wires = lanes.map((lane, at) => {
    const [start, [x, y]] = [MARGIN + (lane + 0.45) * CELL, ends[at]];
    return svg("path", { class: "wire", d: `M${start} 26C${start} 56 ${x} ${y - 30} ${x} ${y}` }, svg("title", {}, `lane ${lane}: byte ${access.offsets[at]}`));
  });
  const numbers = [caption(MARGIN, 10, "lane 0", "start"), ...[8, 16, 24, warp.size - 1].filter((lane) => lane < warp.size).map((lane) => caption(MARGIN + (lane + 0.45) * CELL, 10, lane))];
  const what = `${access.bytes}-byte ${access.kind} of ${access.space} ${access.array}: ${summary}.`;
  return [
    html("p", { id: "access" }, what, " ", html("span", { class: "note" }, which)),
    svg("svg", { class: "wires", viewBox: `0 0 ${32 * CELL + 2 * MARGIN} ${height}`, role: "img", "aria-label": what }, ...wires, ...cells, ...shapes, ...numbers),
  ];
}
