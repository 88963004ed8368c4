// The program that is open, and the menu of all others. An example never changes: an edit makes a draft.
import { html, refill } from "../../../src/render/report/page/dom.js";
import { cargo } from "./engine.js";
import { example } from "./link.js";
import { allDrafts, deleteDraft, loadDraft, newDraftKey, remember, saveDraft } from "./storage.js";

/** @type {(draft: import("./storage.js").Draft) => Program} */
export const ofDraft = ({ key, name, text }) => ({ name, text, draft: key });

/** Its number, and the first line of its comment. @type {(example: Example) => string} */
function exampleTitle({ name, text }) {
  const number = /^\d+/.exec(name)?.[0];
  return `${number ? `${Number(number)}. ` : ""}${text.slice(0, text.indexOf("\n")).replace(/^\/\/ /, "").replaceAll("`", "")}`;
}

export class Library {
  /** @type {Program} */
  program = { name: "", text: "" };
  /** As it was opened. */
  #original = this.program;
  /** Whether the browser has refused to keep the draft. */
  isUnsaved = false;

  /** @param {(program: Program) => void} choose */
  constructor(choose) {
    const change = () => {
      const { value } = this.menu;
      const draft = loadDraft(value);
      if (draft) choose(ofDraft(draft));
      else if (cargo.examples.some(({ name }) => name === value)) choose(example(value));
      this.fill();
    };
    this.menu = html("select", { class: "programs", "aria-label": "Program", autocomplete: "off", change });
  }

  /** @param {Program} program */
  open(program) {
    this.program = this.#original = program;
    this.isUnsaved = false;
    remember("last", program.draft ?? "");
    this.fill();
  }

  /** An edit that is undone leaves no draft behind. @param {string} text */
  edit(text) {
    const { name, draft } = this.program;
    if (draft && !this.#original.draft && text === this.#original.text) {
      deleteDraft(draft);
      return this.open(this.#original);
    }
    const key = draft ?? newDraftKey();
    this.program = { name, text, draft: key };
    this.isUnsaved = !saveDraft(key, this.program);
    remember("last", key);
    if (!draft) this.fill();
  }

  /** It becomes a draft, if it was none. @param {string} name */
  rename(name) {
    this.program = this.#original = { name, text: this.program.text, draft: this.program.draft ?? newDraftKey() };
  }

  fill() {
    const { program } = this;
    const when = (/** @type {number} */ time) => new Date(time).toLocaleString([], { dateStyle: "medium", timeStyle: "medium" });
    const own = allDrafts().map(({ key, name, time }) => html("option", { value: key }, `${name} (yours, ${key === program.draft ? "open" : when(time)})`));
    const value = program.example ?? program.draft ?? "";
    if (!program.example && !loadDraft(value)) own.unshift(html("option", { value }, `${program.name} (${program.draft ? "not kept" : "from a link"})`));
    const groups = [...Map.groupBy(cargo.examples, ({ group }) => group)].map(([label, examples]) =>
      html("optgroup", { label }, ...examples.map((it) => html("option", { value: it.name }, exampleTitle(it)))),
    );
    refill(this.menu, own.length ? html("optgroup", { label: "Your programs" }, ...own) : null, ...groups);
    this.menu.value = value;
  }
}
