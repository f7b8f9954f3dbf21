// Decides requests, and reads Access and the Trail, in Chromium, and fails if a page misleads.
//
// Usage: deciding.mjs (access | many | mishaps | scripts | trail) SETTINGS

import assert from "node:assert/strict";
import { run } from "./chromium.mjs";
import { call, enterKey, proxyToReplicas, replicas, signedIn, url } from "./desk.mjs";

const approvals = `${url}/console/approvals`;

/**
 * @param {number} amount
 * @param {object} [more]
 */
function refund(amount, more) {
  return call("refund", { amount, ...more }, "key-of-sam");
}

/**
 * @param {import("playwright-core").Locator} element
 */
async function box(element) {
  return (await element.boundingBox()) ?? assert.fail("it is not shown");
}

/** By keyboard, at a phone's width. */
async function many() {
  await proxyToReplicas();
  for (let amount = 201; amount <= 230; amount++) await refund(amount);
  const page = await signedIn("lee", approvals);
  await page.setViewportSize({ width: 360, height: 700 });
  await page.getByRole("link", { name: "More are waiting" }).click();
  await page.getByRole("link", { name: "Back to the oldest" }).waitFor();
  const cards = page.locator(".request");
  assert.equal(await cards.count(), 5);
  await cards.nth(4).getByLabel("Reason for declining").fill("Typed early");
  await cards.first().getByRole("button", { name: "Approve" }).focus();
  for (let index = 0; index < 4; index++) {
    await page.keyboard.press("Enter");
    const verdict = cards.nth(index).locator(".verdict:focus");
    const { y } = await box(verdict);
    assert.ok(y >= 0 && y < 700, "the verdict is off the screen");
    for (const key of index < 3 ? ["Tab", "Tab", "Tab"] : ["Tab"]) await page.keyboard.press(key);
  }
  await page.keyboard.press("Enter");
  await cards.nth(4).getByText("Declined by api-key:lee").waitFor();
  assert.match((await refund(230)).text, /Typed early/);
  assert.ok((await refund(229)).ran);

  await refund(999);
  await page.locator("#news", { hasText: "api-key:sam" }).waitFor({ state: "attached" });
  await cards.nth(5).getByRole("button", { name: "Approve" }).click();
  await cards.nth(5).locator(".verdict").waitFor();
  await page.reload();
  assert.equal(await cards.count(), 25);
  assert.ok(await page.getByText("Nothing is waiting").isHidden());
}

/** The first of `replicas` is another console on this host, whose requests expire in three seconds. */
async function mishaps() {
  const [twice] = [await refund(201), await refund(202), await refund(203)];
  const page = await signedIn("lee", approvals);
  const cards = page.locator(".request");
  await cards.first().getByRole("button", { name: "Approve" }).dblclick();
  await cards.first().getByText("Approved by api-key:lee").waitFor();
  const headers = { origin: url };
  const again = await page.request.post(twice.page, { headers, form: { decision: "approve" } });
  assert.match(await again.text(), /that has counted/);
  assert.equal(await page.locator("#undecided").textContent(), "");

  const reason = cards.nth(1).getByLabel("Reason for declining");
  await reason.pressSequentially("word ".repeat(120));
  await reason.press("Enter");
  await page.getByText("longer than 500 characters").waitFor();
  await reason.fill("word ".repeat(100));
  await reason.press("Enter");
  const verdict = cards.nth(1).locator(".verdict");
  assert.ok((await box(verdict.locator("strong"))).y >= (await box(verdict)).y, "who has declined is hidden");

  const other = await page.context().newPage();
  await other.goto(`${replicas[0]}/console/approvals`);
  await enterKey(other, "key-of-lee-in-person");
  await other.getByText("Nothing is waiting").waitFor();
  assert.equal((await page.request.get(approvals, { maxRedirects: 0 })).status(), 200);

  await page.request.post(`${url}/console/sign-out`, { headers });
  await cards.nth(2).getByLabel("Reason for declining").fill("Still here");
  await cards.nth(2).getByRole("button", { name: "Decline" }).click();
  await page.getByText("Nothing was decided").waitFor();
  await page.request.post(`${url}/console/sign-in`, { headers, form: { key: "key-of-lee-in-person" } });
  await cards.nth(2).getByRole("button", { name: "Decline" }).click();
  await cards.nth(2).locator(".verdict").waitFor();
  assert.match((await refund(203)).text, /Still here/);

  await other.goto((await call("refund", { amount: 204 }, "key-of-sam", replicas[0])).page);
  await other.getByText("Expired before anybody decided").waitFor();
  assert.equal(await other.getByRole("button", { name: "Approve" }).count(), 0);
}

async function scripts() {
  const held = await refund(201, { note: "a\tb می\u200cروم 👩\u200d💻", more: { שם: "ערך" } });
  const page = await signedIn("lee", held.page);
  const [key, value] = ["שם", "ערך"].map((text) => page.getByText(text, { exact: true }));
  assert.ok((await box(key)).x < (await box(value)).x, "a key stands after its value");
  assert.equal(await page.locator("mark:not(.break)").count(), 0);
}

async function trail() {
  await refund(1, { order: "two words" });
  await refund(2, { order: "7.5" });
  const page = await signedIn("boss", `${url}/console/trail`);
  const rows = page.locator("tbody tr");
  assert.equal(await rows.count(), 2);
  /** @param {Record<string, string>} values */
  const found = async (values) => {
    await page.goto(`${url}/console/trail`);
    for (const [label, value] of Object.entries(values)) await page.getByRole("textbox", { name: label }).fill(value);
    await page.getByRole("button", { name: "Filter" }).click();
    await page.getByRole("link", { name: "Clear" }).waitFor();
    return rows.count();
  };
  const shown = (await rows.last().locator("code").textContent()) ?? "";
  const time = (await rows.last().locator(".when").textContent()) ?? "";
  assert.equal(await found({ Argument: shown }), 1);
  assert.equal(await found({ Argument: "order = two words", From: `${time} UTC`, Until: `${time} UTC` }), 1);
  assert.equal(await found({ Argument: shown, From: time.slice(0, 10), Until: time.slice(0, 10) }), 1);

  await page.goto(`${url}/console/trail`);
  await page.getByLabel("Outcome").first().selectOption("denied");
  await page.getByRole("button", { name: "Filter" }).click();
  await page.getByText("No record matches").waitFor();
  await page.goBack();
  await rows.first().waitFor();
  assert.equal(await page.locator("select").inputValue(), "");
}

async function access() {
  const page = await signedIn("ada", `${url}/console/access`);
  await page.setViewportSize({ width: 360, height: 700 });
  const last = page.getByRole("link", { name: "team-4" });
  assert.ok(await last.isHidden());
  await page.getByText("and 3 more").press("Enter");
  await last.click();
  await page.getByRole("textbox", { name: "Group" }).first().fill("");
  await page.getByRole("textbox", { name: "Subject" }).fill("api-key:pat ");
  await page.locator("select").selectOption("corp");
  await page.getByRole("button", { name: "Look up" }).click();
  await page.getByText("2 keys that differ").waitFor();
  assert.deepEqual(await page.locator(".key > p > strong").allTextContents(), ["0 tools", "1 tool"]);
  assert.ok(await page.evaluate(() => document.documentElement.scrollWidth <= innerWidth));
  await page.goBack();
  await page.getByText("Who has such a key").waitFor();
  assert.equal(await page.locator("select").inputValue(), "api-key");
}

/** @type {Record<string, () => Promise<void>>} */
const scenarios = { access, many, mishaps, scripts, trail };
await run(scenarios[process.argv[2]]);
console.log("done");
