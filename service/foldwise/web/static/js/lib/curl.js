// A request as a command for a POSIX shell.

import { currentKey } from "./key.js";

const quoted = (text) => `'${text.replaceAll("'", "'\\''")}'`;

/** Spells out what a terminal would act on or hide. */
function visible(json) {
  const escaped = (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`;
  return json.replace(/[\p{Cc}\p{Cf}\p{Zl}\p{Zp}]/gu, (odd) => odd.split("").map(escaped).join(""));
}

/** The key itself stays out of the clipboard and the shell's history. */
export function curl(path, body) {
  const fields = Object.entries(body)
    .filter(([, value]) => value !== undefined)
    .map(([name, value]) => visible(`${JSON.stringify(name)}: ${JSON.stringify(value)}`));
  const lines = [
    `curl ${quoted(new URL(path, location.href).href)}`,
    currentKey() && '-H "Authorization: Bearer $FOLDWISE_API_KEY"',
    "-H 'Content-Type: application/json'",
    `-d ${quoted(`{\n    ${fields.join(",\n    ")}\n  }`)}`,
  ];
  return lines.filter(Boolean).join(" \\\n  ");
}
