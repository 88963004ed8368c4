// What the page and its worker say to each other. `src/playground/mod.rs` is the other side.

interface Example { name: string; group: string; text: string }

/** What `bundle.js` puts into the page. The engine is gzipped, in base64. */
interface Cargo { examples: Example[]; worker: string; engine: string }

interface TextPosition { line: number; character: number }
interface TextRange { start: TextPosition; end: TextPosition }
interface Edit { range: TextRange; text: string }
interface Help { code: string; text: string }
interface Problem { range: TextRange; is_warning: boolean; message: string; fix: { title: string; edit: Edit } | null }

interface Analysis {
  problems: Problem[];
  highlights: [start: TextPosition, length: number, kind: string][];
  is_ptx: boolean;
  /** How many `.launch` lines there are. */
  launches: number;
}

/** By key: the knobs that have been turned. */
type Settings = Record<string, string>;

interface Knob { key: string; label: string; value: string; choices: string[] }
interface Verdict { line: number; text: string; holds: boolean | null; why: string | null }

interface Ran {
  knobs: Knob[];
  run: Run;
  untimed: string | null;
  expectations: Verdict[];
  printed: string[];
  buffers: string[];
}

interface RunProgress { title: string; finished: number; blocks: number; whereabouts: string }

/** A register across the lanes, or a stretch of an array. */
interface ValueRow { name: string; about: string; start: number; values: string[]; touched: number[] }
interface WarpState { call: string | null; registers: ValueRow[]; registers_left_out: number; arrays: ValueRow[] }

/** Each request, and its answer. */
interface Requests {
  analyze: [{ text: string }, Analysis];
  complete: [{ text: string; position: TextPosition }, { range: TextRange; items: { label: string; sort: string; help: Help | null }[] }];
  hover: [{ text: string; position: TextPosition }, [TextRange, Help] | null];
  format: [{ text: string }, Edit[]];
  decode: [{ bytes: Uint8Array }, string];
  run: [{ text: string; settings: Settings; launch: number }, Ran | { knobs: Knob[]; error: string }];
  knobs: [{ text: string; settings: Settings }, Knob[]];
  trace: [{ text: string; settings: Settings }, string];
  counters: [{ text: string; settings: Settings }, string];
  record: [{ block: number; warp: number; first: number }, Recording | null];
  state: [{ block: number; warp: number; step: number; starts: Record<string, number> }, WarpState | null];
}

/** A crash ends the worker, and a refusal only the request. */
type Reply = { answer: string } | { refusal: string } | { crash: string } | { progress: string };

/** The text in the editor, and where it is from. */
interface Program {
  name: string;
  text: string;
  /** It is this example, unchanged. */
  example?: string;
  /** It is kept in the browser under this key. */
  draft?: string;
}

/** All that an address holds beside the program. */
interface Setup {
  /** Two of them stand side by side. */
  settings: Settings[];
  /** One for each of those. */
  views: View[];
  tab: string;
  breakpoints: number[];
}
