// One access: each lane drawn to its place in a transaction, or to its bank in a wavefront.
import { html, lanesOf, prose, svg, upTo } from "./dom.js";

const CELL = 10;
const MARGIN = 16;
const PICTURE_WIDTH = 32 * CELL;
const TARGETS_TOP = 78;
const TRANSACTIONS_A_ROW = 4;

/** @typedef {{shapes: SVGElement[], ends: [number, number][], height: number}} Targets */

/** @type {(x: number, y: number, words: string | number, anchor?: string) => SVGElement} */
const caption = (x, y, words, anchor = "middle") => svg("text", { x, y, "text-anchor": anchor }, String(words));

/** @type {(layout: Layout, transactions: NonNullable<Layout["transactions"]>) => Targets} */
function drawTransactions({ columns, spots, span }, transactions) {
  const across = Math.min(transactions.length, TRANSACTIONS_A_ROW);
  const pitch = (PICTURE_WIDTH + 8) / across;
  const width = pitch - 8;
  /** @type {(at: number) => [number, number]} */
  const corner = (at) => [MARGIN + (at % across) * pitch, TARGETS_TOP + Math.floor(at / across) * 32];
  const shapes = transactions.flatMap(([offset, sectors], at) => {
    const [x, y] = corner(at);
    const part = width / sectors.length;
    const boxes = sectors.map((isMoved, sector) => svg("rect", { x: x + sector * part, y, width: part - 1, height: 13, class: isMoved ? "lit" : "dark" }));
    return [...boxes, caption(x, y + 24, `+${offset}`, "start")];
  });
  /** @type {[number, number][]} */
  const ends = spots.map((spot) => {
    const [x, y] = corner(Math.floor(spot / columns));
    return [x + (((spot % columns) + span / 2) / columns) * width, y];
  });
  return { shapes, ends, height: corner(transactions.length - 1)[1] + 28 };
}

/** A row for each wavefront, with the banks that are busy in it. @type {(layout: Layout, conflicts: number[]) => Targets} */
function drawWavefronts({ columns, spots, span }, conflicts) {
  const pitch = conflicts.length > 8 ? 4 : CELL + 1;
  const busy = new Set(spots.flatMap((spot) => upTo(span).map((bank) => spot + bank)));
  const rows = conflicts.map((isConflict, row) => {
    const y = TARGETS_TOP + row * pitch;
    const kind = (/** @type {number} */ bank) => (busy.has(row * columns + bank) ? (isConflict ? "guarded" : "lit") : "dark");
    const banks = upTo(columns).map((bank) => svg("rect", { x: MARGIN + bank * CELL, y, width: CELL - 1, height: pitch - 1, class: kind(bank) }));
    const isNumbered = pitch > CELL || row === 0 || row === conflicts.length - 1;
    return svg("g", { class: "wavefront" }, ...banks, isNumbered ? caption(MARGIN - 3, y + pitch / 2 + 3, row + 1, "end") : null);
  });
  const bottom = TARGETS_TOP + conflicts.length * pitch + 11;
  const numbers = [8, 16, 24, columns - 1].map((bank) => caption(MARGIN + (bank + 0.45) * CELL, bottom, bank));
  const key = conflicts.some(Boolean)
    ? [svg("rect", { x: MARGIN + 150, y: bottom + 7, width: 9, height: 9, class: "guarded" }), caption(MARGIN + 163, bottom + 15, "waited for its bank", "start")]
    : [];
  const shapes = [...rows, caption(MARGIN, bottom, "bank 0", "start"), ...numbers, caption(MARGIN, bottom + 15, "A row is a wavefront.", "start"), ...key];
  return { shapes, ends: spots.map((spot) => [MARGIN + ((spot % columns) + 0.45) * CELL, TARGETS_TOP]), height: bottom + 20 };
}

/** @type {(access: Access) => Targets} */
function targetsOf(access) {
  if (access.transactions) return drawTransactions(access, access.transactions);
  return access.wavefronts ? drawWavefronts(access, access.wavefronts) : { shapes: [], ends: [], height: 44 };
}

/**
 * @param {Access} access
 * @param {number} warpSize
 * @param {{remark?: string, lane?: number}} about Which of the instruction's accesses this is, and the lane at fault.
 * @returns {Element[]}
 */
export function drawAccess(access, warpSize, { remark = "", lane: culprit }) {
  const { shapes, ends, height } = targetsOf(access);
  const lanes = lanesOf(access.lanes);
  const strays = lanesOf(access.strays);
  const middle = (/** @type {number} */ lane) => MARGIN + (lane + 0.45) * CELL;
  const cells = upTo(warpSize).map((lane) => {
    const kind = strays.includes(lane) ? "stray" : lanes.includes(lane) ? "lit" : "dark";
    return svg("rect", { x: MARGIN + lane * CELL, y: 14, width: CELL - 1, height: 12, class: lane === culprit ? `${kind} culprit` : kind });
  });
  const wires = lanes.map((lane, at) => {
    const [x, y] = ends[at];
    const d = `M${middle(lane)} 26C${middle(lane)} 52 ${x} ${y - 28} ${x} ${y}`;
    return svg("path", { class: lane === culprit ? "wire culprit" : "wire", d }, svg("title", {}, `lane ${lane}: byte ${access.offsets[at]}`));
  });
  const crosses = strays.map((lane) => svg("path", { class: "cross", d: `M${middle(lane)} 26v7m-3.5 0l7 7m0 -7l-7 7` }));
  const numbered = [...new Set([8, 16, 24, warpSize - 1])].filter((lane) => lane < warpSize && lane > 3);
  const numbers = [caption(MARGIN, 10, "lane 0", "start"), ...numbered.map((lane) => caption(middle(lane), 10, lane))];
  const blame = culprit !== undefined && lanes.includes(culprit) ? `The finding is about lane ${culprit}, which is drawn in bold.` : "";
  const size = { class: "wires", viewBox: `0 0 ${PICTURE_WIDTH + MARGIN + 6} ${height}` };
  return [
    html("p", { class: "access" }, ...prose(access.summary), " ", html("span", { class: "note" }, remark, blame)),
    svg("svg", { ...size, role: "img", "aria-label": access.summary.replaceAll("`", "") }, ...wires, ...crosses, ...cells, ...shapes, ...numbers),
  ];
}
