// The VS Code extension's grammar, read by VS Code's own library.
import assert from "node:assert/strict";
import { readdirSync, readFileSync } from "node:fs";
import { createRequire } from "node:module";
import { test } from "node:test";
import oniguruma from "vscode-oniguruma";
import textmate from "vscode-textmate";
import { repository, warpstep } from "./browser.js";

await oniguruma.loadWASM(readFileSync(createRequire(import.meta.url).resolve("vscode-oniguruma/release/onig.wasm")));
const grammar = await new textmate.Registry({
  onigLib: Promise.resolve(oniguruma),
  loadGrammar: async () => JSON.parse(readFileSync(repository("editors/vscode/sasm.tmLanguage.json"), "utf8")),
}).loadGrammar("source.sasm");

/** The words of a text that have a scope. */
function scoped(text, scope) {
  let state = textmate.INITIAL;
  return text.split("\n").flatMap((line) => {
    const { tokens, ruleStack } = grammar.tokenizeLine(line, state);
    state = ruleStack;
    return tokens.filter(({ scopes }) => scopes.at(-1).includes(scope)).map(({ startIndex, endIndex }) => line.slice(startIndex, endIndex));
  });
}

test("each part of a program has its scope", () => {
  const text = `.kernel k(.ptr x) { mov.u32 %a, 0x1f; /* exit;
    */ @!%p bra done; // bra
    brx.idx %a, {one,
                 two};
one: printf "a; b\\n"; exit;
}
.expect x[0..2] = {1.5e-3, 2};`;
  assert.deepEqual(scoped(text, "opcode"), ["mov.u32", "bra", "brx.idx", "printf", "exit"]);
  assert.deepEqual(scoped(text, "directive"), [".kernel", ".expect"]);
  assert.deepEqual(scoped(text, "numeric"), ["0x1f", "0", "2", "1.5e-3", "2"]);
  assert.deepEqual(["register", "label", "type", "function"].map((scope) => scoped(text, scope)), [["%a", "%p", "%a"], ["one"], [".ptr"], ["k"]]);
});

test("it finds as many opcodes as the assembler, in the course and in compilers' PTX", () => {
  const course = readdirSync(repository("programs")).filter((name) => name.endsWith(".sasm")).map((name) => `programs/${name}`);
  const compiled = readdirSync(repository("tests/recordings/kernels")).map((name) => `tests/recordings/kernels/${name}/kernel.ptx`);
  for (const file of [...course, ...compiled].map(repository)) {
    const text = readFileSync(file, "utf8");
    // The assembler counts each instruction that a `work` stands for.
    if (!/\bwork /.test(text)) assert.equal(scoped(text, "opcode").length, Number(/(\d+) instruction/.exec(warpstep("asm", file))[1]), file);
  }
});
