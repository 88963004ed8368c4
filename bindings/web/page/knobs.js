// One row of knobs. The engine says which there are.
import { html, refill } from "../../../src/render/report/page/dom.js";

export class KnobRow {
  /** @type {Settings} */
  settings = {};
  /** By key. They are kept, so that the one being turned keeps the focus. @type {Map<string, HTMLInputElement | HTMLSelectElement>} */
  #controls = new Map();
  #turned;

  /** @param {() => void} turned */
  constructor(turned) {
    this.#turned = turned;
    const click = () => {
      this.settings = {};
      this.element.querySelector("select")?.focus();
      turned();
    };
    this.reset = html("button", { class: "link reset", click }, "Reset");
    this.element = html("div", { class: "knobs", role: "group" });
  }

  /** @param {Knob} knob */
  #make({ key, choices }) {
    const change = () => {
      const value = control.value.trim();
      this.settings = Object.fromEntries(Object.entries({ ...this.settings, [key]: value }).filter(([, it]) => it !== ""));
      this.#turned();
    };
    const control = choices.length
      ? html("select", { name: key, change }, ...choices.map((choice) => html("option", {}, choice)))
      : html("input", { name: key, type: "text", maxlength: 80, placeholder: "none", autocomplete: "off", spellcheck: "false", change });
    return control;
  }

  forgetShapes() {
    this.settings = Object.fromEntries(Object.entries(this.settings).filter(([key]) => !/^(grid|block)\./.test(key)));
  }

  /** @param {Knob[]} knobs */
  show(knobs) {
    if (String(knobs.map(({ key }) => key)) !== String([...this.#controls.keys()])) {
      const focused = document.activeElement;
      this.#controls = new Map(knobs.map((knob) => [knob.key, this.#controls.get(knob.key) ?? this.#make(knob)]));
      refill(this.element, ...knobs.map(({ key, label }) => html("label", {}, html("span", {}, label), this.#controls.get(key) ?? null)), this.reset);
      if (focused instanceof HTMLElement && this.element.contains(focused)) focused.focus();
    }
    for (const { key, value } of knobs) {
      const control = this.#controls.get(key);
      const isBeingTyped = control instanceof HTMLInputElement && control === document.activeElement && control.value !== "" && control.value !== control.defaultValue;
      if (control instanceof HTMLInputElement) control.defaultValue = value;
      if (control && !isBeingTyped) control.value = value;
      control?.parentElement?.classList.toggle("turned", key in this.settings);
    }
    this.reset.hidden = !Object.keys(this.settings).length;
  }
}
