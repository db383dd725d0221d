// scripts/test copies this file beside the packages that it imports. Its paths are relative to the repository's root.
import js from "@eslint/js";
import globals from "globals";

export default [
  // The TypeScript package has a configuration of its own.
  { ignores: ["target/", "**/.venv/", "sdk/typescript/"] },
  js.configs.recommended,
  { files: ["src/approvers/console/assets/*.js"], languageOptions: { globals: globals.browser } },
  { files: ["**/*.mjs"], languageOptions: { globals: globals.nodeBuiltin } },
];
