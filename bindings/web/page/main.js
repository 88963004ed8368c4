// The playground: its top bar, and how the address, the stored drafts and the workbench follow each other.
import { fragmentParams, seldom } from "../../../src/render/report/page/address.js";
import { html, prose, refill, switchTheme } from "../../../src/render/report/page/dom.js";
import { hatchings } from "../../../src/render/report/page/schedule.js";
import { showHelp, showShare } from "./dialogs.js";
import { messageOf } from "./engine.js";
import { readFile, saveFile } from "./files.js";
import { Library, ofDraft } from "./library.js";
import { example, programParams, readProgram, readSetup, setupParams } from "./link.js";
import { deleteDraft, loadDraft, newDraftKey, recall, remember } from "./storage.js";
import { Workbench } from "./workbench.js";

/** A first visit starts inside a divergent branch. */
const WELCOME = new URLSearchParams("example=05-if-else&block=0&warp=0&step=4");
const BLANK = `.kernel first(.ptr out) {
    st.global.u32 [out + %tid.x*4], %tid.x;
}

.buffer out = u32[32];
.launch first<<<1, 32>>>(out);
`;
const UNSAVED = "This browser does not keep your text. Save it as a file before you leave.";

const isEmbedded = fragmentParams().has("embed");
const notice = html("div", { class: "notice", role: "alert" });
const library = new Library(choose);
const address = seldom(writeAddress);
const bench = new Workbench({ edited, changed: address.soon, refused: tell });

/** The program as a link has it, which takes a moment to work out. @type {{program?: Program, params: string[][] | null}} */
let packed = { params: null };

/** @param {string} words */
function tell(words) {
  refill(notice, html("span", {}, ...prose(words)), html("button", { class: "button", click: () => refill(notice) }, "Close"));
}

/** @param {string[][]} more */
const addressWith = (more) => `${location.href.replace(/#.*/, "")}#${new URLSearchParams([...(packed.params ?? []), ...setupParams(bench.setup), ...more])}`;

async function pack() {
  const { program } = library;
  if (packed.program !== program) packed = { program, params: await programParams(program) };
  return program === library.program;
}

/** The entry in the history also names the draft, which is always newer than the address. */
async function writeAddress() {
  if (!(await pack())) return address.soon();
  history.replaceState({ draft: library.program.draft }, "", addressWith(isEmbedded ? [["embed", "1"]] : []));
  whole.href = addressWith([]);
}

/** @param {string} text */
function edited(text) {
  library.edit(text);
  if (history.state?.draft !== library.program.draft) history.replaceState({ draft: library.program.draft }, "");
  if (library.isUnsaved && !isEmbedded) tell(UNSAVED);
  remove.hidden = !library.program.draft;
  address.soon();
}

/** @type {(program: Program, params: URLSearchParams) => void} */
function open(program, params) {
  refill(notice);
  library.open(program);
  remove.hidden = !program.draft;
  document.title = `${program.name} · warpstep`;
  bench.load(program.text, readSetup(params));
}

/** Back returns to the program before. @param {Program} program */
async function choose(program) {
  if (library.isUnsaved && !confirm("This browser has not kept your text. Leave it?")) return;
  address.cancel();
  await writeAddress();
  history.pushState({ draft: program.draft }, "");
  open(program, new URLSearchParams());
  await writeAddress();
}

/** @param {Program} program */
async function adopt(program) {
  const draft = newDraftKey();
  await choose({ ...program, draft });
  if (library.program.draft === draft) edited(program.text);
  library.fill();
}

/** @param {File | undefined} file */
async function openFile(file) {
  if (file) await readFile(file).then(adopt, (error) => tell(`${file.name} cannot be opened: ${messageOf(error)}.`));
}

async function openAddress() {
  address.cancel();
  const params = fragmentParams();
  const draft = loadDraft(history.state?.draft) ?? (params.size ? undefined : loadDraft(recall("last")));
  try {
    const program = draft ? ofDraft(draft) : await readProgram(params);
    if (program) open(program, params);
    else open(example(WELCOME.get("example") ?? ""), WELCOME);
  } catch (error) {
    open(example(WELCOME.get("example") ?? ""), WELCOME);
    tell(`This link cannot be opened: ${messageOf(error)}. Here is an example in its place.`);
  }
}

const saveProgram = () => saveFile(`${library.program.name}.${bench.editor.isPtx ? "ptx" : "sasm"}`, bench.editor.text);

/** @type {(what: "trace" | "counters", ending: string) => Promise<void>} */
async function saveRun(what, ending) {
  const text = await bench.active.export(what);
  if (text !== undefined) saveFile(`${library.program.name}.${ending}`, text);
}

function renameProgram() {
  const name = prompt("A name for this program:", library.program.name)?.trim();
  if (!name) return;
  library.rename(name);
  edited(library.program.text);
  library.fill();
}

async function deleteProgram() {
  const { draft, name } = library.program;
  if (!draft || !confirm(`Delete your “${name}” from this browser?`)) return;
  deleteDraft(draft);
  library.isUnsaved = false;
  await choose(example(WELCOME.get("example") ?? ""));
}

async function share() {
  await pack();
  showShare(packed.params && addressWith([]));
}

/** @type {(label: string, click: () => unknown) => HTMLElement} */
const button = (label, click) => html("button", { class: "button", click }, label);

const picker = html("input", { type: "file", hidden: "", change: () => openFile(picker.files?.[0]).then(() => (picker.value = "")) });
const remove = button("Delete this program", deleteProgram);
const fileMenu = html(
  "div",
  { id: "files", class: "panel menu", popover: "", click: () => fileMenu.hidePopover() },
  button("New", () => adopt({ name: "untitled", text: BLANK })),
  button("Open…", () => picker.click()),
  button("Rename…", renameProgram),
  button("Save", saveProgram),
  button("Save its trace", () => saveRun("trace", "trace")),
  button("Save its counters", () => saveRun("counters", "json")),
  button("Lay out the text", () => bench.editor.format()),
  remove,
);
const whole = html("a", { target: "_blank", rel: "noopener", href: "#" }, "Open in the playground");
const tools = [
  html("button", { class: "button", popovertarget: "files" }, "File"),
  fileMenu,
  picker,
  button("Share", share),
  button("Help", showHelp),
  button("Light / dark", () => remember("theme", switchTheme())),
];
const header = html("header", {}, html("h1", {}, "warpstep"), ...(isEmbedded ? [whole] : [library.menu, html("div", { class: "tools" }, ...tools)]));

document.documentElement.dataset.theme = recall("theme") ?? "";
document.body.classList.toggle("embedded", isEmbedded);
document.body.append(header, notice, bench.element, hatchings());

addEventListener("popstate", () => (fragmentParams().has("embed") === isEmbedded ? openAddress() : location.reload()));
addEventListener("beforeunload", (event) => library.isUnsaved && !isEmbedded && event.preventDefault());
// Another tab has changed a draft. If that is the open one, the two must not overwrite each other.
addEventListener("storage", ({ key }) => {
  const draft = key === library.program.draft && loadDraft(key);
  if (draft && draft.text !== bench.editor.text) open(ofDraft(draft), new URLSearchParams(setupParams(bench.setup)));
  else library.fill();
});
addEventListener("keydown", (event) => {
  if (event.key !== "s" || !(event.ctrlKey || event.metaKey)) return;
  event.preventDefault();
  saveProgram();
});
addEventListener("dragover", (event) => event.dataTransfer?.types.includes("Files") && event.preventDefault());
addEventListener(
  "drop",
  (event) => {
    if (!event.dataTransfer?.files.length) return;
    event.preventDefault();
    event.stopPropagation();
    openFile(event.dataTransfer.files[0]);
  },
  { capture: true },
);
openAddress();
