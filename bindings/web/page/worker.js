// Runs the engine away from the page, which so never freezes and can always stop it.
import { decode, Engine, initSync } from "../generated/engine.js";

/** @type {Engine | undefined} */
let engine;
let panic = "";

/** @type {(message: Reply) => void} */
const reply = (message) => postMessage(message);

Object.assign(globalThis, {
  tellProgress: (/** @type {string} */ progress) => reply({ progress }),
  tellPanic: (/** @type {string} */ message) => (panic = message),
});

addEventListener("message", ({ data: { module, request } }) => {
  try {
    initSync({ module });
    engine ??= Engine.start();
    reply({ answer: request.ask === "decode" ? JSON.stringify(decode(request.bytes)) : engine.answer(JSON.stringify(request)) });
  } catch (error) {
    if (typeof error === "string") reply({ refusal: error });
    else if (panic || !(error instanceof WebAssembly.RuntimeError)) reply({ crash: `warpstep has failed, which is a bug of its own: ${panic || error}` });
    else reply({ crash: "this needs more memory than the playground has; try a smaller launch, or `warpstep run`" });
  }
});
