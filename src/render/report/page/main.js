// The page: its header, and the views of the chosen launch.
import { html, warp } from "./dom.js";
import { player } from "./player.js";
import { scheduling } from "./schedule.js";
import { advice, findingsAndOutput, headlines } from "./summary.js";

/** @type {Run} */
const run = JSON.parse(document.getElementById("data")?.textContent ?? "");
const views = html("div", { class: "views" });
/** @type {ReturnType<typeof player> | null} */
let playing = null;

/** @type {(axes: number[]) => string} */
const shape = ([x, y, z]) => (z > 1 ? `(${x},${y},${z})` : y > 1 ? `(${x},${y})` : String(x));

/** @param {number} index */
function showLaunch(index) {
  const launch = run.launches[index];
  const { totals, detail } = launch;
  warp.size = totals.warp_size ?? 32;
  playing = detail && player(totals, detail);
  const timing = totals.timing ? scheduling(totals.timing, detail?.schedule) : [];
  const parts = [headlines(totals), advice(run, launch, (row) => playing?.showRow(row)), playing?.element ?? null, ...timing];
  views.replaceChildren(...parts.filter((part) => part !== null));
}

function switchTheme() {
  const { dataset } = document.documentElement;
  const isDark = dataset.theme ? dataset.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  dataset.theme = isDark ? "light" : "dark";
}

const titles = run.launches.map(({ totals: { kernel, grid, block }, detail }, index) =>
  html("option", {}, `${index + 1} of ${run.launch_count}: ${kernel}<<<${shape(grid)}, ${shape(block)}>>>${detail ? "" : " (totals)"}`),
);
const launches = html("select", { id: "launch", "aria-label": "Launch", change: () => showLaunch(launches.selectedIndex) }, ...titles);
const theme = html("button", { class: "button", id: "theme", click: switchTheme }, "Light / dark");
document.body.append(html("header", {}, html("h1", {}, run.title), launches, theme), html("main", {}, views, ...findingsAndOutput(run)));
if (run.launches.length) showLaunch(0);

// The arrow keys step wherever they do not already mean something.
document.addEventListener("keydown", (event) => {
  const steps = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
  const isTaken = event.target instanceof Element && event.target.matches("select, [type=range], .timeline, pre");
  if (steps && !isTaken && !event.altKey && !event.metaKey) {
    playing?.move(event.shiftKey ? 10 * steps : steps);
    event.preventDefault();
  }
});
