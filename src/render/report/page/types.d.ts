// The data that the views are drawn from. `src/render/report/data.rs` makes it.

/** A launch of `warpstep time --json`. */
interface Totals {
  reconvergence: string;
  counters: Record<string, number | Record<string, number>>;
  timing?: Timing;
}

interface Timing {
  machine: string;
  cycles: number;
  launch_cycles: number;
  slots_used: number;
  waves: number;
  achieved_occupancy: number;
  bound: string;
  stalls: Record<string, number>;
  limits: {
    registers: number;
    blocks_per_sm: number;
    warps_per_sm: number;
    occupancy: number;
    limits: { resource: string; per_sm: number; per_block: number; blocks: number | null; binds: boolean }[];
  };
}

/** Rows of cells. A lane's spot counts through all the rows. A bad access may have none of this. */
interface Layout {
  transactions?: [offset: number, sectors: number[]][];
  /** Whether each is a conflict. */
  wavefronts?: number[];
  columns: number;
  spots: number[];
  span: number;
}

interface Access extends Layout {
  block: number;
  warp: number;
  summary: string;
  lanes: number;
  strays: number;
  offsets: number[];
  cost: number;
}

interface Row {
  file: number;
  line: number;
  text: string;
  origin?: string;
  cuda?: string;
  counts: number[];
  first?: [block: number, warp: number];
  touch?: Access;
}

interface Frame {
  row: number | null;
  node: number | null;
  line: number;
  active: number;
  executed: number;
  stack: number;
  touch?: Access;
}

interface Recording {
  block: number;
  warp: number;
  why: string;
  first: number;
  frames: Frame[];
  splits: number[];
  joins: [frame: number, lanes: number][];
  stacks: [line: number, lanes: number, isJoin: boolean][][];
  is_cut: boolean;
  picture: string;
}

interface Schedule {
  /** The first row has the headings. */
  table: string[][];
  table_cycles: number;
  cycles: number;
  warps: [block: number, warp: number, spans: [first: number, count: number, doing: string, line: number][]][];
}

interface Detail {
  files: string[];
  rows: Row[];
  rows_left_out: number;
  advice: { row: number | null; place: string | null; problem: string; remedy: string }[];
  graph: string;
  warps: Recording[];
  schedule: Schedule;
}

interface Launch {
  index: number;
  title: string;
  blocks: number;
  /** Of one block. */
  warps: number;
  warp_size: number;
  figures: { name: string; label: string; value: string; note: string }[];
  /** Why it has no timing. */
  untimed: string | null;
  /** The first row has the headings. */
  branches: { cells: string[]; what: string; from: string | null }[] | null;
  totals: Totals;
  detail: Detail | null;
}

/** What is being looked at. All of these count from 0. */
interface View {
  launch: number;
  block?: number;
  warp?: number;
  step?: number;
  /** One that a finding is about. */
  lane?: number;
  /** Of the listing, in place of a step. */
  row?: number;
}

interface Finding {
  kind: string;
  message: string;
  help: string | null;
  place: string | null;
  line: number;
  text: string;
  is_foreseen: boolean;
  is_warning: boolean;
  /** Null for a mistake of a CUDA program's host code. */
  launch: number | null;
  moment: Omit<View, "launch"> | null;
}

interface Run {
  launches: Launch[];
  launch_count: number;
  findings: Finding[];
  finding_count: number;
  is_checked: boolean;
  output: string;
  is_output_cut: boolean;
}

type Attributes = Record<string, string | number | null | ((event: Event) => void)>;
type Child = Node | string | null;
