// The scheduler's timeline, its table of cycles, the stalls, and the limits on occupancy.
import { counted, grouped, html, panel, percent, prose, reveal, scroller, svg, table, upTo } from "./dom.js";

/** Each state has a hatching of its own, so that colour is never the only sign of it. */
const HATCHES = new Map([
  ["issue", ""],
  ["global_memory", "M0 6L6 0"],
  ["shared_memory", "M0 0L6 6"],
  ["dependency", "M0 3H6"],
  ["barrier", "M3 0V6"],
  ["branch", "M0 6L6 0M0 0L6 6"],
  ["memory_port", "M0 3H6M3 0V6"],
  ["unit_busy", "M1 3H3"],
  ["not_selected", ""],
  ["block_start", "M3 2V4"],
]);
const NAMES_WIDTH = 64;
const AXIS_HEIGHT = 18;

/** @type {(key: string) => string} */
const spaced = (key) => key.replace("_", " ");

/** @type {(key: string) => SVGElement} */
const pattern = (key) =>
  svg(
    "pattern",
    { id: `state-${key}`, width: 6, height: 6, patternUnits: "userSpaceOnUse" },
    svg("rect", { width: 6, height: 6, style: `fill:var(--${key.replace("_", "-")})` }),
    svg("path", { class: "hatch", d: HATCHES.get(key) || "M0 0" }),
  );

/** @type {(key: string) => SVGElement} */
const swatch = (key) => svg("svg", { width: 22, height: 12, "aria-hidden": "true" }, svg("rect", { width: 22, height: 12, fill: `url(#state-${key})` }));

/** A page has these once, outside anything that it hides. */
export const hatchings = () => svg("svg", { width: 0, height: 0, class: "patterns", "aria-hidden": "true" }, svg("defs", {}, ...[...HATCHES.keys()].map(pattern)));

/**
 * The cycles and the warps' names are drawings of their own, which stay in view.
 * @param {Schedule} schedule
 * @param {HTMLOutputElement} readout
 * @returns {HTMLElement}
 */
function timeline({ warps, cycles }, readout) {
  const scale = Math.max(2, Math.min(17, Math.floor(1100 / cycles)));
  const pitch = warps.length > 16 ? 12 : 18;
  const [width, height] = [cycles * scale + 16, warps.length * pitch];
  /** @type {Map<string, string>} */
  const paths = new Map();
  const names = warps.map(([block, warp, spans], row) => {
    for (const [first, count, doing] of spans) {
      paths.set(doing, `${paths.get(doing) ?? ""}M${first * scale} ${row * pitch}h${count * scale}v${pitch - 2}h${-count * scale}z`);
    }
    return svg("text", { x: NAMES_WIDTH - 6, y: row * pitch + pitch / 2 + 3, "text-anchor": "end" }, `b${block} w${warp}`);
  });
  const every = [1, 5, 10, 25, 50].find((count) => count * scale >= 13 + 3 * count) ?? 50;
  const ticks = upTo(Math.ceil(cycles / every)).map((at) => svg("text", { x: at * every * scale + 2, y: 11 }, String(at * every)));
  const cursor = svg("rect", { class: "cursor", width: scale, height: pitch - 2, visibility: "hidden" });
  const shapes = [...paths].map(([doing, d]) => svg("path", { d, fill: `url(#state-${doing})` }));
  const drawn = svg("svg", { width, height, role: "img", "aria-label": "What each warp does in each cycle" }, ...shapes, cursor);
  const corner = svg("svg", { class: "corner", width: NAMES_WIDTH, height: AXIS_HEIGHT }, svg("text", { x: NAMES_WIDTH - 6, y: 11, "text-anchor": "end" }, "cycle"));
  const axes = [svg("svg", { class: "ticks", width, height: AXIS_HEIGHT }, ...ticks), svg("svg", { class: "names", width: NAMES_WIDTH, height }, ...names)];
  const box = scroller("Timeline. The arrow keys move through it.", "timeline", html("div", {}, corner, ...axes, drawn));

  let [cycle, row] = [0, 0];
  /** @type {(toCycle: number, toRow: number) => void} */
  const point = (toCycle, toRow) => {
    cycle = Math.max(0, Math.min(toCycle, cycles - 1));
    row = Math.max(0, Math.min(toRow, warps.length - 1));
    const [block, warp, spans] = warps[row];
    const span = spans.find(([first, count]) => first <= cycle && cycle < first + count);
    const doing = span?.[2] === "issue" ? `issues line ${span[3]}` : span ? `waits at line ${span[3]} (${spaced(span[2])})` : "is not on the SM";
    readout.value = `Cycle ${grouped(cycle)}: block ${block}, warp ${warp} ${doing}`;
    Object.entries({ x: cycle * scale, y: row * pitch, visibility: "visible" }).forEach(([name, value]) => cursor.setAttribute(name, String(value)));
  };
  drawn.addEventListener("pointermove", (event) => {
    const { left, top } = drawn.getBoundingClientRect();
    point(Math.floor((event.clientX - left) / scale), Math.floor((event.clientY - top) / pitch));
  });
  box.addEventListener("focus", () => point(cycle, row));
  box.addEventListener("keydown", (event) => {
    const far = event.shiftKey ? 10 : 1;
    const by = { ArrowLeft: [-far, 0], ArrowRight: [far, 0], ArrowUp: [0, -far], ArrowDown: [0, far], Home: [-cycles, 0], End: [cycles, 0] }[event.key];
    if (!by || event.altKey) return;
    point(cycle + by[0], row + by[1]);
    reveal(box, cursor);
    event.preventDefault();
  });
  return box;
}

/** @type {(key: string) => HTMLElement} */
const stateName = (key) => html("span", { class: "key" }, swatch(key), spaced(key));

/** @type {(timing: Timing, stalls: [string, number][], schedule: Schedule | undefined) => Child[]} */
function schedulePanels(timing, stalls, schedule) {
  const title = `Scheduler of ${timing.machine}`;
  const bound = html("p", {}, ...prose(timing.bound));
  if (!schedule?.cycles) return [panel(title, [], bound)];
  const part = (/** @type {number} */ count) =>
    html("span", { class: "note" }, `SM 0, ${count === timing.cycles - timing.launch_cycles ? "all" : "the first"} ${counted(count, "cycle")}`);
  const readout = html("output", { class: "note pointed" });
  const legend = html("p", { class: "legend" }, ...["issue", ...stalls.map(([key]) => key)].map(stateName));
  const [headings, ...rows] = schedule.table;
  const cycles = table("Cycles", headings, rows);
  cycles.classList.add("cycles");
  return [
    panel(title, [part(schedule.cycles)], bound, legend, timeline(schedule, readout), readout),
    panel("Cycle by cycle", [part(schedule.table_cycles)], cycles),
  ];
}

/** @type {(timing: Timing) => HTMLElement} */
function occupancyPanel({ limits: { limits, blocks_per_sm, warps_per_sm, occupancy, registers }, achieved_occupancy, waves }) {
  const rows = limits.map(({ resource, per_sm, per_block, blocks, binds }) => {
    const room = blocks === null ? "any" : grouped(blocks);
    return [resource, grouped(per_sm), grouped(per_block), binds ? html("b", {}, `binds at ${room}`) : room];
  });
  const holds = `An SM holds ${counted(blocks_per_sm, "block")} and ${counted(warps_per_sm, "warp")} (${percent(occupancy)}) at ${counted(registers, "register")} a thread.`;
  const achieves = `This launch achieves ${percent(achieved_occupancy)}, in ${counted(waves, "wave")}.`;
  return panel("Occupancy", [], table("Occupancy", ["Limit", "An SM has", "A block takes", "Room for"], rows), html("p", {}, holds, " ", achieves));
}

/** @type {(launch: Launch) => Child[]} */
export function scheduling({ totals: { timing }, detail, untimed }) {
  if (!timing) return [panel("Scheduler", [], html("p", { class: "untimed" }, ...prose(untimed ?? "")))];
  const stalls = Object.entries(timing.stalls).filter(([, cycles]) => cycles > 0).sort(([, a], [, b]) => b - a);
  const waited = stalls.reduce((all, [, cycles]) => all + cycles, 0);
  const rows = stalls.map(([key, cycles]) => [stateName(key), grouped(cycles), percent(cycles / waited)]);
  const stallPanel = panel("Stalls", [], rows.length ? table("Stalls", ["Warps wait for", "Cycles", "Share"], rows) : "No warp waited.");
  return [...schedulePanels(timing, stalls, detail?.schedule), html("div", { class: "halves" }, stallPanel, occupancyPanel(timing))];
}
