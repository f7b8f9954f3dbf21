// Looks people up, cuts one off, and finds out why a call was refused: in Chromium, by keyboard, at a phone's width.
// `url` is a proxy's, which this script runs, and which hands each request to the next of `replicas`.
//
// Usage: people.mjs (access | changed | incident | lastSeen | preview | trail) SETTINGS

import assert from "node:assert/strict";
import { readFileSync, writeFileSync } from "node:fs";
import { run } from "./chromium.mjs";
import { call, proxyToReplicas, settings, signedIn, url } from "./desk.mjs";

/** @typedef {import("playwright-core").Page} Page */
/** @typedef {import("playwright-core").Locator} Locator */

/**
 * @param {string} name
 * @param {string} address
 */
async function onAPhone(name, address) {
  const page = await signedIn(name, `${url}/console/${address}`);
  await page.setViewportSize({ width: 360, height: 700 });
  return page;
}

/**
 * Goes there with Tab alone.
 * @param {Locator} target
 */
async function reach(target) {
  await target.waitFor();
  for (let presses = 0; !(await target.evaluate((element) => element === document.activeElement)); presses++) {
    assert.ok(presses < 80, `the keyboard does not reach ${target}`);
    await target.page().keyboard.press("Tab");
  }
}

/**
 * @param {Locator} target
 * @param {string} [text] what is typed there first
 */
async function enter(target, text) {
  await reach(target);
  if (text !== undefined) await target.fill(text);
  await target.page().keyboard.press("Enter");
}

/**
 * Waits for these words, and fails if the page is wider than its window.
 * @param {Page} page
 * @param {string | RegExp} words
 */
async function shows(page, words) {
  await page.getByText(words).first().waitFor();
  assert.ok(await page.evaluate(() => document.documentElement.scrollWidth <= innerWidth), `too wide at ${words}`);
  if (process.env.PICTURES)
    await page.screenshot({ path: `${process.env.PICTURES}/${Date.now()}.png`, fullPage: true });
}

async function incident() {
  await call("refund", { amount: 500, order: "A-1" }, "key-of-sam");
  await call("refund", { amount: "many" }, "key-of-sam");
  const sam = await onAPhone("sam", "me");
  await shows(sam, "invalid_arguments: amount breaks type");
  await enter(sam.locator("#own-requests a"));
  await shows(sam, "Waiting for somebody else");
  const request = sam.url();

  const ada = await onAPhone("ada", "access?view=callers");
  await enter(ada.getByRole("textbox", { name: "Subject" }), "sam");
  await enter(ada.getByText("Cut this caller off"));
  await enter(ada.getByLabel("Reason, which they are not told"), "<b>Lost laptop</b>");
  await ada.waitForURL(/subject=sam$/);
  await shows(ada, "<b>Lost laptop</b>");
  await ada.waitForTimeout(5000);
  for (const _ of settings.replicas) assert.equal((await call("refund", { amount: 1 }, "key-of-sam")).status, 403);
  await sam.reload();
  await sam.getByLabel("Console key").waitFor();

  await ada.goto(request);
  await shows(ada, "It is void");
  await enter(ada.getByRole("link", { name: "Access" }));
  await enter(ada.getByRole("link", { name: "Suspended 1" }));
  await enter(ada.getByRole("link", { name: "api-key:sam" }));
  await enter(ada.getByRole("button", { name: "Resume" }));
  await shows(ada, "Cut this caller off");
  await enter(ada.getByRole("link", { name: "Trail" }));
  await shows(ada, "credential: suspended");
}

async function trail() {
  const sam = await onAPhone("sam", "approvals");
  await call("wipe", {}, "key-of-sam");
  await sam.reload();
  await enter(sam.getByRole("button", { name: "Confirm" }));
  await shows(sam, "Approved by api-key:sam");
  assert.ok((await call("wipe", {}, "key-of-sam")).ran);
  const boss = await onAPhone("boss", (await call("refund", { amount: 500 }, "key-of-gil")).page.split("console/")[1]);
  await enter(boss.getByRole("button", { name: "Approve" }));
  await shows(boss, "Approved by api-key:boss");
  for (let count = 0; count < 120; count++) await call("refund", {}, "key-of-sue");

  await boss.goto(`${url}/console/trail?since=1h`);
  await boss.getByRole("img", { name: /120 refused/ }).waitFor();
  await enter(boss.locator("td.when a").first());
  await shows(boss, "invalid_arguments: amount is missing");
  assert.equal(await boss.locator("dt:text-is('Groups') + dd").innerText(), "support");
  await boss.goto(`${url}/console/trail?tool=wipe`);
  await shows(boss, "confirmed by its caller");
  assert.equal(await boss.getByText("approved by").count(), 0);
  await boss.goto(`${url}/console/trail?caller=boss`);
  await shows(boss, "refund");
  assert.deepEqual(await boss.locator("td .tag").evaluateAll((tags) => tags.map((tag) => tag.getAttribute("title"))), [
    "The tenant of the call",
  ]);
}

/** The replicas watch `settings.manifest`. */
async function changed() {
  const held = await call("refund", { amount: 500 }, "key-of-sam");
  const lee = await onAPhone("lee", held.page.split("console/")[1]);
  await lee.getByRole("button", { name: "Approve" }).waitFor();
  writeFileSync(settings.manifest, readFileSync(settings.manifest, "utf8").replace("/refunds", "/payouts"));
  await shows(lee, "Its tool has changed");
  assert.equal(await lee.getByRole("button", { name: "Approve" }).count(), 0);
}

async function preview() {
  await call("delete_issue", { index: 2 }, "key-of-sam");
  await call("delete_issue", { index: 7 }, "key-of-sam");
  const lee = await onAPhone("lee", "approvals");
  await shows(lee, "<b>Fix the door</b>");
  assert.equal(await lee.locator(".preview b").count(), 0);
  const long = lee.locator(".request").last();
  assert.ok(((await long.boundingBox())?.height ?? Infinity) < 1400, "a long preview pushes the buttons away");
  await enter(long.getByRole("button", { name: "Approve" }));
  await shows(lee, "Approved by api-key:lee");
}

async function access() {
  const ada = await onAPhone("ada", "access?view=callers");
  /** @param {string} label @param {string} text */
  const lookUp = async (label, text) => {
    await ada.goto(`${url}/console/access?view=callers`);
    await enter(ada.getByRole("textbox", { name: label }), text);
  };
  await lookUp("Subject", "kim");
  await shows(ada, "This key has expired");
  await lookUp("Subject", "pta");
  await shows(ada, "No API key has this subject");
  await lookUp("Group", "support, finance");
  await shows(ada, "They see 2 tools of 5");
  for (const [query, words] of [
    ["tool=t1", "forbidden by closed"],
    ["tool=t4", "matching the pattern"],
    ["view=rules", /not proved of grant \d/],
  ]) {
    await ada.goto(`${url}/console/access?${query}`);
    await shows(ada, words);
  }
  const tom = await onAPhone("tom", "access?tool=t2");
  await shows(tom, "No grant for your tenant gives this permission");
}

/** `settings.token` is that of `corp:user-1`, who is in `dev`. */
async function lastSeen() {
  assert.ok((await call("whoami", {}, settings.token)).ran);
  const ada = await onAPhone("ada", "access?view=callers");
  await enter(ada.getByRole("textbox", { name: "Subject" }), "corp:user-1");
  await shows(ada, "as last seen");
  await shows(ada, "They see 1 tool");
  const group = ada.getByRole("textbox", { name: "Group" }).first();
  assert.equal(await group.inputValue(), "dev");
  await enter(group, "");
  await shows(ada, "They see 0 tools");
  await ada.goBack();
  await enter(ada.getByRole("textbox", { name: "Subject" }), "user-2");
  await shows(ada, "No call of theirs is in the trail");
  await shows(ada, "They see 0 tools");
}

/** @type {Record<string, () => Promise<void>>} */
const scenarios = { access, changed, incident, lastSeen, preview, trail };
await proxyToReplicas();
await run(scenarios[process.argv[2]]);
console.log("done");
