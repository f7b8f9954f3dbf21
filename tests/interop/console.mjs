// Drives the console in Chromium, and fails if a page is not as it should be.
//
// Usage: console.mjs (key | issuer | link) SETTINGS
// SETTINGS is JSON, from `browser.rs`.

import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer } from "node:http";
import { newPage, run } from "./chromium.mjs";
import { call, enterKey, link, proxyToReplicas, signedIn, url } from "./desk.mjs";

/** @typedef {import("playwright-core").Page} Page */

/** @param {import("node:http").RequestListener} listener */
async function listen(listener) {
  const server = createServer(listener).listen(0, "127.0.0.1").unref();
  await once(server, "listening");
  return /** @type {import("node:net").AddressInfo} */ (server.address()).port;
}

/**
 * Another port is another origin, and the same site, so the browser sends the cookie with its form.
 * @param {Page} page
 * @param {string} target
 */
async function refusesAnotherOrigin(page, target) {
  const form = `<form method="post" action="${target}"><button name="decision" value="approve">Win</button></form>`;
  const port = await listen((_, response) => {
    response.setHeader("content-type", "text/html").end(`${form}<iframe src="${target}"></iframe>`);
  });
  // It closes with the browser. Chromium can ignore a request to close a page that is navigating.
  const other = await page.context().newPage();
  await other.goto(`http://127.0.0.1:${port}/`);
  assert.equal(await other.frameLocator("iframe").locator(".request").count(), 0);
  const [answer] = await Promise.all([other.waitForResponse(target), other.getByText("Win").click()]);
  assert.equal(answer.status(), 403);
}

async function withKey() {
  const page = await newPage();
  await page.goto(`${url}/console`);
  await enterKey(page, "key-of-sam");
  await page.getByText("is not marked").waitFor();
  await enterKey(page, "key-of-lee-in-person");
  await page.getByText("Nothing is waiting").waitFor();
  assert.equal(await page.evaluate(async () => (await fetch("/mcp", { method: "POST" })).status), 401);

  const note = '<img src=x onerror="document.title=1">\u202e</dd>\u200b';
  const first = await call("refund", { amount: 500 }, "key-of-sam");
  const second = await call("refund", { amount: 600, note }, "key-of-sam");
  const cards = page.locator(".request");
  const approve = cards.nth(1).getByRole("button", { name: "Approve" });
  await approve.hover();
  assert.equal(await cards.nth(1).locator("img").count(), 0);
  assert.equal(
    await cards.nth(1).locator(".text").textContent(),
    '<img src=x onerror="document.title=1">U+202E</dd>U+200B',
  );

  // One above it is decided elsewhere, and one more arrives.
  const place = await approve.boundingBox();
  const ada = await signedIn("ada", first.page);
  await ada.getByRole("button", { name: "Approve" }).click();
  await call("refund", { amount: 700, order: "G-77" }, "key-of-gil");
  await call("refund", { amount: 800 }, "key-of-sue");
  await cards.first().getByText("Approved by api-key:ada").waitFor();
  await cards.nth(2).getByText("800").first().waitFor();
  assert.deepEqual(await approve.boundingBox(), place);
  assert.equal(await page.getByText("G-77").count(), 0);

  await refusesAnotherOrigin(page, second.page);
  await cards.nth(1).getByLabel("Reason for declining").focus();
  for (const key of ["Tab", "Tab", "Enter"]) await page.keyboard.press(key);
  await page.getByText("Approved by api-key:lee").waitFor();
  assert.ok((await call("refund", { amount: 600, note }, "key-of-sam")).ran);

  await cards.nth(2).getByRole("button", { name: "Decline" }).click({ trial: true });
  await cards.nth(2).getByLabel("Reason for declining").fill("Too much");
  await page.keyboard.press("Enter");
  await page.getByText("Declined by api-key:lee").waitFor();
  assert.match((await call("refund", { amount: 800 }, "key-of-sue")).text, /Too much/);

  await ada.setViewportSize({ width: 360, height: 700 });
  for (const name of [
    "access",
    "access?tool=refund",
    "access?view=callers",
    "access?view=views",
    "trail",
    second.page,
  ]) {
    await ada.goto(new URL(name, `${url}/console/`).href);
    assert.ok(await ada.evaluate(() => document.documentElement.scrollWidth <= innerWidth), `${name} is too wide`);
    assert.equal(await ada.getByText(/globex|G-77/).count(), 0);
  }
}

async function throughIssuer() {
  await proxyToReplicas();

  const held = await call("refund", { amount: 500 }, "key-of-sam");
  const page = await newPage();
  await page.goto(held.page);
  await page.getByRole("link", { name: "Continue with corp" }).click();
  await page.locator("[name=login]").waitFor();
  // A sign-in that begins in another tab leaves this one alone.
  await page.context().request.get(`${url}/console/authorize`, { maxRedirects: 0 });
  await page.locator("[name=login]").fill("lee");
  await page.locator("[name=password]").fill("any");
  await page.keyboard.press("Enter");
  await page.getByRole("button", { name: "Continue" }).click();
  await page.waitForURL(held.page);
  await page.getByRole("button", { name: "Approve" }).click();
  await page.getByText("Approved by corp:lee").waitFor();
  assert.ok((await call("refund", { amount: 500 }, "key-of-sam")).ran);

  const ours = async () => (await page.context().cookies(held.page)).filter(({ name }) => /_console_/.test(name));
  assert.deepEqual(
    (await ours()).map(({ path }) => path),
    [`${new URL(url).pathname}/console`],
  );
  await page.getByRole("button", { name: "Sign out" }).click();
  await page.getByRole("heading", { name: "Sign in" }).waitFor();
  assert.deepEqual(await ours(), []);
  await page.getByRole("link", { name: "Continue with corp" }).click();
  await page.locator("[name=password]").waitFor();
}

async function withLink() {
  const page = await newPage();
  await page.goto(link);
  await page.getByText("Nothing is waiting").waitFor();
  assert.ok(!(await call("effect", {})).ran);
  await page.getByRole("button", { name: "Confirm" }).click();
  await page.getByText("Approved by local:local").waitFor();
  assert.ok((await call("effect", {})).ran);

  const late = await newPage();
  await late.goto(link);
  await late.getByText("has been used").waitFor();
}

/** @type {Record<string, () => Promise<void>>} */
const scenarios = { key: withKey, issuer: throughIssuer, link: withLink };
await run(scenarios[process.argv[2]]);
console.log("done");
