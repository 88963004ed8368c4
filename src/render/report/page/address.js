// A view as a part of the page's address, so that Back, a reload and a link all return to it.

/** Launches and steps count from 1 there, as they do on the page. */
const FIRSTS = /** @type {const} */ ([["launch", 1], ["block", 0], ["warp", 0], ["step", 1], ["lane", 0], ["row", 0]]);

/** A page with two views tells them apart by a suffix. @type {(params: URLSearchParams, suffix?: string) => View} */
export function readView(params, suffix = "") {
  /** @type {View} */
  const view = { launch: 0 };
  for (const [key, first] of FIRSTS) {
    const text = params.get(key + suffix) ?? params.get(key) ?? "";
    if (/^\d{1,15}$/.test(text)) view[key] = Math.max(0, Number(text) - first);
  }
  return [view.block, view.warp, view.step].some((it) => it !== undefined) ? { block: 0, warp: 0, ...view } : view;
}

/** @type {(view: View) => string[][]} */
export const viewParams = (view) => FIRSTS.flatMap(([key, first]) => (view[key] === undefined ? [] : [[key, String(view[key] + first)]]));

export const fragmentParams = () => new URLSearchParams(location.hash.slice(1));

/**
 * Browsers allow only a few changes of address a second, and an animation makes many.
 * @param {() => void} write
 */
export function seldom(write) {
  /** @type {ReturnType<typeof setTimeout> | undefined} */
  let timer;
  const cancel = () => {
    clearTimeout(timer);
    timer = undefined;
  };
  const flush = () => {
    if (timer === undefined) return;
    cancel();
    write();
  };
  return { soon: () => void (timer ??= setTimeout(flush, 350)), flush, cancel };
}
