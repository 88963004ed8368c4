// The editor's margin and lines: breakpoints, and where the warp's paths stand.
import { RangeSet, StateEffect, StateField } from "@codemirror/state";
import { Decoration, EditorView, gutter, GutterMarker, keymap, lineNumbers } from "@codemirror/view";
import { html } from "../../../src/render/report/page/dom.js";

/** @typedef {import("@codemirror/state").EditorState} EditorState */
/** @typedef {{line: number, role: "runs" | "waits" | "joins"}} Stand */

class Sign extends GutterMarker {
  /** @param {string} name @param {string} symbol */
  constructor(name, symbol) {
    super();
    this.name = name;
    this.symbol = symbol;
  }

  /** @override */
  toDOM() {
    return html("span", { class: `sign-${this.name}` }, this.symbol);
  }
}

const BREAKPOINT = new Sign("breakpoint", "●");
const SIGNS = { runs: new Sign("runs", "▶"), waits: new Sign("waits", "▷"), joins: new Sign("joins", "◆") };

/** @type {import("@codemirror/state").StateEffectType<number[]>} */
export const setBreakpoints = StateEffect.define();
/** @type {import("@codemirror/state").StateEffectType<Stand[]>} */
export const setStands = StateEffect.define();

/** @type {(state: EditorState, line: number) => boolean} */
const hasLine = (state, line) => line >= 1 && line <= state.doc.lines;

/** They move with their lines. @type {StateField<RangeSet<GutterMarker>>} */
const breakpoints = StateField.define({
  create: () => RangeSet.empty,
  update(set, { changes, effects, state }) {
    const lines = effects.findLast((effect) => effect.is(setBreakpoints))?.value ?? linesOf(set.map(changes), state);
    const starts = [...new Set(/** @type {number[]} */ (lines))].filter((line) => hasLine(state, line)).map((line) => state.doc.line(line).from);
    return RangeSet.of(starts.map((start) => BREAKPOINT.range(start)), true);
  },
});

/** An edit clears them, until the new text has run. @type {StateField<Stand[]>} */
const stands = StateField.define({
  create: () => /** @type {Stand[]} */ ([]),
  update: (old, { docChanged, effects }) => effects.findLast((effect) => effect.is(setStands))?.value ?? (docChanged ? [] : old),
});

/** @type {(set: RangeSet<GutterMarker>, state: EditorState) => number[]} */
function linesOf(set, state) {
  const lines = [];
  for (const at = set.iter(); at.value; at.next()) lines.push(state.doc.lineAt(at.from).number);
  return lines;
}

/** @type {(state: EditorState) => number[]} */
export const breakpointLines = (state) => linesOf(state.field(breakpoints), state);

/** @type {(view: EditorView, offset: number) => boolean} */
function toggle(view, offset) {
  const [lines, { number }] = [breakpointLines(view.state), view.state.doc.lineAt(offset)];
  view.dispatch({ effects: setBreakpoints.of(lines.includes(number) ? lines.filter((line) => line !== number) : [...lines, number]) });
  return true;
}

/** One for each line: the first. @type {(state: EditorState) => [number, Stand["role"]][]} */
const standsShown = (state) => [...new Map(state.field(stands).filter(({ line }) => hasLine(state, line)).toReversed().map(({ line, role }) => [state.doc.line(line).from, role]))];

const domEventHandlers = { mousedown: (/** @type {EditorView} */ view, /** @type {{from: number}} */ { from }) => toggle(view, from) };

export const margin = [
  breakpoints,
  stands,
  gutter({ class: "breakpoints", markers: ({ state }) => state.field(breakpoints), renderEmptyElements: true, domEventHandlers }),
  lineNumbers({ domEventHandlers }),
  gutter({ class: "stands", markers: ({ state }) => RangeSet.of(standsShown(state).map(([start, role]) => SIGNS[role].range(start)), true), domEventHandlers }),
  EditorView.decorations.compute([stands], (state) => Decoration.set(standsShown(state).map(([start, role]) => Decoration.line({ class: `line-${role}` }).range(start)), true)),
  keymap.of([{ key: "F9", run: (view) => toggle(view, view.state.selection.main.head) }]),
];
