// Writes a round's answers as CSV, and reads them back even if a spreadsheet has saved them since.

/**
 * @typedef {object} Answer
 * @property {string} verdict "yes", "no", "unsure", or nothing.
 * @property {string} other The class that the sound is instead, or nothing.
 */

/** @type {Answer} */
export const UNANSWERED = { verdict: "", other: "" };
export const VERDICTS = ["yes", "no", "unsure"];

/** Text that a spreadsheet would run as a formula gets an apostrophe in front. */
const FORMULA = /^['\s]*[=+\-@]./s;

/** @param {string} text */
function cellOf(text) {
  const guarded = FORMULA.test(text) && Number.isNaN(Number(text)) ? `'${text}` : text;
  return `"${guarded.replaceAll('"', '""')}"`;
}

/**
 * @param {string[]} header
 * @param {string[][]} rows The cells of each row as CSV holds them, with no verdict.
 * @param {Answer[]} answers
 */
export function writeSheet(header, rows, answers) {
  const lines = rows.map((cells, index) => {
    const { verdict, other } = answers[index];
    const given = { label: other && cellOf(other), verdict: other ? "yes" : verdict };
    return cells.map((cell, column) => Reflect.get(given, header[column]) || cell).join(",");
  });
  return [header.join(","), ...lines, ""].join("\n");
}

/**
 * @param {string} text
 * @param {string} separator
 */
function split(text, separator) {
  const cell = new RegExp(`(?:"((?:[^"]|"")*)"|([^${separator}\\r\\n]*))(${separator}|\\r\\n?|\\n|$)`, "gy");
  /** @type {string[][]} */
  const rows = [[]];
  for (const [, quoted, plain, end] of text.matchAll(cell)) {
    const value = (quoted?.replaceAll('""', '"') ?? plain).trim().normalize();
    rows[rows.length - 1].push(value.startsWith("'") && FORMULA.test(value) ? value.slice(1) : value);
    if (end !== separator) {
      rows.push([]);
    }
  }
  return rows;
}

/**
 * The answers in a sheet, keyed by file, start and detected label. A sheet with no header has none.
 * @param {string} text
 * @returns {Map<string, Answer>}
 */
export function readSheet(text) {
  for (const separator of [",", ";", "\t"]) {
    const rows = split(text, separator);
    const titles = rows.map((row) => row.map((title) => title.toLowerCase()));
    const at = titles.findIndex((row) => ["file", "start", "label", "verdict"].every((title) => row.includes(title)));
    if (at >= 0) {
      return new Map(rows.slice(at + 1).map((row) => {
        /** @param {string} title */
        const cell = (title) => row[titles[at].indexOf(title)] ?? "";
        const detected = cell("detected") || cell("label");
        const start = Number(cell("start").replace(",", ".")).toFixed(3);
        const word = cell("verdict").toLowerCase();
        const verdict = VERDICTS.find((known) => word === known || word === known[0]) ?? "";
        const other = detected === cell("label") ? "" : cell("label");
        return [JSON.stringify([cell("file"), start, detected]), { verdict: other ? "no" : verdict, other }];
      }));
    }
  }
  return new Map();
}
