// Elements and numbers. Users' text only ever becomes a text node.

/**
 * @template {Element} T
 * @param {T} element
 * @param {Attributes} attributes A function listens for the event of its name, and null is left out.
 * @param {Child[]} children
 * @returns {T}
 */
function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(name, value);
    else if (value !== null) element.setAttribute(name, String(value));
  }
  for (const child of children) if (child !== null) element.append(child);
  return element;
}

/** @type {<K extends keyof HTMLElementTagNameMap>(tag: K, attributes?: Attributes, ...children: Child[]) => HTMLElementTagNameMap[K]} */
export const html = (tag, attributes = {}, ...children) => fill(document.createElement(tag), attributes, children);

/** @type {(tag: string, attributes?: Attributes, ...children: Child[]) => SVGElement} */
export const svg = (tag, attributes = {}, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

/** A drawing that warpstep made. @type {(text: string) => SVGElement} */
export const drawing = (text) =>
  /** @type {SVGElement} */ (/** @type {Element} */ (new DOMParser().parseFromString(text, "image/svg+xml").documentElement));

/** @type {(count: number) => string} */
export const grouped = (count) => count.toLocaleString("en-US");

/** @type {(count: number, noun: string) => string} */
export const counted = (count, noun) => `${grouped(count)} ${noun}${count === 1 ? "" : "s"}`;

/** Rounded down, so that 100% means that nothing was wasted. @type {(share: number) => string} */
export const percent = (share) => `${(Math.floor(share * 1000 + 1e-9) / 10).toFixed(1)}%`;

/** @type {(mask: number) => number[]} */
export const lanesOf = (mask) => upTo(32).filter((lane) => (mask >>> lane) & 1);

/** @type {(path: string) => string} */
export const lastPart = (path) => path.replace(/.*[/\\]/, "");

/** @type {(name: string, text: string) => HTMLElement} */
export const download = (name, text) =>
  html("a", { class: "button", download: name, href: `data:image/svg+xml,${encodeURIComponent(text)}` }, "Save SVG");

/** @type {(title: string, tools: Child[], ...contents: Child[]) => HTMLElement} */
export const panel = (title, tools, ...contents) =>
  html("section", { class: "panel" }, html("div", { class: "heading" }, html("h2", {}, title), ...tools), ...contents);

/** @type {(label: string, className: string, ...contents: Child[]) => HTMLElement} */
export const scroller = (label, className, ...contents) =>
  html("div", { class: `scroller ${className}`, tabindex: 0, role: "group", "aria-label": label }, ...contents);

/**
 * Scrolls a box, and not the page, until something in it is in view.
 * @param {Element} box
 * @param {Element} target
 */
export function reveal(box, target) {
  const [outer, inner] = [box.getBoundingClientRect(), target.getBoundingClientRect()];
  if (inner.height < outer.height / 2 && (inner.top < outer.top + 40 || inner.bottom > outer.bottom - 20)) {
    box.scrollTop += inner.top - outer.top - outer.height / 2;
  }
  if (inner.width < outer.width / 4 && (inner.left < outer.left + 80 || inner.right > outer.right - 10)) {
    box.scrollLeft += inner.left - outer.left - outer.width / 2;
  }
}

/** @type {(length: number) => number[]} */
export const upTo = (length) => [...Array(length).keys()];

/** @type {(parent: Element, ...children: Child[]) => void} */
export const refill = (parent, ...children) => parent.replaceChildren(...children.filter((child) => child !== null));

/** A message of ours, in which code stands between backticks. @type {(text: string) => Child[]} */
export const prose = (text) => text.split(/`([^`\n]+)`/).map((part, at) => (at % 2 ? html("code", {}, part) : part));

/** @type {(words: string) => string} */
export const sentence = (words) => words.replace(/^[a-z]/, (first) => first.toUpperCase()).replace(/(?<![.?])$/, ".");

/** A message as a terminal shows it. Its lines of source stay as they are. @type {(text: string) => HTMLElement} */
export const excerpt = (text) =>
  html("pre", { tabindex: 0 }, ...text.split(/(?<=\n)/).flatMap((line) => (/^\s*\d+ \|/.test(line) ? [line] : prose(line))));

/** @type {(label: string, headings: Child[], rows: Child[][]) => HTMLElement} */
export const table = (label, headings, rows) =>
  scroller(
    label,
    "",
    html(
      "table",
      { class: "plain" },
      html("thead", {}, html("tr", {}, ...headings.map((name) => html("th", { scope: "col" }, name)))),
      html("tbody", {}, ...rows.map(([name, ...cells]) => html("tr", {}, html("th", { scope: "row" }, name), ...cells.map((cell) => html("td", {}, cell))))),
    ),
  );

/** Returns the theme that it has changed to. */
export function switchTheme() {
  const { dataset } = document.documentElement;
  const isDark = dataset.theme ? dataset.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  return (dataset.theme = isDark ? "light" : "dark");
}
