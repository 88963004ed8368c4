// One setting of the knobs, and all that follows from it. Two of these stand side by side to compare.
import { html, panel, refill } from "../../../src/render/report/page/dom.js";
import { Player } from "../../../src/render/report/page/player.js";
import { findingItems, headlines, launchMenu, output } from "../../../src/render/report/page/summary.js";
import { Engine, latestOnly, messageOf, Stopped } from "./engine.js";
import { KnobRow } from "./knobs.js";
import { language } from "./language.js";
import { Status } from "./status.js";
import { TABS } from "./tabs.js";
import { Values } from "./values.js";

/**
 * What a column needs of the page.
 * @typedef {object} Desk
 * @property {import("./editor.js").Editor} editor
 * @property {(column: Column) => void} changed Its knobs, its view or its results have.
 * @property {(launch: number) => void} chooseLaunch
 * @property {(key: string) => void} chooseTab
 */

export class Column {
  /** @type {View} */
  view = { launch: 0 };
  /** @type {Player | undefined} */
  player;
  /** The text that is to run, and the one that the results are of. */
  #text = "";
  #shownText = "";
  /** Whether the worker still has the run that is shown. */
  #isFresh = false;
  /** @type {{ran: Ran, launch: Launch} | undefined} */
  #shown;
  /** Whether a link has been followed, whose access is yet to be brought into view. */
  #isVisiting = false;
  #tab = TABS[0];
  #desk;
  #status = new Status();
  #engine = new Engine((progress) => (this.#status.progress = progress));
  #values = new Values(() => this.#showValues());
  #results = html("div", { class: "results" });
  #tabs = html("div", { class: "tabs", role: "tablist", "aria-label": "Views" });
  #contents = html("div", { class: "contents", role: "tabpanel" });
  #stepping = html("div", { class: "stepping" });
  name = html("b", { class: "side" });

  /** @param {Desk} desk */
  constructor(desk) {
    this.#desk = desk;
    this.knobs = new KnobRow(() => {
      desk.changed(this);
      this.run(this.#text);
    });
    this.element = html("section", { class: "column" }, this.#status.element, this.#results);
    this.#tabs.addEventListener("keydown", (event) => {
      const by = { ArrowLeft: TABS.length - 1, ArrowRight: 1 }[event.key];
      if (!by || event.altKey) return;
      desk.chooseTab(TABS[(TABS.indexOf(this.#tab) + by) % TABS.length].key);
      event.preventDefault();
    });
  }

  get figures() {
    return this.#shown?.launch.figures ?? [];
  }

  /** Whatever it is doing is of no more use. */
  halt() {
    if (this.#engine.isBusy) this.#engine.stop();
    this.player?.play(false);
    this.#status.clear();
    this.#isFresh = false;
    this.#results.classList.add("stale");
  }

  close() {
    this.halt();
    this.#engine.stop();
  }

  /** @param {string} text It has errors, so the last results stay, dimmed. */
  cannotRun(text) {
    this.halt();
    this.#text = text;
    this.#status.failed("The program runs as soon as it has no errors.");
  }

  /**
   * Does work that may be long, under a Stop button. Gives undefined if it was stopped, or failed.
   * @type {<T>(work: Promise<T>, provesLong?: () => void) => Promise<T | undefined>}
   */
  async #watch(work, provesLong) {
    const stop = () => {
      this.#engine.stop();
      this.#isFresh = false;
      this.#results.classList.add("stale");
      this.#status.stopped(() => this.run(this.#text));
    };
    this.#status.running(stop, provesLong);
    try {
      const answer = await work;
      this.#status.clear();
      return answer;
    } catch (error) {
      if (!(error instanceof Stopped)) this.#status.failed(messageOf(error));
    }
  }

  /** @param {"trace" | "counters"} what */
  export(what) {
    return this.#watch(this.#engine.ask(what, { text: this.#text, settings: this.knobs.settings }));
  }

  /** @type {(text: string) => Promise<void>} */
  async run(text) {
    this.halt();
    this.#text = text;
    const { settings } = this.knobs;
    // The knobs may be the way out of a long run, so they cannot wait for its end.
    const showKnobs = async () => {
      const knobs = await language.ask("knobs", { text, settings }).catch(() => null);
      if (knobs && !this.#isFresh && text === this.#text && settings === this.knobs.settings) this.knobs.show(knobs);
    };
    const answer = await this.#watch(this.#engine.ask("run", { text, settings, launch: this.view.launch }), showKnobs);
    if (!answer) return;
    this.knobs.show(answer.knobs);
    if ("error" in answer) return this.#status.failed(answer.error);
    const launch = answer.run.launches.find(({ index }) => index === this.view.launch);
    if (!launch && !answer.run.launch_count) return this.#status.failed("Nothing was launched.");
    if (!launch) {
      this.view = { launch: answer.run.launch_count - 1 };
      return this.run(text);
    }
    [this.#shownText, this.#isFresh] = [text, true];
    this.#show(answer, launch);
  }

  /** @param {View} view */
  visit(view) {
    this.#desk.chooseTab("");
    this.#isVisiting = true;
    if (view.launch === this.#shown?.launch.index) {
      this.player?.open(view);
    } else {
      this.#desk.chooseLaunch(view.launch);
      this.view = view;
    }
    this.player?.scrubber.focus({ preventScroll: true });
  }

  /** @type {import("../../../src/render/report/page/summary.js").Linker} */
  #link = (view, label) => html("button", { class: "link", click: () => this.visit(view) }, label);

  /** @type {(ran: Ran, launch: Launch) => void} */
  #show(ran, launch) {
    const hadFocus = this.#results.contains(document.activeElement);
    const speed = this.player?.speed.selectedIndex;
    this.player?.play(false);
    this.#shown = { ran, launch };
    this.#values = new Values(() => this.#showValues());
    this.player = this.#makePlayer(launch);
    if (this.player) {
      const { lanes, graph, stack, access } = this.player.panels;
      this.player.speed.selectedIndex = speed ?? this.player.speed.selectedIndex;
      refill(this.#stepping, this.player.controls, lanes, graph, stack, this.#values.registers, access, this.#values.memory);
    }
    const menu = launchMenu(ran.run, this.#desk.chooseLaunch);
    menu.value = String(launch.index);
    const findings = findingItems(ran.run, this.#link);
    const tab = (/** @type {(typeof TABS)[number]} */ { key, title }) => html("button", { role: "tab", click: () => this.#desk.chooseTab(key) }, title(ran));
    refill(this.#tabs, ...TABS.map(tab));
    refill(
      this.#results,
      headlines(launch),
      findings.length ? panel("Findings", [], html("ol", { class: "advice" }, ...findings)) : null,
      output(ran.run),
      html("div", { class: "bar" }, this.name, this.#tabs, menu),
      this.#contents,
    );
    this.#results.classList.remove("stale");
    this.showTab(this.#tab.key);
    this.player?.open(this.view);
    if (hadFocus) menu.focus({ preventScroll: true });
    this.#desk.changed(this);
  }

  /** @param {Launch} launch */
  #makePlayer(launch) {
    if (!launch.detail) return undefined;
    /** @type {Player} */
    const player = new Player(launch, launch.detail, {
      breakpoints: () => this.#desk.editor.breakpoints,
      record: async (block, warp, first) => (this.#isFresh && (await this.#watch(this.#engine.ask("record", { block, warp, first })))) || null,
      moved: (view) => {
        if (player !== this.player || !this.#isFresh) return;
        this.view = view;
        this.markEditor();
        this.#showValues();
        this.#desk.changed(this);
      },
    });
    return player;
  }

  markEditor() {
    const { recording, at = 0 } = this.player ?? {};
    if (!recording || this.#shownText !== this.#desk.editor.text) return;
    const stack = recording.stacks[recording.frames[at].stack];
    this.#desk.editor.mark(stack.map(([line, , isJoin], depth) => ({ line, role: depth === 0 ? "runs" : isJoin ? "joins" : "waits" })));
  }

  #showValues = latestOnly(async () => {
    const [values, { recording, at = 0 } = {}] = [this.#values, this.player];
    if (!recording || !this.#isFresh) return;
    const { block, warp, first, frames } = recording;
    this.#stepping.setAttribute("aria-busy", "true");
    const state = await this.#engine.ask("state", { block, warp, step: first + at, starts: values.starts }).catch((error) => {
      if (!(error instanceof Stopped)) this.#status.failed(messageOf(error));
    });
    if (!state) return;
    values.show(state, frames[at]);
    this.#stepping.removeAttribute("aria-busy");
    if (this.#isVisiting && frames[at].touch) this.player?.panels.access.scrollIntoView({ block: "nearest" });
    this.#isVisiting &&= this.player?.at !== at;
  });

  /** @param {string} key */
  showTab(key) {
    const hadFocus = this.#tabs.contains(document.activeElement);
    this.#tab = TABS.find((tab) => tab.key === key) ?? TABS[0];
    if (!this.#shown) return;
    this.#tabs.querySelectorAll("button").forEach((button, at) => {
      const isChosen = TABS[at] === this.#tab;
      button.setAttribute("aria-selected", String(isChosen));
      button.tabIndex = isChosen ? 0 : -1;
      if (isChosen && hadFocus) button.focus();
    });
    const showRows = (/** @type {number[]} */ [row]) => this.visit({ ...this.view, lane: undefined, row });
    const subject = { ...this.#shown, isTurned: Object.keys(this.knobs.settings).length > 0, link: this.#link, showRows, showLine: (/** @type {number} */ line) => this.#desk.editor.goTo(line) };
    this.#contents.setAttribute("aria-label", this.#tab.title(this.#shown.ran));
    refill(this.#contents, ...(this.#tab.contents?.(subject) ?? [this.#stepping]));
    if (!this.#tab.contents && this.player?.recording) this.player.picture.mark(this.player.at);
  }

  /** @param {KeyboardEvent} event */
  press(event) {
    if (!this.#tab.contents) this.player?.press(event);
  }
}
