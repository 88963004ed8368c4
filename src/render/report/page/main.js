// The report: the views of one launch, which the address chooses.
import { fragmentParams, readView, seldom, viewParams } from "./address.js";
import { html, panel, refill, switchTheme } from "./dom.js";
import { Player } from "./player.js";
import { hatchings, scheduling } from "./schedule.js";
import { heatMap } from "./source.js";
import { adviceItems, allClear, branchTable, findingItems, headlines, launchMenu, output } from "./summary.js";

/** @type {Run} */
const run = JSON.parse(document.getElementById("data")?.textContent ?? "");
const views = html("main");
/** @type {Launch | undefined} */
let shown;
/** @type {Player | undefined} */
let player;
/** @type {View} */
let current = { launch: 0 };

const fragment = (/** @type {View} */ view) => `#${new URLSearchParams(viewParams(view))}`;
// In a notebook's frame, a bare fragment would be one of the notebook's address.
const whole = (/** @type {View} */ view) => new URL(fragment(view), location.href);
const address = seldom(() => history.replaceState(null, "", whole(current)));

/** A view that Back returns from. @param {View} view */
function visit(view) {
  address.flush();
  history.pushState(null, "", whole(view));
  showAddress();
}

/** @type {import("./summary.js").Linker} */
function link(view, label) {
  const click = (/** @type {Event} */ event) => {
    if (event instanceof MouseEvent && (event.ctrlKey || event.metaKey || event.shiftKey)) return;
    event.preventDefault();
    visit(view);
    player?.scrubber.focus({ preventScroll: true });
    views.querySelector(".bench")?.scrollIntoView();
  };
  return html("a", { href: fragment(view), click }, label);
}

/** @type {(launch: Launch, detail: Detail) => HTMLElement} */
function bench(launch, detail) {
  const source = heatMap(detail, launch.warp_size, (rows) => {
    player?.showRows(rows);
    if (!rows.includes(player?.recording?.frames[player.at].row ?? -1)) source.mark(rows[0]);
  });
  player = new Player(launch, detail, {
    moved(view, frame) {
      current = view;
      source.mark(frame.row);
      address.soon();
    },
  });
  source.element.classList.add("source-panel");
  const { lanes, graph, stack, access } = player.panels;
  return html("div", { class: "bench" }, player.controls, lanes, graph, source.element, html("div", { class: "side" }, stack, access));
}

/** @param {Launch | undefined} launch */
function showLaunch(launch) {
  player?.play(false);
  [shown, player] = [launch, undefined];
  const items = [...findingItems(run, link), ...(launch ? adviceItems(launch, link) : [])];
  const untimed = launch?.untimed ? html("p", { class: "note" }, launch.untimed) : null;
  const first = panel("Fix first", [], items.length ? html("ol", { class: "advice", tabindex: 0 }, ...items) : null, allClear(run, launch), untimed);
  if (!launch) return refill(views, first, output(run));
  const timing = launch.untimed ? [] : scheduling(launch);
  refill(views, headlines(launch), first, launch.detail && bench(launch, launch.detail), branchTable(launch), ...timing, output(run));
}

function showAddress() {
  address.cancel();
  const view = readView(fragmentParams());
  const launch = run.launches.find(({ index }) => index === view.launch) ?? run.launches[0];
  if (launch !== shown || !launch) showLaunch(launch);
  menu.value = String(launch?.index);
  player?.open(view);
}

const menu = launchMenu(run, (launch) => visit({ launch }));
document.querySelector("header")?.append(...(run.launches.length ? [menu] : []), html("button", { class: "button", click: switchTheme }, "Light / dark"));
document.body.classList.toggle("framed", parent !== window);
document.body.append(views, hatchings());
document.addEventListener("keydown", (event) => player?.press(event));
addEventListener("hashchange", showAddress);
// A browser may put a menu back as it was, whatever the page shows.
addEventListener("pageshow", () => setTimeout(() => (menu.value = String(shown?.index))));
showAddress();
