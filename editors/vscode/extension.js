// Starts `warpstep lsp` for .sasm and PTX files.
const { window, workspace } = require("vscode");
const { LanguageClient } = require("vscode-languageclient/node");

/** @param {import("vscode").ExtensionContext} context */
exports.activate = async (context) => {
  const command = workspace.getConfiguration("warpstep").get("path", "warpstep");
  const documentSelector = ["file", "untitled"].map((scheme) => ({ scheme, language: "sasm" }));
  const client = new LanguageClient("warpstep", "warpstep", { command, args: ["lsp"] }, { documentSelector });
  context.subscriptions.push(client);
  await client.start().catch(() => window.showErrorMessage(`Cannot start “${command} lsp”. Install warpstep, or name it in the setting warpstep.path.`));
};
