// The editor, the knobs and one or two columns of results, kept in step with each other.
import { html, refill } from "../../../src/render/report/page/dom.js";
import { Column } from "./column.js";
import { Editor } from "./editor.js";

const SIDES = ["A", "B"];

/**
 * @typedef {object} Listener
 * @property {(text: string) => void} edited
 * @property {() => void} changed Its setup has.
 * @property {(words: string) => void} refused
 */

export class Workbench {
  #tab = "";
  #canRun = false;
  /** How many `.launch` lines the text had when it last ran. @type {number | undefined} */
  #launches;
  #listener;
  #knobRows = html("div", { class: "knob-rows" });
  #columns = html("div", { class: "columns" });

  /** @param {Listener} listener */
  constructor(listener) {
    this.#listener = listener;
    this.editor = new Editor({
      edited: listener.edited,
      refused: listener.refused,
      breakpointsMoved: listener.changed,
      settled: (text, { problems, launches }) => {
        const canRun = problems.every(({ is_warning }) => is_warning);
        // A shape belongs to the first, second or third `.launch` line, and that may now be another.
        if (canRun && launches !== (this.#launches ?? launches)) this.columns.forEach(({ knobs }) => knobs.forgetShapes());
        if (canRun) this.#launches = launches;
        this.#canRun = canRun;
        this.columns.forEach((column) => (canRun ? column.run(text) : column.cannotRun(text)));
      },
    });
    this.columns = [this.#makeColumn()];
    /** The one that the keys move. */
    this.active = this.columns[0];
    this.compare = html("button", { class: "button", title: "Put a second setting beside this one", click: () => this.#toggleComparison() }, "Compare");
    const knobs = html("section", { class: "panel knob-panel", "aria-label": "Knobs" }, this.#knobRows, this.compare);
    this.element = html("main", {}, html("div", { class: "inputs" }, this.editor.element, knobs), this.#columns);
    document.addEventListener("keydown", (event) => this.active.press(event));
  }

  /** @returns {Setup} */
  get setup() {
    const { columns } = this;
    return { settings: columns.map(({ knobs }) => knobs.settings), views: columns.map(({ view }) => view), tab: this.#tab, breakpoints: this.editor.breakpoints };
  }

  /** @type {(text: string, setup: Setup) => void} */
  load(text, { settings, views, tab, breakpoints }) {
    this.#launches = undefined;
    this.#arrange(settings.length);
    this.columns.forEach((column, side) => {
      column.halt();
      [column.knobs.settings, column.view] = [settings[side], views[side]];
    });
    this.#chooseTab(tab);
    this.#columns.scrollTop = 0;
    this.editor.load(text, breakpoints);
  }

  #makeColumn() {
    const column = new Column({
      editor: this.editor,
      changed: () => this.#changed(),
      chooseTab: (key) => this.#chooseTab(key),
      chooseLaunch: (launch) => {
        for (const each of this.columns) {
          each.view = { launch };
          if (this.#canRun) each.run(this.editor.text);
        }
      },
    });
    const activate = () => {
      if (this.active !== column) column.markEditor();
      this.active = column;
    };
    ["focusin", "pointerdown"].forEach((name) => column.element.addEventListener(name, activate));
    return column;
  }

  /** @param {string} key */
  #chooseTab(key) {
    this.#tab = key;
    this.columns.forEach((column) => column.showTab(key));
    this.#listener.changed();
  }

  #changed() {
    for (const { element, figures } of this.columns) {
      const differs = (/** @type {number} */ at) => this.columns.some((other) => other.figures[at]?.value !== figures[at].value);
      element.querySelectorAll(".figure").forEach((figure, at) => figure.classList.toggle("differs", differs(at)));
    }
    this.#listener.changed();
  }

  /** @param {number} count */
  #arrange(count) {
    this.columns.splice(count).forEach((column) => column.close());
    if (this.columns.length < count) this.columns.push(this.#makeColumn());
    this.active = this.columns[0];
    const isComparing = count > 1;
    this.element.classList.toggle("comparing", isComparing);
    this.compare.setAttribute("aria-pressed", String(isComparing));
    const rows = this.columns.map(({ element, knobs, name }, side) => {
      name.textContent = SIDES[side];
      element.setAttribute("aria-label", isComparing ? `Results ${SIDES[side]}` : "Results");
      knobs.element.setAttribute("aria-label", isComparing ? `Knobs ${SIDES[side]}` : "Knobs");
      return html("div", { class: "knob-row" }, html("b", { class: "side" }, SIDES[side]), knobs.element);
    });
    refill(this.#knobRows, ...rows);
    refill(this.#columns, ...this.columns.map(({ element }) => element));
  }

  #toggleComparison() {
    this.#arrange(this.columns.length === 1 ? 2 : 1);
    const [first, second] = this.columns;
    if (second) {
      [second.knobs.settings, second.view] = [first.knobs.settings, first.view];
      second.showTab(this.#tab);
      if (this.#canRun) second.run(this.editor.text);
      else second.cannotRun(this.editor.text);
    }
    this.#changed();
  }
}
