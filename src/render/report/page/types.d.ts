// The data that the page is drawn from. `Totals` is a launch of `warpstep time --json`.

interface GlobalCounters { requests: number; transactions: number; bytes: number }
interface SharedCounters { requests: number; wavefronts: number; bank_conflicts: number }

interface Totals {
  kernel: string;
  grid: number[];
  block: number[];
  reconvergence: string;
  warp_size?: number;
  counters: {
    warp_instructions: number;
    thread_instructions: number;
    lane_efficiency: number;
    branches: number;
    divergent_branches: number;
  } & Record<`global_${"load" | "store" | "atomic"}`, GlobalCounters>
    & Record<`shared_${"load" | "store" | "atomic"}`, SharedCounters>;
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

interface Access {
  block: number;
  warp: number;
  kind: string;
  space: string;
  array: string;
  bytes: number;
  lanes: number;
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

interface Film {
  block: number;
  warp: number;
  why: string;
  frames: Frame[];
  stacks: [line: number, lanes: number, isJoin: boolean][][];
  is_cut: boolean;
  picture: string;
}

interface Schedule {
  cycles: number;
  warps: [block: number, warp: number, spans: [first: number, count: number, doing: string, line: number][]][];
}

interface Detail {
  files: string[];
  rows: Row[];
  rows_left_out: number;
  advice: { row: number | null; place: string | null; problem: string; remedy: string }[];
  graph: string;
  warps: Film[];
  schedule: Schedule;
}

interface Finding {
  kind: string;
  message: string;
  help: string | null;
  file: string;
  line: number;
  origin: string | null;
  text: string;
}

interface Run {
  title: string;
  launches: { totals: Totals; detail: Detail | null }[];
  launch_count: number;
  findings: Finding[];
  finding_count: number;
  is_checked: boolean;
  output: string;
  is_output_cut: boolean;
}

type Attributes = Record<string, string | number | ((event: Event) => void)>;
type Child = Node | string | null;
