// Chromium, for the scripts that drive pages. It is CHROMIUM, or `chromium` on PATH.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { chromium } from "playwright-core";

const executablePath = process.env.CHROMIUM ?? execFileSync("which", ["chromium"], { encoding: "utf8" }).trim();
const browser = await chromium.launch({ executablePath, args: ["--disable-quic"] });
/** @type {string[]} */
const complaints = [];

/** A browser with no cookies, which reaches only loopback. */
export async function newPage() {
  // A test's own certificate is signed by nobody.
  const context = await browser.newContext({ viewport: { width: 1100, height: 1000 }, ignoreHTTPSErrors: true });
  context.setDefaultTimeout(60000);
  await context.route(
    (address) => !["127.0.0.1", "localhost"].includes(address.hostname),
    (route) => route.abort(),
  );
  const page = await context.newPage();
  // Only our own pages must be free of faults.
  const complain = (/** @type {string} */ text) => /\/(console|oauth)\//.test(page.url()) && complaints.push(text);
  page.on("pageerror", (error) => complain(error.message));
  page.on("console", (line) => /Content.Security.Policy/.test(line.text()) && complain(line.text()));
  return page;
}

/**
 * Fails if a page has had a fault of script or of its policy.
 * @param {() => Promise<void>} scenario
 */
export async function run(scenario) {
  // Some of Playwright's calls have no timeout of their own.
  setTimeout(() => assert.fail("the scenario has not ended in five minutes"), 300000).unref();
  try {
    await scenario();
  } finally {
    await browser.close();
  }
  assert.deepEqual(complaints, []);
}
