// The ways to move through a recording. They have the keys that they have in `warpstep debug`.

/**
 * @typedef {object} Motion
 * @property {string} name
 * @property {string} key With Shift it goes backwards.
 * @property {[string, string]} titles Backwards and forwards.
 * @property {string} miss What the warp does not do, if there is no such frame.
 * @property {(recording: Recording, at: number, isForward: boolean, breakpoints: number[]) => number[]} stops The frames that it stops at.
 */

/** @type {Motion[]} */
export const MOTIONS = [
  {
    name: "Step",
    key: "s",
    titles: ["Step back", "Step"],
    miss: "has no instruction",
    stops: ({ frames }, at) => [at - 1, at + 1].filter((frame) => frame in frames),
  },
  {
    name: "Divergence",
    key: "d",
    titles: ["Back to the last divergence", "To the next divergence"],
    miss: "does not diverge",
    stops: ({ splits }) => splits,
  },
  {
    name: "Join",
    key: "j",
    titles: ["Back to the last join", "To the join"],
    miss: "does not reconverge",
    stops({ joins, splits, frames, stacks }, at, isForward) {
      // Lanes that are apart look for the others, and not for the join of a branch of their own.
      const { active, stack } = frames[at];
      const isApart = stacks[stack].length > 1 && !splits.includes(at);
      const isTheirs = (/** @type {number} */ lanes) => (active & ~lanes) === 0 && lanes !== active;
      return joins.filter(([, lanes]) => !isForward || !isApart || isTheirs(lanes)).map(([frame]) => frame);
    },
  },
];

/** Only a page with a margin to set them in has this one. @type {Motion} */
export const TO_BREAKPOINT = {
  name: "Breakpoint",
  key: "c",
  titles: ["Back to the last breakpoint", "To the next breakpoint"],
  miss: "meets no breakpoint",
  stops: ({ frames }, _at, _isForward, lines) => frames.flatMap(({ line }, frame) => (lines.includes(line) ? [frame] : [])),
};
