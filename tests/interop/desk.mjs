// What the scripts that drive the console share. Their second argument is JSON, from `browser.rs`.

import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer, request } from "node:http";
import { newPage } from "./chromium.mjs";

/** @typedef {import("playwright-core").Page} Page */

/** @type {{ url: string, link: string, replicas: string[], manifest: string, token: string }} */
export const settings = JSON.parse(process.argv[3]);
export const { url, link, replicas } = settings;

/** Listens at `url`, takes its path off, and hands each request to the next of `replicas`. */
export async function proxyToReplicas() {
  const { port, pathname } = new URL(url);
  const prefix = pathname.replace(/\/$/, "");
  let turn = 0;
  const proxy = createServer((incoming, outgoing) => {
    assert.ok(incoming.url?.startsWith(`${prefix}/`), `${incoming.url} has left the prefix`);
    const path = incoming.url?.slice(prefix.length);
    const { host: _, ...headers } = incoming.headers;
    const onward = request(
      replicas[turn++ % replicas.length] + path,
      { method: incoming.method, headers },
      (answer) => {
        answer.pipe(outgoing.writeHead(answer.statusCode ?? 502, answer.headers));
      },
    );
    incoming.pipe(onward);
  });
  await once(proxy.listen(Number(port), "127.0.0.1").unref(), "listening");
}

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
  const text = result?.content[0]?.text ?? "";
  return { status: response.status, ran: result?.isError === false, text, page: text.match(/http\S+/)?.[0] ?? "" };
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
