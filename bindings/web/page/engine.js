// The engine, in workers that can be stopped at any moment.

/** @type {Cargo} */
export const cargo = JSON.parse(document.getElementById("cargo")?.textContent ?? "");

/** @type {(text: string) => Uint8Array<ArrayBuffer>} */
export function fromBase64(text) {
  const letters = atob(text);
  const bytes = new Uint8Array(letters.length);
  for (let at = 0; at < bytes.length; at++) bytes[at] = letters.charCodeAt(at);
  return bytes;
}

/** It is compiled once, for all workers. */
const compiled = (async () => {
  const bytes = new Blob([fromBase64(cargo.engine)]).stream().pipeThrough(new DecompressionStream("gzip"));
  return WebAssembly.compile(await new Response(bytes).arrayBuffer());
})();
const script = URL.createObjectURL(new Blob([cargo.worker], { type: "text/javascript" }));

/** What a request fails with when its worker is stopped. Any other failure is a sentence for the user. */
export class Stopped extends Error {}

/** @type {(error: unknown) => string} */
export const messageOf = (error) => (error instanceof Error ? error.message : String(error));

export class Engine {
  /** @type {Worker | undefined} */
  #worker;
  /** In the order that they were asked. @type {{resolve: (answer: never) => void, reject: (error: Error) => void}[]} */
  #waiting = [];
  #tell;

  /** @param {(progress: RunProgress) => void} [tell] */
  constructor(tell) {
    this.#tell = tell;
  }

  get isBusy() {
    return this.#waiting.length > 0;
  }

  /**
   * @template {keyof Requests} K
   * @param {K} ask
   * @param {Requests[K][0]} details
   * @returns {Promise<Requests[K][1]>}
   */
  ask(ask, details) {
    const worker = (this.#worker ??= this.#start());
    // Half of a surrogate pair is no text that Rust can hold.
    const request = { ask, ...details, ...("text" in details && { text: details.text.toWellFormed() }) };
    compiled.then(
      (module) => worker.postMessage({ module, request }),
      (error) => this.stop(new Error(`this browser cannot run the engine: ${messageOf(error)}`)),
    );
    return new Promise((resolve, reject) => this.#waiting.push({ resolve, reject }));
  }

  /** The next request starts a new worker, which remembers nothing. @param {Error} why */
  stop(why = new Stopped()) {
    this.#worker?.terminate();
    this.#worker = undefined;
    this.#waiting.splice(0).forEach(({ reject }) => reject(why));
  }

  #start() {
    const worker = new Worker(script);
    worker.addEventListener("message", (/** @type {MessageEvent<Reply>} */ { data }) => {
      if (worker !== this.#worker) return;
      if ("progress" in data) this.#tell?.(JSON.parse(data.progress));
      else if ("crash" in data) this.stop(new Error(data.crash));
      else if ("refusal" in data) this.#waiting.shift()?.reject(new Error(data.refusal));
      else this.#waiting.shift()?.resolve(/** @type {never} */ (JSON.parse(data.answer)));
    });
    worker.addEventListener("error", () => worker === this.#worker && this.stop(new Error("this browser did not start the engine's worker")));
    return worker;
  }
}

/**
 * Wraps work of which only the latest matters. While it runs, further calls become a single one.
 * @param {() => Promise<void>} work
 */
export function latestOnly(work) {
  let [isRunning, isWanted] = [false, false];
  return async () => {
    isWanted = true;
    if (isRunning) return;
    isRunning = true;
    try {
      while (isWanted) {
        isWanted = false;
        await work();
      }
    } finally {
      isRunning = false;
    }
  };
}
