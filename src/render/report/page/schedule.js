// The scheduler's timeline, the stalls, and the limits on occupancy.
import { counted, grouped, html, panel, percent, scroller, svg } from "./dom.js";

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
const NAMES_WIDTH = 76;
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

/**
 * @param {Schedule} schedule
 * @param {HTMLOutputElement} readout
 * @returns {SVGElement}
 */
function timeline({ warps, cycles }, readout) {
  const [scale, pitch] = [Math.max(2, Math.min(28, Math.floor(1150 / cycles))), warps.length > 16 ? 11 : 18];
  /** @type {Map<string, string>} */
  const paths = new Map();
  const names = warps.map(([block, warp, spans], row) => {
    for (const [first, count, doing] of spans) {
      paths.set(doing, `${paths.get(doing) ?? ""}M${NAMES_WIDTH + first * scale} ${AXIS_HEIGHT + row * pitch}h${count * scale}v${pitch - 2}h${-count * scale}z`);
    }
    return svg("text", { x: NAMES_WIDTH - 6, y: AXIS_HEIGHT + row * pitch + pitch / 2 + 3, "text-anchor": "end" }, `b${block} w${warp}`);
  });
  const every = [1, 5, 10, 25, 50].find((count) => count * scale >= 24 + 3 * count) ?? 50;
  const ticks = [...Array(Math.ceil(cycles / every)).keys()].map((at) => svg("text", { x: NAMES_WIDTH + at * every * scale + 2, y: 11 }, String(at * every)));
  const shapes = [...paths].map(([doing, d]) => svg("path", { d, fill: `url(#state-${doing})` }));
  const size = { width: NAMES_WIDTH + cycles * scale + 30, height: AXIS_HEIGHT + warps.length * pitch };
  const heading = svg("text", { x: NAMES_WIDTH - 6, y: 11, "text-anchor": "end" }, "cycle");
  const drawn = svg("svg", { ...size, role: "img", "aria-label": "What each warp does in each cycle" }, heading, ...ticks, ...names, ...shapes);
  drawn.addEventListener("mousemove", (event) => {
    const { left, top } = drawn.getBoundingClientRect();
    const cycle = Math.floor((event.clientX - left - NAMES_WIDTH) / scale);
    const [block, warp, spans] = warps[Math.floor((event.clientY - top - AXIS_HEIGHT) / pitch)] ?? [0, 0, []];
    const span = spans.find(([first, count]) => first <= cycle && cycle < first + count);
    readout.value = span ? `Cycle ${cycle}, block ${block}, warp ${warp}: ${spaced(span[2])} at line ${span[3]}` : "";
  });
  return drawn;
}

/** @type {(headings: string[], rows: Child[][]) => HTMLElement} */
const table = (headings, rows) =>
  html(
    "table",
    { class: "plain" },
    html("thead", {}, html("tr", {}, ...headings.map((name) => html("th", { scope: "col" }, name)))),
    html("tbody", {}, ...rows.map(([name, ...cells]) => html("tr", {}, html("th", { scope: "row" }, name), ...cells.map((cell) => html("td", {}, cell))))),
  );

/**
 * @param {Timing} timing
 * @param {Schedule | undefined} schedule
 * @returns {Child[]}
 */
export function scheduling(timing, schedule) {
  const stalls = Object.entries(timing.stalls).filter(([, cycles]) => cycles > 0).sort(([, a], [, b]) => b - a);
  const waited = stalls.reduce((all, [, cycles]) => all + cycles, 0);
  const named = (/** @type {string} */ key) => html("span", { class: "key" }, swatch(key), spaced(key));
  const { limits, blocks_per_sm, warps_per_sm, occupancy, registers } = timing.limits;
  const readout = html("output", { class: "note" });
  const legend = html("p", { class: "legend" }, ...["issue", ...stalls.map(([key]) => key)].map(named));
  const isWhole = schedule?.cycles === timing.cycles - timing.launch_cycles;
  return [
    svg("svg", { width: 0, height: 0, class: "patterns", "aria-hidden": "true" }, svg("defs", {}, ...[...HATCHES.keys()].map(pattern))),
    schedule?.cycles
      ? panel(
          `Scheduler of ${timing.machine}`,
          [html("span", { class: "note" }, `SM 0, ${isWhole ? "all" : "the first"} ${counted(schedule.cycles, "cycle")}`), readout],
          legend,
          scroller("Timeline", "timeline", timeline(schedule, readout)),
        )
      : null,
    html(
      "div",
      { class: "pair" },
      panel("Stalls", [], stalls.length ? table(["Warps wait for", "Cycles", "Share"], stalls.map(([key, cycles]) => [named(key), grouped(cycles), percent(cycles / waited)])) : "No warp waited."),
      panel(
        "Occupancy",
        [],
        table(
          ["Limit", "An SM has", "A block takes", "Room for", ""],
          limits.map(({ resource, per_sm, per_block, blocks, binds }) => [resource, grouped(per_sm), grouped(per_block), blocks === null ? "any" : grouped(blocks), binds ? html("b", {}, "← binds") : ""]),
        ),
        html("p", {}, `An SM holds ${counted(blocks_per_sm, "block")} and ${counted(warps_per_sm, "warp")} (${percent(occupancy)}) at ${counted(registers, "register")} a thread. `,
          `This launch achieves ${percent(timing.achieved_occupancy)}, in ${counted(timing.waves, "wave")}.`),
      ),
    ),
  ];
}
