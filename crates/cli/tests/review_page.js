// Drives the review page in Chromium, from the disk. Build the release binary first.

import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import fs from "node:fs";
import os from "node:os";
import path from "node:path";
import test from "node:test";
import { pathToFileURL } from "node:url";

import { chromium } from "playwright-core";

const BIRDSONG = path.resolve(process.env.BIRDSONG ?? "target/release/birdsong");
const LABEL = "=</script><img src=x onerror=alert(1)><!-- $& 'é'";
const FILE = "<b>#1 100%.wav";

const browser = await chromium.launch({ executablePath: process.env.CHROMIUM ?? "/usr/bin/chromium" });
test.after(() => browser.close());

/** Twelve seconds of a whistle, as 16-bit samples at 16 kHz. */
function wav() {
  const samples = Int16Array.from({ length: 192_000 }, (_, n) => 9000 * Math.sin(n));
  const format = [16, 0x1_0001, 16_000, 32_000, 0x10_0002];
  const parts = ["RIFF", [36 + samples.byteLength], "WAVEfmt ", format, "data", [samples.byteLength]];
  const header = parts.map((part) =>
    typeof part === "string" ? Buffer.from(part) : Buffer.from(Uint32Array.from(part).buffer),
  );
  return Buffer.concat([...header, Buffer.from(samples.buffer)]);
}

/** @type {(start: number, site?: string, label?: string) => string} */
const row = (start, site = "pond", label = LABEL) => `${FILE},${site},,${start},${start + 0.4},${label},1`;

/**
 * Draws the folder `first` from a table of `rows`, and opens its page.
 * @param {import("node:test").TestContext} t
 */
async function review(t, rows = [5, 5.5, 6, 6.5].map((start) => row(start)), flags = "") {
  const folder = fs.mkdtempSync(path.join(os.tmpdir(), "review-"));
  t.after(() => fs.rmSync(folder, { recursive: true }));
  /** @param {string} name */
  const at = (name) => path.join(folder, name);
  /** @param {string} line */
  const run = (line) => spawnSync(BIRDSONG, line.trim().split(" "), { cwd: folder, encoding: "utf8" });
  fs.writeFileSync(at(FILE), wav());
  fs.writeFileSync(at("t.csv"), ["file,site,time,start,end,label,score", ...rows].join("\n"));
  run(`review t.csv --out first ${flags}`);

  const page = await browser.newPage({ offline: true });
  page.setDefaultTimeout(10_000);
  /** @type {string[]} */
  const faults = [];
  page.on("pageerror", (error) => faults.push(error.message));
  page.on("request", (request) => request.url().startsWith("http") && faults.push(request.url()));
  t.after(() => page.close().then(() => assert.deepEqual(faults, [])));
  const settled = () => page.waitForFunction("message.hidden || message.className");
  /** @param {string} name */
  const open = (name) => page.goto(pathToFileURL(at(`${name}/index.html`)).href).then(settled);
  await open("first");
  return {
    page,
    at,
    run,
    open,
    settled,
    /** @param {string} name */
    lines: (name) => fs.readFileSync(at(name), "utf8").split("\n"),
    /** @param {string[]} keys */
    async press(...keys) {
      for (const key of keys) {
        await page.keyboard.press(key).then(settled);
      }
    },
    /** What the list of rows says of each. */
    states: () => page.$$eval("#rows button", (buttons) => buttons.map((button) => button.className)),
    /** Returns the name that the page gave the file. */
    async save() {
      const [download] = await Promise.all([page.waitForEvent("download"), page.keyboard.press("s")]);
      await download.saveAs(at("saved.csv"));
      return download.suggestedFilename();
    },
  };
}

test("verdicts are given by key, survive a reload and are read back", async (t) => {
  const { page, run, open, lines, press, save } = await review(t);
  assert.equal(await page.textContent("#label"), LABEL);
  assert.ok((await page.textContent("#place"))?.includes(FILE));
  await press("y", "y", "b", "N", "Control+y", "u");
  await open("first");
  assert.equal(await page.textContent("#progress"), "Row 4 of 4, 3 answered, 1 left · first");

  assert.equal(await save(), "verdicts-first-1-left.csv");
  const answers = ["", "yes", "no", "unsure", "", ""];
  assert.deepEqual(lines("saved.csv"), lines("first/verdicts.csv").map((line, index) => line + answers[index]));
  assert.match(run("report t.csv --out report --verdicts saved.csv").stderr, /saved.csv: 1 row unanswered/);
  assert.ok(lines("report/precision.csv")[1].startsWith(`'${LABEL},0,4,1,1,1,0.5`));
  await press("y");
  assert.equal(await save(), "verdicts-first.csv");
});

test("keys work after a click on the player", async (t) => {
  const { page, press, states } = await review(t);
  for (const x of [24, 400]) {
    await page.click("#sound", { position: { x, y: 17 } });
    await page.waitForFunction("sound.currentTime > 0");
    await press("y");
  }
  assert.deepEqual(await states(), ["yes", "yes", "", ""]);
});

test("a double click or a held key gives one answer, and the space bar none", async (t) => {
  const { page, press, settled, states } = await review(t);
  await page.dblclick("#yes", { delay: 150 }).then(settled);
  await press("Space");
  assert.deepEqual(await states(), ["yes", "", "", ""]);
  for (const key of ["Enter", "n"]) {
    for (let repeat = 0; repeat < 3; repeat++) {
      await page.keyboard.down(key).then(settled);
    }
    await page.keyboard.up(key);
  }
  assert.deepEqual(await states(), ["yes", "yes", "no", ""]);
});

test("a second reviewer's folder has its own answers", async (t) => {
  const { run, open, lines, press, states } = await review(t);
  await press("y");
  run("review t.csv --out second");
  assert.deepEqual(lines("second/verdicts.csv"), lines("first/verdicts.csv"));
  await open("second");
  assert.deepEqual(await states(), ["", "", "", ""]);
  await press("n");
  await open("first");
  assert.deepEqual(await states(), ["yes", "", "", ""]);
});

test("an answer leads to the next open row, and one key too many changes nothing", async (t) => {
  const { page, press, states } = await review(t);
  await press("ArrowRight", "y", "y", "y", "n", "u");
  assert.deepEqual(await states(), ["no", "yes", "yes", "yes"]);
  assert.match((await page.textContent("#status")) ?? "", /No row is left/);
  await press("x");
  assert.deepEqual(await states(), ["", "yes", "yes", "yes"]);
});

test("another class is a no and a yes, and loads in another browser", async (t) => {
  const { page, at, run, open, lines, press, states, save } = await review(t, [row(5), row(6), row(7)]);
  await press("y", "o");
  await page.keyboard.type('=nun, "y"');
  await press("Enter");
  await page.waitForSelector("#rows .other");
  await save();
  run("report t.csv --out report --verdicts saved.csv");
  assert.ok(lines("report/precision.csv")[1].startsWith(`'${LABEL},0,3,1,1,0,`));

  const saved = lines("saved.csv");
  page.on("filechooser", (chooser) => chooser.setFiles(at("saved.csv")));
  await page.evaluate("localStorage.clear()");
  await open("first");
  await press("l");
  await page.waitForSelector("#rows .other");
  assert.deepEqual(await states(), ["yes", "other", ""]);
  await save();
  assert.deepEqual(lines("saved.csv"), saved);
});

test("a yes settles a night", async (t) => {
  const rows = ["pond", "pond", "pond", "pond", "ridge", "ridge"].map((site, index) => row(index + 1, site));
  const { press, states, save } = await review(t, rows, "--confirm");
  await press("n", "y", "y");
  assert.deepEqual(await states(), ["no", "yes", "needless", "yes", "needless"]);
  assert.equal(await save(), "verdicts-first.csv");
});

test("the box plays alone under the playhead, and context is wider", async (t) => {
  const { page, press } = await review(t);
  await press("p");
  await page.waitForFunction("sound.paused && sound.currentTime > 1.39 && sound.currentTime < 2");
  await page.waitForFunction("playhead.offsetLeft > box.offsetLeft + box.offsetWidth - 5");
  await press("c");
  await page.waitForFunction("Math.abs(sound.duration - 8.4) < 0.01");
});

test("buttons stay in place and in view, however long the names", async (t) => {
  const long = "a very long name ".repeat(30);
  const { page, press } = await review(t, [row(5, "a", "b"), row(6, long, long)]);
  for (const [width, height] of [[1280, 550], [375, 667]]) {
    await page.setViewportSize({ width, height });
    await press("b");
    const place = await page.locator("nav").boundingBox();
    await press("ArrowRight");
    assert.deepEqual(await page.locator("nav").boundingBox(), place);
    assert.ok(place && place.y + place.height <= height);
    assert.equal(await page.evaluate("document.documentElement.scrollWidth"), width);
  }
});

test("no row is answered before its picture, or without one", async (t) => {
  const { page, at, open, press, settled, states } = await review(t);
  // A slow disk: the next picture comes only when it is let in.
  await page.evaluate(`void Object.defineProperty(picture, "src", { set: (name) => (window.held = name) })`);
  await page.keyboard.press("y");
  await page.keyboard.press("y");
  assert.equal(await page.textContent("#message:visible"), "Loading…");
  await page.evaluate(`picture.setAttribute("src", held)`).then(settled);
  assert.deepEqual(await states(), ["yes", "", "", ""]);

  fs.rmSync(at("first/clips"), { recursive: true });
  await open("first");
  await press("y");
  assert.match((await page.textContent("#message:visible")) ?? "", /Keep the folder clips/);
  assert.deepEqual(await states(), ["yes", "", "", ""]);
});

test("a row past its recording's end hides no other", async (t) => {
  const { page, press } = await review(t, [row(5), row(99), row(6)]);
  const messages = [];
  for (let index = 0; index < 3; index++) {
    messages.push(await page.textContent("#message"));
    await press("ArrowRight");
  }
  assert.deepEqual(messages.sort(), ["", "", `${FILE}: the row at 99 s is past its end`]);
});
