// What the scripts that drive the console share. Their second argument is JSON, from `browser.rs`.

import { newPage } from "./chromium.mjs";

/** @typedef {import("playwright-core").Page} Page */

/** @type {{ url: string, link: string, replicas: string[] }} */
export const { url, link, replicas } = JSON.parse(process.argv[3]);

/**
 * Calls a tool as a model would.
 * @param {string} name
 * @param {object} values
 * @param {string} [key]
 */
export async function call(name, values, key, server = url) {
  const response = await fetch(`${server}/mcp`, {
    method: "POST",
    headers: {
      "content-type": "application/json",
      accept: "application/json",
      ...(key && { authorization: `Bearer ${key}` }),
    },
    body: JSON.stringify({ jsonrpc: "2.0", id: 1, method: "tools/call", params: { name, arguments: values } }),
  });
  const { result } = await response.json();
  /** @type {string} */
  const text = result.content[0]?.text ?? "";
  return { ran: !result.isError, text, page: text.match(/http\S+/)?.[0] ?? "" };
}

/**
 * @param {Page} page
 * @param {string} key
 */
export async function enterKey(page, key) {
  await page.getByLabel("Console key").fill(key);
  await page.keyboard.press("Enter");
}

/**
 * @param {string} name
 * @param {string} address
 */
export async function signedIn(name, address) {
  const page = await newPage();
  await page.goto(address);
  await enterKey(page, `key-of-${name}-in-person`);
  await page.waitForURL(address);
  return page;
}
