// Holds the messages of `[[notify]]` to what the receivers' own libraries say.
//
// Usage: chat.mjs (json | slack | teams) SETTINGS

import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { Webhook } from "standardwebhooks";
import { newPage, run } from "./chromium.mjs";

/**
 * Each message has `written`, which a caller chose. `links` is the start of each link that it may have.
 * @type {{ messages: { headers: Record<string, string>, body: string }[], secret: string, written: string, links: string }}
 */
const { messages, secret, written, links } = JSON.parse(process.argv[3]);

async function json() {
  for (const { headers, body } of messages) {
    assert.deepEqual(new Webhook(secret).verify(body, headers), JSON.parse(body));
    assert.throws(() => new Webhook(secret).verify(body.replace("sam", "sue"), headers), /No matching signature/);
  }
}

/**
 * What the compiler says of these bodies, as the arguments of Slack's own client.
 * @param {string[]} bodies
 */
function typeErrors(bodies) {
  const folder = mkdtempSync(join(import.meta.dirname, "node_modules", ".messages-"));
  const source = `import type { KnownBlock } from "@slack/types";
    import type { IncomingWebhookSendArguments } from "@slack/webhook";
    export const all: (Omit<IncomingWebhookSendArguments, "blocks"> & { blocks: KnownBlock[] })[] = [${bodies}];`;
  writeFileSync(join(folder, "messages.ts"), source);
  const options = ["--ignoreConfig", "--noEmit", "--strict", "--skipLibCheck", "--module", "nodenext", "messages.ts"];
  const { stdout, error } = spawnSync(join(folder, "../.bin/tsc"), options, { cwd: folder, encoding: "utf8" });
  rmSync(folder, { recursive: true });
  assert.ifError(error);
  return stdout;
}

async function slack() {
  assert.equal(typeErrors(messages.map(({ body }) => body)), "");
  assert.match(typeErrors([messages[0].body.replace("rich_text_section", "rich_section")]), /rich_section/);
  for (const { body } of messages) {
    const { text, blocks } = JSON.parse(body);
    // Slack reads markup only here.
    assert.match(text, /^[\w :]+$/);
    /** @type {{ type: string, text: string, url?: string }[]} */
    const elements = blocks[0].elements[0].elements;
    assert.ok(elements.some((one) => one.type === "text" && one.text.includes(written)));
    assert.ok(elements.every((one) => one.type === "text" || one.url?.startsWith(links)));
  }
}

async function teams() {
  const page = await newPage();
  await page.addScriptTag({ path: join(import.meta.dirname, "node_modules/adaptivecards/dist/adaptivecards.min.js") });
  for (const { body } of messages) {
    const { type, attachments } = JSON.parse(body);
    assert.deepEqual([type, attachments[0].contentType], ["message", "application/vnd.microsoft.card.adaptive"]);
    const complaints = await page.evaluate((content) => {
      const { AdaptiveCard, SerializationContext, Versions } = Reflect.get(window, "AdaptiveCards");
      const [card, context] = [new AdaptiveCard(), new SerializationContext(Versions.v1_2)];
      AdaptiveCard.onProcessMarkdown = () => {
        throw new Error("a text of the card is read as Markdown");
      };
      card.parse(content, context);
      document.body.replaceChildren(card.render());
      const parsing = Array.from({ length: context.eventCount }, (_, index) => context.getEventAt(index));
      return [...parsing, ...card.validateProperties().validationEvents].map((event) => event.message);
    }, attachments[0].content);
    assert.deepEqual(complaints, []);
    const shown = await page.locator("body").innerText();
    assert.ok(shown.includes(written) && shown.includes("DATE(2020"), shown);
    for (const link of await page.locator("a").all()) assert.ok((await link.getAttribute("href"))?.startsWith(links));
    assert.ok((await page.getByText("Open the request").count()) > 0);
  }
}

/** @type {Record<string, () => Promise<void>>} */
const formats = { json, slack, teams };
await run(formats[process.argv[2]]);
console.log("done");
