// One warp, step by step: the lanes, the graph, the stack and the access move together.
import { drawAccess } from "./access.js";
import { counted, download, drawing, grouped, html, lanesOf, lastPart, panel, refill, reveal, scroller } from "./dom.js";
import { lanePicture, stackEntries } from "./lanes.js";
import { MOTIONS, TO_BREAKPOINT } from "./motions.js";

/** Steps a second. */
const SPEEDS = [1, 2, 5, 20];
/** A recording that is asked for starts this far before the step that is wanted. */
const LEAD_IN = 200;

/**
 * What a player needs of its page.
 * @typedef {object} Stage
 * @property {(view: View, frame: Frame) => void} moved
 * @property {(block: number, warp: number, first: number) => Promise<Recording | null>} [record] Gets steps that were not kept.
 * @property {() => number[]} [breakpoints] Lines.
 */

/** @type {(recording: Recording, hasNumbers: boolean) => string} */
function recordingName({ block, warp, why, first }, hasNumbers) {
  const reason = first ? `${why}, from step ${grouped(first + 1)}` : why;
  return hasNumbers ? `Block ${block}, warp ${warp} (${reason})` : reason;
}

export class Player {
  /** @type {Recording | undefined} */
  recording;
  /** Into its frames. */
  at = 0;
  /** @type {ReturnType<typeof setInterval> | undefined} */
  timer;
  /** Of the views that were asked for, so that a late answer does not undo a later one. */
  openings = 0;

  /**
   * @param {Launch} launch
   * @param {Detail} detail
   * @param {Stage} stage
   */
  constructor(launch, detail, stage) {
    this.launch = launch;
    this.detail = detail;
    this.stage = stage;
    this.recordings = [...detail.warps];
    this.motions = stage.breakpoints ? [...MOTIONS, TO_BREAKPOINT] : MOTIONS;

    this.picture = lanePicture((frame) => this.show(frame));
    this.graph = scroller("Control flow", "graph", drawing(detail.graph));
    this.stack = html("ol", { class: "stack", tabindex: 0, "aria-label": "Paths" });
    this.access = html("div");
    this.save = html("span", { class: "save" });
    this.readout = html("output", { class: "step" });
    this.scrubber = html("input", { type: "range", min: 0, max: 0, "aria-label": "Position", input: () => this.show(this.scrubber.valueAsNumber) });
    this.menu = html("select", { "aria-label": "Warp", change: () => this.load(this.recordings[this.menu.selectedIndex], 0) });
    this.speed = html("select", { "aria-label": "Speed", change: () => this.play(this.timer !== undefined) }, ...SPEEDS.map((speed) => html("option", {}, `${speed}/s`)));
    this.playButton = html("button", { class: "button play", title: "Play (P)", click: () => this.play(this.timer === undefined) }, "Play");
    this.speed.selectedIndex = 1;
    /** @type {HTMLInputElement[]} */
    this.numbers = [];

    const buttons = html("div", { class: "motions" }, ...this.motions.map((motion) => this.buttons(motion)), html("span", { class: "pair" }, this.playButton, this.speed));
    this.controls = html("div", { class: "controls" }, buttons, this.scrubber, this.readout);
    this.panels = {
      lanes: panel("Lanes over time", this.warpChoice(), this.picture.element, this.save),
      stack: panel(launch.totals.reconvergence === "stack" ? "Stack" : "Paths", [], this.stack),
      graph: panel("Graph", [download("graph.svg", detail.graph)], this.graph),
      access: panel("Access", [], this.access),
    };
    Object.entries(this.panels).forEach(([name, element]) => element.classList.add(`${name}-panel`));
  }

  /** @param {import("./motions.js").Motion} motion */
  buttons(motion) {
    const button = (/** @type {boolean} */ isForward) => {
      const title = motion.titles[Number(isForward)];
      const hint = `${title} (${isForward ? "" : "Shift+"}${motion.key.toUpperCase()})`;
      return html("button", { class: "button", "aria-label": title, title: hint, click: () => this.travel(motion, isForward) }, isForward ? `${motion.name} ›` : "‹");
    };
    return html("span", { class: "pair" }, button(false), button(true));
  }

  /** @returns {Child[]} */
  warpChoice() {
    const { blocks, warps } = this.launch;
    const kept = new Set(this.recordings.map(({ block, warp }) => `${block} ${warp}`)).size;
    if (blocks * warps === 1 && this.recordings.length < 2) return [];
    if (!this.stage.record) {
      const others = `Steps were kept for ${kept} of ${counted(blocks * warps, "warp")}; --block and --warp choose others.`;
      return [this.menu, kept < blocks * warps ? html("span", { class: "note" }, others) : null];
    }
    const change = () => this.numbers.every((input) => input.reportValidity()) && this.open({ block: this.numbers[0].valueAsNumber, warp: this.numbers[1].valueAsNumber });
    this.numbers = [blocks, warps].map((count) => html("input", { type: "number", min: 0, max: count - 1, required: "", change }));
    return [this.menu, blocks > 1 ? html("label", {}, "Block ", this.numbers[0]) : null, warps > 1 ? html("label", {}, "Warp ", this.numbers[1]) : null];
  }

  /** Shows a view, or else the nearest thing to it. @param {Omit<View, "launch">} view */
  async open({ block, warp, step = 0, lane, row }) {
    const opening = ++this.openings;
    const own = this.recordings.filter((it) => it.block === block && it.warp === warp);
    let found = own.find(({ first, frames, is_cut }) => first <= step && (step < first + frames.length || !is_cut));
    if (!found && this.stage.record && block !== undefined && warp !== undefined && block < this.launch.blocks && warp < this.launch.warps) {
      found = (await this.stage.record(block, warp, Math.max(0, step - LEAD_IN))) ?? undefined;
      if (opening !== this.openings) return;
      // Only the latest of those that were asked for is kept.
      if (found) this.recordings = [...this.detail.warps, found];
    }
    const recording = found ?? own[0] ?? this.recordings[0];
    if (!recording) return this.say("No step of this launch was kept.");
    this.load(recording, found ? step - recording.first : 0, lane);
    if (!found && block !== undefined && !this.stage.record) this.say("That step was not kept.");
    if (row !== undefined && row in this.detail.rows) this.showRows([row]);
  }

  /** @type {(recording: Recording, frame: number, lane?: number) => void} */
  load(recording, frame, lane) {
    if (recording !== this.recording) {
      this.recording = recording;
      this.picture.draw(recording);
      refill(this.menu, ...this.recordings.map((it) => html("option", {}, recordingName(it, !this.numbers.length))));
      this.menu.selectedIndex = this.recordings.indexOf(recording);
      this.numbers.forEach((input, at) => (input.valueAsNumber = at ? recording.warp : recording.block));
      refill(this.save, download(`lanes-block${recording.block}-warp${recording.warp}.svg`, recording.picture));
      this.scrubber.max = String(recording.frames.length - 1);
    }
    this.show(frame, lane);
  }

  /** `lane` is one that a finding is about. @type {(frame: number, lane?: number) => void} */
  show(wanted, lane) {
    const { recording } = this;
    if (!recording) return;
    const { block, warp, first, frames, is_cut } = recording;
    this.at = Math.max(0, Math.min(wanted, frames.length - 1));
    const frame = frames[this.at];
    const count = `${is_cut ? "over " : ""}${grouped(first + frames.length)}`;
    const lanes = counted(lanesOf(frame.active).length, "lane") + (recording.splits.includes(this.at) ? ", which diverge" : "");
    const { text = "", origin, cuda } = this.detail.rows[frame.row ?? -1] ?? {};
    const place = cuda === undefined ? `line ${frame.line}${origin ? ` (${lastPart(origin)})` : ""}` : origin;
    const words = `Step ${grouped(first + this.at + 1)} of ${count}: ${place}, ${lanes}`;
    const instruction = text.replace(/\s\/\/[^"]*$/, "").trim();
    const compiled = cuda === undefined ? null : html("code", { class: "note" }, ` ${instruction}`);
    refill(this.readout, html("span", {}, words), " ", html("code", {}, cuda?.trim() ?? instruction), compiled);
    this.scrubber.value = String(this.at);
    this.scrubber.setAttribute("aria-valuetext", words);
    this.picture.mark(this.at);
    this.graph.querySelector(".current")?.classList.remove("current");
    const node = this.graph.querySelector(`[data-node="${frame.node}"]`);
    node?.classList.add("current");
    if (node) reveal(this.graph, node);
    refill(this.stack, ...stackEntries(recording, frame, this.launch.warp_size));
    if (frame.touch) refill(this.access, ...drawAccess(frame.touch, this.launch.warp_size, { lane }));
    else this.showCostliest(frame.executed ? frame.row : null);
    this.stage.moved({ launch: this.launch.index, block, warp, step: first + this.at, lane }, frame);
  }

  /** @param {number | null} row */
  showCostliest(row) {
    const touch = this.detail.rows[row ?? -1]?.touch;
    if (!touch) return refill(this.access, html("p", { class: "note" }, "Step to a load or a store to see where its lanes go."));
    const remark = `The costliest of this line, by block ${touch.block}, warp ${touch.warp}.`;
    refill(this.access, ...drawAccess(touch, this.launch.warp_size, { remark }));
  }

  /** Goes to the warp's next step on one of these rows, and shows their costliest access. @param {number[]} rows */
  showRows(rows) {
    const stepsOf = (/** @type {Recording | undefined} */ it) => it?.frames.flatMap(({ row }, at) => (rows.includes(row ?? -1) ? [at] : [])) ?? [];
    const recording = [this.recording, ...this.recordings].find((it) => stepsOf(it).length);
    const steps = stepsOf(recording);
    if (recording) this.load(recording, steps.find((at) => recording === this.recording && at > this.at) ?? steps[0]);
    else this.say("No kept step is on that line.");
    const cost = (/** @type {number} */ row) => this.detail.rows[row].touch?.cost ?? 0;
    const [worst] = rows.toSorted((a, b) => cost(b) - cost(a));
    if (cost(worst) > (this.recording?.frames[this.at].touch?.cost ?? 0)) this.showCostliest(worst);
  }

  /** @param {string} words */
  say(words) {
    this.readout.querySelector(".remark")?.remove();
    this.readout.append(html("span", { class: "remark" }, words));
  }

  /**
   * Says whether it got there.
   * @param {import("./motions.js").Motion} motion
   * @param {boolean} isForward
   */
  async travel(motion, isForward) {
    const { recording, at } = this;
    if (!recording) return false;
    const lines = this.stage.breakpoints?.() ?? [];
    const stops = motion.stops(recording, at, isForward, lines);
    const stop = isForward ? stops.find((frame) => frame > at) : stops.findLast((frame) => frame < at);
    if (stop !== undefined) {
      this.show(stop);
      return true;
    }
    const { block, warp, first, frames, is_cut } = recording;
    const hasMore = isForward ? is_cut : first > 0;
    const when = isForward ? "after" : "before";
    const elsewhere = motion === TO_BREAKPOINT && !stops.length && this.detail.rows.find((row) => lines.includes(row.line) && row.first)?.first;
    if (motion === TO_BREAKPOINT && !lines.length) {
      this.say("To set a breakpoint, click beside a line's number, or press F9 on the line.");
    } else if (elsewhere && String(elsewhere) !== String([block, warp])) {
      await this.open({ block: elsewhere[0], warp: elsewhere[1] });
      const hit = this.recording?.frames.findIndex(({ line }) => lines.includes(line)) ?? -1;
      this.show(hit);
      this.say(`Block ${elsewhere[0]}, warp ${elsewhere[1]} is the first to run that line.`);
    } else if (hasMore && this.stage.record) {
      await this.open({ block, warp, step: isForward ? first + frames.length : first - 1 });
      if (motion === MOTIONS[0]) return this.recording !== recording;
      this.say(`This warp ${motion.miss} as far as here. Ask again to look further.`);
    } else {
      this.say(hasMore ? `No such step ${when} this was kept.` : `This warp ${motion.miss} ${when} this.`);
    }
    return false;
  }

  /** It stops at the end, and at a breakpoint. @param {boolean} isOn */
  play(isOn) {
    clearInterval(this.timer);
    const tick = async () => {
      const hasMoved = await this.travel(MOTIONS[0], true);
      if (!hasMoved || this.stage.breakpoints?.().includes(this.recording?.frames[this.at].line ?? 0)) this.play(false);
    };
    this.timer = isOn ? setInterval(tick, 1000 / SPEEDS[this.speed.selectedIndex]) : undefined;
    this.playButton.textContent = isOn ? "Pause" : "Play";
    if (isOn && !this.recording?.is_cut && this.at + 1 === this.recording?.frames.length) this.show(0);
  }

  /** Keys move it wherever they do not already mean something. @param {KeyboardEvent} event */
  press(event) {
    const isTaken = event.target instanceof Element && event.target.closest("select, textarea, input:not([type=range]), [contenteditable], dialog");
    if (isTaken || event.defaultPrevented || event.altKey || event.metaKey || event.ctrlKey) return;
    const hasOwnArrows = event.target instanceof Element && event.target.matches("input, pre, .scroller:not(.picture, .graph, .source)");
    const arrow = hasOwnArrows ? undefined : { ArrowLeft: -1, ArrowRight: 1 }[event.key];
    const motion = this.motions.find(({ key }) => key === event.key.toLowerCase());
    if (arrow && event.shiftKey) this.show(this.at + 10 * arrow);
    else if (arrow) this.travel(MOTIONS[0], arrow > 0);
    else if (motion) this.travel(motion, !event.shiftKey);
    else if (event.key.toLowerCase() === "p") this.play(this.timer === undefined);
    else return;
    event.preventDefault();
  }
}
