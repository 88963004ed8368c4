// Runs in the page, after the page's own script: it uses the controls, and writes down what it sees.
const text = (selector) => document.querySelector(selector)?.textContent ?? null;
const all = (selector) => [...document.querySelectorAll(selector)];
const look = () => ({
  step: text("#step"),
  line: document.querySelector("[aria-current]")?.dataset.line,
  node: text(".node.current text"),
  stack: all("#stack span").map((entry) => entry.textContent),
  access: text("#access"),
  wires: all(".wire").length,
});
const seen = { start: look() };

const scrubber = document.querySelector("#scrubber");
scrubber.value = "3";
scrubber.dispatchEvent(new Event("input"));
seen.scrubbed = look();
document.body.dispatchEvent(new KeyboardEvent("keydown", { key: "ArrowRight", bubbles: true }));
seen.keyed = look();
all(".source tbody tr").findLast((row) => row.textContent.includes("st.")).click();
seen.picked = look();

seen.figures = Object.fromEntries(all("[data-figure]").map((figure) => [figure.dataset.figure, figure.textContent]));
seen.executions = Object.fromEntries(
  all(".source tbody tr").flatMap((row) => (row.querySelector(".heat") ? [[row.dataset.line, row.querySelector(".heat").textContent]] : [])),
);
seen.source = text(".source");
seen.output = text("#output");
seen.advice = all(".advice li").map((item) => item.textContent);
seen.findings = all(".finding").length;
seen.injected = all("img, parsererror").length;
const background = () => getComputedStyle(document.body).backgroundColor;
const before = background();
document.querySelector("#theme").click();
seen.themeChanges = background() !== before;
console.info(`SEEN${JSON.stringify(seen)}SEEN`);
