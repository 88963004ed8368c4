// The dialogs for sharing and for help.
import { html, prose, refill, table } from "../../../src/render/report/page/dom.js";

/** @type {(title: string, ...contents: Child[]) => void} */
function showDialog(title, ...contents) {
  const close = html("button", { class: "button", click: () => dialog.close() }, "Close");
  const dialog = html("dialog", { class: "panel", "aria-label": title, close: () => dialog.remove() }, html("div", { class: "heading" }, html("h2", {}, title), close), ...contents);
  document.body.append(dialog);
  dialog.showModal();
}

/** @type {(label: string, text: string) => HTMLElement} */
function copyable(label, text) {
  const field = html("input", { type: "text", readonly: "", value: text, focus: () => field.select() });
  const copy = async () => {
    field.select();
    // A page that is not served securely has no clipboard.
    const isCopied = await navigator.clipboard?.writeText(text).then(() => true, () => false);
    refill(button, isCopied ? "Copied" : "Press Ctrl+C");
  };
  const button = html("button", { class: "button", click: copy }, "Copy");
  return html("div", { class: "copyable" }, html("label", {}, label, field), button);
}

/** @param {string | null} address Null if the program is too long. */
export function showShare(address) {
  if (address === null) return showDialog("Share", html("p", {}, "This program is too long for a link. Save it, and send the file."));
  const frame = html("iframe", { src: `${address}&embed=1`, title: "warpstep", width: "100%", height: 620, style: "border:0" });
  const isLocal = location.protocol === "file:";
  showDialog(
    "Share",
    html("p", {}, "The link itself holds the program, the knobs and this step. Nothing is sent anywhere."),
    isLocal ? html("p", { class: "note" }, "This page is a file on your machine. For others to open the link, put the file on a web host.") : null,
    copyable("Link", address),
    copyable("For a course page", frame.outerHTML),
  );
}

const KEYS = [
  ["→ ←", "Step forwards and back; with Shift, ten steps"],
  ["D, J, C", "To the next divergence, the join, the next breakpoint; with Shift, backwards"],
  ["P", "Play and pause"],
  ["F9", "In the editor: a breakpoint on this line, as a click in the margin sets one"],
  ["F1", "In the editor: explain this word, as pointing at it does"],
  ["Ctrl+Space", "In the editor: complete this word"],
  ["Ctrl+.", "In the editor: make the nearest fix"],
  ["Shift+Alt+F", "In the editor: lay the text out"],
  ["Tab", "Leave the editor, and go on to the next control"],
];

export function showHelp() {
  const paragraphs = [
    "A GPU runs threads in warps of 32 lanes, and a warp issues one instruction at a time. Where a branch sends its lanes different ways, the warp runs one path after the other, until they join.",
    "Choose a lesson from the menu, or write your own `.sasm`, or paste PTX. It runs as you type. Your edits stay in this browser, in the same menu.",
    "The knobs change the rules and the launch. Compare puts a second setting beside the first.",
  ];
  const keys = table("Keys", ["Key", "Does"], KEYS.map(([key, does]) => [html("kbd", {}, key), does]));
  showDialog("A GPU you can single-step", ...paragraphs.map((text) => html("p", {}, ...prose(text))), keys);
}
