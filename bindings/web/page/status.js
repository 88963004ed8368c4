// What a column says when it has no fresh results: how far a run is, or why there is none.
import { counted, excerpt, grouped, html, prose, refill, sentence } from "../../../src/render/report/page/dom.js";

/** Milliseconds. A run that is over sooner shows nothing, so that typing does not flicker. */
const PATIENCE = 400;

export class Status {
  element = html("div", { class: "status panel", role: "status", hidden: "" });
  /** @type {ReturnType<typeof setInterval> | undefined} */
  #timer;
  /** @type {RunProgress | undefined} */
  progress;

  /** @param {Child[]} contents */
  #show(...contents) {
    refill(this.element, ...contents);
    this.element.hidden = !contents.length;
  }

  clear() {
    clearInterval(this.#timer);
    this.#show();
  }

  /** @type {(stop: () => void, provesLong?: () => void) => void} */
  running(stop, provesLong) {
    this.clear();
    this.progress = undefined;
    const start = performance.now();
    const [bar, words] = [html("progress", { "aria-label": "Blocks finished" }), html("span", { "aria-live": "off" })];
    this.#timer = setInterval(() => {
      const { title = "", finished = 0, blocks = 0 } = this.progress ?? {};
      const part = blocks ? ` ${title}: ${grouped(finished)} of ${counted(blocks, "block")},` : "";
      words.textContent = `Running${part} ${Math.floor((performance.now() - start) / 1000)} s`;
      if (finished) bar.value = finished / blocks;
      else bar.removeAttribute("value");
      if (!this.element.hidden) return;
      this.#show(html("button", { class: "button", click: stop }, "Stop"), bar, words);
      provesLong?.();
    }, PATIENCE);
  }

  /** @param {() => void} again */
  stopped(again) {
    const where = this.progress ? ` ${sentence(this.progress.whereabouts)}` : "";
    const button = html("button", { class: "button", click: again }, "Run again");
    const hadFocus = this.element.contains(document.activeElement);
    this.clear();
    this.#show(button, html("span", {}, "Stopped.", ...prose(where)));
    if (hadFocus) button.focus();
  }

  /** It may be a sentence, or a message as a terminal shows it. @param {string} why */
  failed(why) {
    this.clear();
    this.#show(why.includes("\n") ? excerpt(why) : html("span", {}, ...prose(sentence(why.replace(/^error: /, "")))));
  }
}
