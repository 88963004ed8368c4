// A warp's lanes: over time, and on its stack.
import { counted, drawing, html, lanesOf, reveal, scroller, svg, upTo } from "./dom.js";

/** @param {(frame: number) => void} pick Told of the frame that the reader clicks. */
export function lanePicture(pick) {
  const element = scroller("Lanes over time", "picture");
  const cursor = svg("rect", { class: "cursor" });
  let drawn = svg("svg");
  const measure = (/** @type {string} */ name) => Number(drawn.dataset[name]);
  // The lanes' numbers stay in view.
  element.addEventListener("scroll", () => drawn.querySelector(".axis")?.setAttribute("transform", `translate(${element.scrollLeft})`));
  return {
    element,
    /** @param {Recording} recording */
    draw(recording) {
      drawn = drawing(recording.picture);
      drawn.querySelector(".axis")?.before(cursor);
      drawn.addEventListener("click", (event) => pick(Math.floor((event.clientX - drawn.getBoundingClientRect().left - measure("left")) / measure("step"))));
      element.replaceChildren(drawn);
    },
    /** @param {number} frame */
    mark(frame) {
      const [left, top, step, bottom] = ["left", "top", "step", "bottom"].map(measure);
      const box = { x: left + frame * step - 1, y: top - 2, width: step + 2, height: bottom - top + 3 };
      Object.entries(box).forEach(([name, value]) => cursor.setAttribute(name, String(value)));
      reveal(element, cursor);
    },
  };
}

/** @type {(active: number, executed: number, warpSize: number) => SVGElement} */
function strip(active, executed, warpSize) {
  const kind = (/** @type {number} */ lane) => ((executed >>> lane) & 1 ? "lit" : (active >>> lane) & 1 ? "guarded" : "dark");
  const pitch = Math.min(224 / warpSize, 16);
  const cells = upTo(warpSize).map((lane) => svg("rect", { x: lane * pitch, width: pitch - 1, height: 12, class: kind(lane) }));
  return svg("svg", { viewBox: "0 0 224 12", role: "img", "aria-label": counted(lanesOf(active).length, "lane") }, ...cells);
}

/** @type {(recording: Recording, frame: Frame, warpSize: number) => HTMLElement[]} */
export const stackEntries = (recording, frame, warpSize) =>
  recording.stacks[frame.stack].map(([line, lanes, isJoin], depth) => {
    const role = depth === 0 ? "▶ runs" : isJoin ? "◆ joins" : "▷ waits";
    return html("li", {}, html("span", {}, `${role} at ${line}`), strip(lanes, depth ? lanes : frame.executed, warpSize));
  });
