// The editor, and the list of problems under it.
import { acceptCompletion, startCompletion } from "@codemirror/autocomplete";
import { defaultKeymap, history, historyKeymap, insertNewlineKeepIndent } from "@codemirror/commands";
import { setDiagnostics } from "@codemirror/lint";
import { searchKeymap } from "@codemirror/search";
import { EditorState } from "@codemirror/state";
import { activateHover, EditorView, highlightSpecialChars, keymap, tooltips } from "@codemirror/view";
import { html, prose, refill, sentence } from "../../../src/render/report/page/dom.js";
import { latestOnly, messageOf } from "./engine.js";
import { changeOf, language, languageSupport, rangeOf, setHighlights } from "./language.js";
import { breakpointLines, margin, setBreakpoints, setStands } from "./margin.js";

/** Milliseconds without a keystroke, after which errors are shown and the program runs. */
const PAUSE = 350;
export const TEXT_LETTERS = 2_000_000;

/**
 * @typedef {object} Listener
 * @property {(text: string) => void} edited
 * @property {() => void} breakpointsMoved
 * @property {(text: string, analysis: Analysis) => void} settled The typing has paused.
 * @property {(words: string) => void} refused
 */

/** @type {(message: string) => Child[]} */
function explanation(message) {
  const [first, ...more] = message.split("\n");
  return [...prose(sentence(first)), ...more.map((line) => html("span", { class: "note" }, " ", ...prose(sentence(line))))];
}

export class Editor {
  isPtx = false;
  /** @type {Problem[]} */
  #problems = [];
  /** When the last key was pressed. */
  #typed = 0;
  /** @type {ReturnType<typeof setTimeout> | undefined} */
  #pause;
  #listener;
  #extensions;

  /** @param {Listener} listener */
  constructor(listener) {
    this.#listener = listener;
    const always = (/** @type {() => unknown} */ act) => () => (act(), true);
    this.#extensions = [
      margin,
      languageSupport,
      history(),
      highlightSpecialChars(),
      EditorView.lineWrapping,
      tooltips({ parent: document.body }),
      keymap.of([
        { key: "Tab", run: acceptCompletion },
        { key: "Enter", run: insertNewlineKeepIndent },
        { key: "Mod-.", run: (view) => this.#fixNear(view.state.selection.main.head) || startCompletion(view) },
        { key: "F1", run: always(() => activateHover(this.view, this.view.state.selection.main.head, 1)) },
        { key: "Shift-Alt-f", run: always(() => this.format()) },
        ...defaultKeymap,
        ...historyKeymap,
        ...searchKeymap,
      ]),
      EditorState.languageData.of(() => [{ commentTokens: { line: "//" } }]),
      EditorState.changeFilter.of(({ newDoc }) => newDoc.length <= TEXT_LETTERS || (listener.refused("That is too much text for the playground."), false)),
      EditorView.contentAttributes.of({ "aria-label": "The program", tabindex: "0" }),
      EditorView.updateListener.of(({ docChanged, state, transactions }) => {
        if (docChanged) this.#edited(state.doc.toString(), transactions.some((it) => it.isUserEvent("input") || it.isUserEvent("delete")));
        if (transactions.some(({ effects }) => effects.some((effect) => effect.is(setBreakpoints)))) listener.breakpointsMoved();
      }),
    ];
    this.view = new EditorView();
    this.list = html("ul", { class: "problems", "aria-label": "Problems", "aria-live": "polite" });
    this.element = html("section", { class: "panel editor", "aria-label": "Editor" }, this.view.dom, this.list);
  }

  get text() {
    return this.view.state.doc.toString();
  }

  get breakpoints() {
    return breakpointLines(this.view.state);
  }

  /** Another program, with a history of its own. @type {(text: string, breakpoints: number[]) => void} */
  load(text, breakpoints) {
    this.view.setState(EditorState.create({ doc: text, extensions: this.#extensions }).update({ effects: setBreakpoints.of(breakpoints) }).state);
    this.view.scrollDOM.scrollTo(0, 0);
    this.#changed(false);
  }

  /** @type {(text: string, isTyped: boolean) => void} */
  #edited(text, isTyped) {
    this.#listener.edited(text);
    this.#changed(isTyped);
  }

  /** @param {boolean} isTyped */
  #changed(isTyped) {
    this.#typed = isTyped ? performance.now() : -PAUSE;
    // Their places are those of the old text.
    this.#problems = [];
    this.list.querySelectorAll("button").forEach((button) => (button.disabled = true));
    clearTimeout(this.#pause);
    this.#analyze();
  }

  #analyze = latestOnly(async () => {
    const { doc } = this.view.state;
    const analysis = await language.ask("analyze", { text: doc.toString() }).catch((error) => this.#listener.refused(sentence(messageOf(error))));
    if (!analysis || doc !== this.view.state.doc) return;
    this.isPtx = analysis.is_ptx;
    this.view.dispatch({ effects: setHighlights.of(analysis.highlights) });
    const settle = () => {
      this.#showProblems(analysis.problems);
      this.#listener.settled(doc.toString(), analysis);
    };
    this.#pause = setTimeout(settle, this.#typed + PAUSE - performance.now());
  });

  /** @param {Problem[]} problems */
  #showProblems(problems) {
    const { view } = this;
    const { doc } = view.state;
    this.#problems = problems;
    const apply = (/** @type {Edit} */ edit) => doc === view.state.doc && this.#apply([edit]);
    const diagnostics = problems.map(({ range, is_warning, message, fix }) => ({
      ...rangeOf(doc, range),
      severity: /** @type {"warning" | "error"} */ (is_warning ? "warning" : "error"),
      message,
      renderMessage: () => html("span", {}, ...explanation(message)),
      actions: fix ? [{ name: fix.title.replaceAll("`", ""), apply: () => apply(fix.edit) }] : [],
    }));
    view.dispatch(setDiagnostics(view.state, diagnostics));
    const item = (/** @type {Problem} */ { range, is_warning, message, fix }) => {
      const place = html("button", { class: "link", click: () => this.goTo(range.start.line + 1) }, `${is_warning ? "Warning" : "Error"} on line ${range.start.line + 1}`);
      const mend = fix && html("button", { class: "button fix", click: () => apply(fix.edit) }, ...prose(fix.title));
      return html("li", { class: is_warning ? "warning" : "error" }, place, " ", ...explanation(message), " ", mend);
    };
    const { clientHeight } = this.list;
    refill(this.list, ...problems.map(item));
    // A longer list must not cover the line that is being typed.
    if (view.hasFocus && this.list.clientHeight > clientHeight) view.dispatch({ scrollIntoView: true });
  }

  /** @param {Edit[]} edits */
  #apply(edits) {
    const changes = edits.map((edit) => changeOf(this.view.state.doc, edit));
    const [only] = changes.length === 1 ? changes : [];
    this.view.dispatch({ changes, ...(only && { selection: { anchor: only.from + only.insert.length }, scrollIntoView: true }) });
    this.view.focus();
  }

  /** Makes the fix that is nearest to an offset, and says whether there was any. @param {number} offset */
  #fixNear(offset) {
    const distance = (/** @type {Edit} */ { range }) => Math.abs(rangeOf(this.view.state.doc, range).from - offset);
    const [nearest] = this.#problems.flatMap(({ fix }) => fix?.edit ?? []).sort((a, b) => distance(a) - distance(b));
    if (nearest) this.#apply([nearest]);
    return Boolean(nearest);
  }

  async format() {
    const { doc } = this.view.state;
    const edits = await language.ask("format", { text: doc.toString() }).catch((error) => this.#listener.refused(sentence(messageOf(error))));
    if (edits && doc === this.view.state.doc) this.#apply(edits);
  }

  /** @param {number} line */
  goTo(line) {
    const { doc } = this.view.state;
    this.view.dispatch({ selection: { anchor: doc.line(Math.min(line, doc.lines)).to }, scrollIntoView: true });
    this.view.focus();
  }

  /** It scrolls only itself, and never away from someone who types. @param {import("./margin.js").Stand[]} stands */
  mark(stands) {
    const { view } = this;
    view.dispatch({ effects: setStands.of(stands) });
    if (!stands.length || view.hasFocus || stands[0].line > view.state.doc.lines) return;
    const { top, height } = view.lineBlockAt(view.state.doc.line(stands[0].line).from);
    const { scrollTop, clientHeight } = view.scrollDOM;
    if (top < scrollTop || top + 2 * height > scrollTop + clientHeight) view.scrollDOM.scrollTop = top - clientHeight / 2;
  }
}
