// What the browser keeps between visits. Each draft has a key of its own, so two tabs lose nothing.

const DRAFT = "warpstep.draft.";

/** @typedef {{key: string, name: string, text: string, time: number}} Draft */

/** A browser may refuse storage, or have none left. @type {<T>(use: (storage: Storage) => T) => T | undefined} */
function attempt(use) {
  try {
    return use(localStorage);
  } catch {
    return undefined;
  }
}

/** @type {(name: "theme" | "last") => string | undefined} */
export const recall = (name) => attempt((storage) => storage.getItem(`warpstep.${name}`)) ?? undefined;

/** @type {(name: "theme" | "last", value: string) => void} */
export const remember = (name, value) => attempt((storage) => storage.setItem(`warpstep.${name}`, value));

export const newDraftKey = () => `${DRAFT}${Date.now()}.${crypto.getRandomValues(new Uint32Array(1))[0]}`;

/** Says whether it could. @type {(key: string, program: Program) => boolean} */
export const saveDraft = (key, { name, text }) =>
  attempt((storage) => {
    storage.setItem(key, JSON.stringify({ name, text, time: Date.now() }));
    return true;
  }) ?? false;

/** @type {(key: string) => void} */
export const deleteDraft = (key) => attempt((storage) => storage.removeItem(key));

/** @type {(key: unknown) => Draft | undefined} */
export function loadDraft(key) {
  if (typeof key !== "string" || !key.startsWith(DRAFT)) return undefined;
  const { name, text, time } = attempt((storage) => JSON.parse(storage.getItem(key) ?? "")) ?? {};
  return typeof text === "string" ? { key, name: String(name), text, time: Number(time) } : undefined;
}

/** The latest comes first. */
export const allDrafts = () => (attempt(Object.keys) ?? []).flatMap((key) => loadDraft(key) ?? []).sort((a, b) => b.time - a.time);
