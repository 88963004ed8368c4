// What the editor knows of the language. All of it is asked of the engine.
import { autocompletion } from "@codemirror/autocomplete";
import { StateEffect, StateField } from "@codemirror/state";
import { Decoration, EditorView, hoverTooltip } from "@codemirror/view";
import { html, prose } from "../../../src/render/report/page/dom.js";
import { Engine } from "./engine.js";

/** @typedef {import("@codemirror/state").Text} Text */

/** It has a worker of its own, so that it answers while a program runs. */
export const language = new Engine();

/** @type {(doc: Text, position: TextPosition) => number} */
function offsetOf(doc, { line, character }) {
  const { from, to } = doc.line(Math.min(line + 1, doc.lines));
  return Math.min(from + character, to);
}

/** @type {(doc: Text, range: TextRange) => {from: number, to: number}} */
export const rangeOf = (doc, { start, end }) => ({ from: offsetOf(doc, start), to: offsetOf(doc, end) });

/** @type {(doc: Text, edit: Edit) => {from: number, to: number, insert: string}} */
export const changeOf = (doc, { range, text }) => ({ ...rangeOf(doc, range), insert: text });

/** @type {(doc: Text, offset: number) => {text: string, position: TextPosition}} */
function question(doc, offset) {
  const { number, from } = doc.lineAt(offset);
  return { text: doc.toString(), position: { line: number - 1, character: offset - from } };
}

/** @type {(help: Help) => HTMLElement} */
const helpCard = ({ code, text }) => html("div", { class: "help" }, html("pre", {}, code), ...text.split("\n\n").map((paragraph) => html("p", {}, ...prose(paragraph))));

/** @type {import("@codemirror/state").StateEffectType<Analysis["highlights"]>} */
export const setHighlights = StateEffect.define();

const highlights = StateField.define({
  create: () => Decoration.none,
  update(old, { changes, effects, newDoc }) {
    /** @type {Analysis["highlights"] | undefined} */
    const fresh = effects.findLast((effect) => effect.is(setHighlights))?.value;
    if (!fresh) return old.map(changes);
    const marks = new Map([...new Set(fresh.map(([, , kind]) => kind))].map((kind) => [kind, Decoration.mark({ class: `is-${kind}` })]));
    return Decoration.set(fresh.flatMap(([start, length, kind]) => marks.get(kind)?.range(offsetOf(newDoc, start), offsetOf(newDoc, start) + length) ?? []));
  },
  provide: (field) => EditorView.decorations.from(field),
});

/** @type {import("@codemirror/autocomplete").CompletionSource} */
async function complete(context) {
  if (!context.explicit && !context.matchBefore(/[\w%$.]/)) return null;
  const { doc } = context.state;
  const answer = await language.ask("complete", question(doc, context.pos)).catch(() => null);
  const options = answer?.items.map(({ label, sort, help }, rank) => ({ label, type: sort, boost: Math.max(-99, -rank), ...(help && { info: () => helpCard(help) }) }));
  return answer && options ? { ...rangeOf(doc, answer.range), options } : null;
}

export const languageSupport = [
  highlights,
  autocompletion({ override: [complete], icons: false }),
  hoverTooltip(async ({ state: { doc } }, offset) => {
    const answer = await language.ask("hover", question(doc, offset)).catch(() => null);
    if (!answer) return null;
    const { from, to } = rangeOf(doc, answer[0]);
    return { pos: from, end: to, create: () => ({ dom: helpCard(answer[1]) }) };
  }),
];
