import css from "@eslint/css";
import js from "@eslint/js";
import globals from "globals";

export default [
  { ignores: ["**/generated"] },
  { ...js.configs.recommended, files: ["**/*.js"], languageOptions: { globals: globals.browser } },
  { files: ["bindings/web/*.js", "**/tests/*.js", "editors/**/*.js"], languageOptions: { globals: globals.node } },
  {
    ...css.configs.recommended,
    files: ["**/*.css"],
    language: "css/css",
    rules: {
      ...css.configs.recommended.rules,
      "css/use-baseline": ["error", { available: "newly", allowProperties: ["accent-color"] }],
      // `--share` is set on each cell.
      "css/no-invalid-properties": ["error", { allowUnknownVariables: true }],
    },
  },
];
