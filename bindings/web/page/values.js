// Registers across the lanes, and memory, just after a step.
import { counted, html, lanesOf, panel, refill, reveal, scroller } from "../../../src/render/report/page/dom.js";

/** @type {(numbers: number[], corner: string, rows: HTMLElement[]) => HTMLElement} */
const grid = (numbers, corner, rows) =>
  html(
    "table",
    { class: "values" },
    html("thead", {}, html("tr", {}, html("th", { scope: "col" }, corner), ...numbers.map((number) => html("th", { scope: "col" }, String(number))))),
    html("tbody", {}, ...rows),
  );

/** @type {(row: ValueRow, heading: Child[], isIdle: (index: number) => boolean) => HTMLElement} */
function valueRow({ start, values, touched }, heading, isIdle) {
  const cell = (/** @type {string} */ value, /** @type {number} */ at) => html("td", { class: touched.includes(start + at) ? "touched" : isIdle(at) ? "idle" : null }, value || "·");
  return html("tr", {}, html("th", { scope: "row" }, ...heading), ...values.map(cell));
}

export class Values {
  /** By an array's name: the element that the reader has asked to start at. @type {Record<string, number>} */
  starts = Object.create(null);
  /** By name. They are kept, so that they keep their focus and their scrolling. @type {Map<string, {element: HTMLElement, box: HTMLElement, about: HTMLElement, from: HTMLInputElement}>} */
  #arrays = new Map();
  #registers = scroller("Registers", "");
  #about = html("span", { class: "note" });
  #memory = html("div");
  #wanted;

  /** @param {() => void} wanted Told when other elements are asked for. */
  constructor(wanted) {
    this.#wanted = wanted;
    const key = (/** @type {string} */ words) => html("span", { class: "note" }, html("span", { class: "touched" }, "boxed"), words);
    this.registers = panel("Registers after this step", [this.#about, key(" were just written")], this.#registers);
    this.memory = panel("Memory after this step", [key(" were just accessed")], this.#memory);
    this.registers.classList.add("registers-panel");
    this.memory.classList.add("memory-panel");
  }

  /** @param {string} name */
  #makeArray(name) {
    const change = () => {
      if (from.value && from.validity.valid) this.starts[name] = from.valueAsNumber;
      else delete this.starts[name];
      this.#wanted();
    };
    const from = html("input", { type: "number", min: 0, max: 2 ** 31, "aria-label": `${name} from element`, change });
    const [box, about] = [scroller(name, ""), html("span", { class: "note" })];
    const heading = html("div", { class: "heading" }, html("code", {}, name), about, html("label", { class: "note" }, "from ", from));
    return { element: html("div", { class: "array" }, heading, box), box, about, from };
  }

  /** @type {(state: WarpState, frame: Frame) => void} */
  show({ call, registers, registers_left_out, arrays }, frame) {
    const active = lanesOf(frame.active);
    const rows = registers.map((row) => valueRow(row, [row.name, " ", html("span", { class: "note" }, row.about)], (lane) => !active.includes(lane)));
    refill(this.#registers, rows.length ? grid([...registers[0].values.keys()], "lane", rows) : html("p", { class: "note" }, "This function has no registers."));
    this.#about.textContent = [call, registers_left_out && `without ${counted(registers_left_out, "other")}`].filter(Boolean).join(", ");

    if (!arrays.length || String(arrays.map(({ name }) => name)) !== String([...this.#arrays.keys()])) {
      this.#arrays = new Map(arrays.map(({ name }) => [name, this.#arrays.get(name) ?? this.#makeArray(name)]));
      refill(this.#memory, ...[...this.#arrays.values()].map(({ element }) => element), arrays.length ? null : html("p", { class: "note" }, "There is no buffer or shared array."));
    }
    for (const row of arrays) {
      const { box, about, from } = this.#arrays.get(row.name) ?? this.#makeArray(row.name);
      about.textContent = row.about;
      from.placeholder = String(row.start);
      refill(box, grid(row.values.map((_, at) => row.start + at), "index", [valueRow(row, ["value"], () => false)]));
      const first = box.querySelector(".touched");
      if (first) reveal(box, first);
    }
  }
}
