import { UNANSWERED, VERDICTS, readSheet, writeSheet } from "./sheet.js";

/**
 * @typedef {object} View A stretch of the recording.
 * @property {string} sound
 * @property {string} picture
 * @property {number} start Seconds into the file.
 * @property {number} end
 *
 * @typedef {object} Row
 * @property {string} label
 * @property {string} place Its site, time and file, in words.
 * @property {number} start Seconds into the file.
 * @property {number} end
 * @property {[number, number] | null} band In hertz.
 * @property {number} top The highest frequency in its pictures.
 * @property {View[]} views The call, and then more of the sound around it.
 * @property {number} slowing How many times slower the sound is played.
 * @property {string | null} fault The error, if its sound could not be read.
 * @property {number} group One yes settles all the rows of a group.
 * @property {string[]} cells Its cells in the sheet.
 *
 * @typedef {import("./sheet.js").Answer} Answer
 */

/** @param {string} id */
const element = (id) => /** @type {HTMLElement} */ (document.getElementById(id));
const sound = /** @type {HTMLAudioElement} */ (element("sound"));
const picture = /** @type {HTMLImageElement} */ (element("picture"));
const question = /** @type {HTMLDialogElement} */ (element("question"));
const className = /** @type {HTMLInputElement} */ (element("class"));
const file = /** @type {HTMLInputElement} */ (element("file"));

/** @type {{key: string, round: string, header: string[], labels: string[], rows: Row[]}} */
const { key, round, header, labels, rows } = JSON.parse(element("review").textContent ?? "");
let answers = stored();
let current = 0;
let hasContext = false;
/** Whether the row's picture is on the screen. No row is answered unseen. */
let isShown = false;
/** Whether the last open row has just been answered. An extra key press then changes nothing. */
let isFinished = false;
let isSaved = false;
/** The time in the clip, in seconds, at which playback stops. */
let stopAt = Infinity;

/** @returns {Answer[]} */
function stored() {
  try {
    const kept = JSON.parse(localStorage.getItem(key) ?? "[]");
    return rows.map((_, index) => (VERDICTS.includes(kept[index]?.verdict) ? kept[index] : UNANSWERED));
  } catch {
    return rows.map(() => UNANSWERED);
  }
}

function store() {
  isSaved = false;
  try {
    localStorage.setItem(key, JSON.stringify(answers));
  } catch {
    say("This browser cannot store your answers, so save them before you close the page.");
  }
}

/** @param {string} text */
function say(text) {
  element("status").textContent = element("status").title = text;
}

/** The rows that still need an answer. */
function openRows() {
  const settled = new Set(rows.filter((_, index) => answers[index].verdict === "yes").map((row) => row.group));
  return rows.flatMap((row, index) => (answers[index].verdict || settled.has(row.group) ? [] : [index]));
}

function showAnswers() {
  const open = new Set(openRows());
  const answered = answers.filter((answer) => answer.verdict).length;
  const { verdict, other } = answers[current];
  const progress = `Row ${current + 1} of ${rows.length}, ${answered} answered, ${open.size} left`;
  element("progress").textContent = [progress, round, other && `taken for ${other}`].filter(Boolean).join(" · ");
  element("save").classList.toggle("due", open.size === 0 && !isSaved);
  for (const id of [...VERDICTS, "other"]) {
    element(id).ariaPressed = String(id === (other ? "other" : verdict));
    element(id).ariaDisabled = String(!canAnswer(id));
  }
  shortcuts.forEach((button, index) => {
    const state = answers[index].other ? "other" : answers[index].verdict;
    button.className = state || (open.has(index) ? "" : "needless");
    button.title = answers[index].other || state || (open.has(index) ? "not answered" : "not needed");
    button.ariaCurrent = String(index === current);
  });
}

/** @param {string} verdict The only answer allowed for a row that cannot be shown is "unsure". */
function canAnswer(verdict) {
  return !isFinished && (isShown || (verdict === "unsure" && element("message").className === "fault"));
}

/**
 * Shows a message over the picture. An empty text shows the picture again.
 * @param {string} text
 * @param {boolean} isFault
 */
function cover(text, isFault = false) {
  isShown = !text;
  Object.assign(element("message"), { textContent: text, hidden: !text, className: isFault ? "fault" : "" });
  showAnswers();
}

const view = () => rows[current].views[Number(hasContext)];
/** @param {number} seconds Into the file. */
const across = (seconds) => (100 * (seconds - view().start)) / (view().end - view().start);

/** @param {number} index */
function show(index, withContext = false) {
  current = Math.min(Math.max(index, 0), rows.length - 1);
  [hasContext, isFinished] = [withContext, false];
  const row = rows[current];
  const slowed = row.slowing > 1 ? ` · played ${row.slowing} times slower` : "";
  element("label").textContent = element("label").title = row.label;
  element("place").textContent = element("place").title = row.place + slowed;
  element("context").ariaPressed = String(hasContext);
  sound.pause();
  if (row.fault) {
    sound.removeAttribute("src");
    sound.load();
    picture.removeAttribute("src");
    return cover(row.fault, true);
  }
  cover("Loading…");
  picture.src = view().picture;
  sound.src = view().sound;
  drawAxes(row);
}

/** @param {Row} row */
function drawAxes(row) {
  const [low, high] = (row.band ?? [0, row.top]).map((hz) => (100 * Math.min(hz, row.top)) / row.top);
  const [left, right] = [across(row.start), Math.min(across(row.end), 100)];
  const box = { left: `${left}%`, width: `${right - left}%`, bottom: `${low}%`, height: `${high - low}%` };
  Object.assign(element("box").style, box);
  /** Up to five round numbers. @type {(from: number, to: number) => number[]} */
  const ticks = (from, to) => {
    const unit = 10 ** Math.floor(Math.log10((to - from) / 5));
    const step = unit * ([1, 2, 5].find((times) => (to - from) / (times * unit) <= 5) ?? 10);
    const first = Math.ceil(from / step);
    return Array.from({ length: Math.floor(to / step) - first + 1 }, (_, index) => Number(((first + index) * step).toPrecision(9)));
  };
  /** @type {(kind: string, text: string, place: object) => HTMLElement} */
  const mark = (kind, text, place) => {
    const span = Object.assign(document.createElement("span"), { className: kind, textContent: text });
    Object.assign(span.style, place);
    return span;
  };
  element("ticks").replaceChildren(
    ...ticks(view().start, view().end).map((time) => mark("time", `${time} s`, { left: `${across(time)}%` })),
    ...ticks(0, row.top / 1000).map((khz) => mark("pitch", `${khz} kHz`, { bottom: `${(1e5 * khz) / row.top}%` })),
  );
}

/** Plays from `start` to `end`, in seconds of the file, or else all. */
function play(start = -Infinity, end = Infinity) {
  if (isShown) {
    const [from, to] = [start, end].map((time) => (time - view().start) * rows[current].slowing);
    [sound.currentTime, stopAt] = [Math.max(from, 0), to];
    // A browser plays nothing before the first key or click, or once the next row has come.
    sound.play().catch(() => {});
  }
}

function followSound() {
  if (sound.currentTime >= stopAt) {
    sound.pause();
    stopAt = Infinity;
  }
  element("playhead").style.left = `${(100 * sound.currentTime) / sound.duration || 0}%`;
  requestAnimationFrame(followSound);
}

/** Goes to the next row that needs an answer, or says that none does. */
function goOn() {
  const open = openRows();
  const next = open.find((index) => index > current) ?? open[0];
  if (next !== undefined) {
    return show(next);
  }
  isFinished = true;
  say("No row is left. Save the verdicts, or go back to change one.");
  showAnswers();
}

/** @param {string} verdict */
function give(verdict, other = "") {
  if (canAnswer(verdict)) {
    answers[current] = { verdict, other };
    say("");
    store();
    goOn();
  }
}

function clear() {
  [answers[current], isFinished] = [UNANSWERED, false];
  say("");
  store();
  showAnswers();
}

function askForClass() {
  if (canAnswer("other")) {
    [question.returnValue, className.value] = ["", ""];
    question.showModal();
  }
}

/** @param {Answer[]} given */
const sheet = (given) => writeSheet(header, rows.map((row) => row.cells), given);

function save() {
  const left = openRows().length;
  const link = document.createElement("a");
  link.href = URL.createObjectURL(new Blob([sheet(answers)], { type: "text/csv" }));
  // A second download does not replace the first, so the name tells which is finished.
  link.download = `verdicts-${round}${left ? `-${left}-left` : ""}.csv`;
  link.click();
  isSaved = true;
  say(`Saved as ${link.download}.`);
  showAnswers();
}

/** @param {File} chosen */
async function load(chosen) {
  const loaded = readSheet(await chosen.text());
  const own = rows.map((row) => [...readSheet(writeSheet(header, [row.cells], [UNANSWERED])).keys()][0]);
  const found = own.map((name) => loaded.get(name) ?? UNANSWERED);
  const count = found.filter((answer) => answer.verdict).length;
  answers = found.map((answer, index) => (answer.verdict ? answer : answers[index]));
  store();
  goOn();
  say(count ? `Loaded ${count} of ${rows.length} answers from ${chosen.name}.` : `${chosen.name} has no answer to these rows.`);
}

/** @param {number} index */
function visit(index) {
  say("");
  show(index);
}

/** @type {{id: string, keys: string[], act: () => void}[]} */
const actions = [
  { id: "yes", keys: ["y"], act: () => give("yes") },
  { id: "no", keys: ["n"], act: () => give("no") },
  { id: "unsure", keys: ["u"], act: () => give("unsure") },
  { id: "other", keys: ["o"], act: askForClass },
  { id: "clear", keys: ["x", "delete"], act: clear },
  // After the last answer, the row that is still shown is the one to go back to.
  { id: "back", keys: ["b", "arrowleft", "backspace"], act: () => visit(current - Number(!isFinished)) },
  { id: "next", keys: ["arrowright"], act: () => visit(current + 1) },
  { id: "play", keys: [" "], act: () => play() },
  { id: "play-box", keys: ["p"], act: () => play(rows[current].start, rows[current].end) },
  { id: "context", keys: ["c"], act: () => show(current, !hasContext) },
  { id: "save", keys: ["s"], act: save },
  { id: "load", keys: ["l"], act: () => file.click() },
];
for (const { id, act } of actions) {
  // The second click of a double click would answer the next row.
  element(id).addEventListener("click", (event) => (event.detail > 1 && VERDICTS.includes(id)) || act());
}
document.addEventListener("keydown", (event) => {
  const action = actions.find(({ keys }) => keys.includes(event.key.toLowerCase()));
  // A key that is held down, Enter on a button too, must not answer rows that nobody has heard.
  if (event.repeat && event.key === "Enter") {
    event.preventDefault();
  } else if (action && !question.open && !(event.ctrlKey || event.metaKey || event.altKey)) {
    event.preventDefault();
    if (!event.repeat) {
      action.act();
    }
  }
});
// Space plays, and must not also press the button that was clicked last.
document.addEventListener("keyup", (event) => event.key === " " && !question.open && event.preventDefault());
// The audio player captures all keys while one of its controls has the focus.
for (const type of ["focus", "play", "pause", "seeked", "volumechange"]) {
  sound.addEventListener(type, () => sound.blur());
}
picture.addEventListener("load", () => {
  cover("");
  play();
});
picture.addEventListener("error", () => cover(`${view().picture} is missing. Keep the folder clips beside this page.`, true));
sound.addEventListener("error", () => say(`${view().sound} cannot be played.`));
question.addEventListener("close", () => {
  const other = className.value.trim();
  const isOwn = other === rows[current].label;
  if (question.returnValue && other) {
    give(isOwn ? "yes" : "no", isOwn ? "" : other);
  }
});
file.addEventListener("change", async () => {
  await Promise.all(Array.from(file.files ?? [], load));
  file.value = "";
});
// The page may be open twice, and neither copy may undo the other's answers.
addEventListener("storage", () => {
  answers = stored();
  showAnswers();
});

const shortcuts = rows.map((_, index) => {
  const button = document.createElement("button");
  button.textContent = String(index + 1);
  button.addEventListener("click", () => visit(index));
  return button;
});
element("rows").append(...shortcuts);
element("classes").append(...labels.map((label) => new Option(label)));
document.title = `Review ${round}`;
show(openRows()[0] ?? 0);
if (openRows().length === 0) {
  goOn();
}
followSound();
