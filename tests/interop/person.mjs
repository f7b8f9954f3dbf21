// A person who opens a link in Chromium, signs in wherever they are asked to, and agrees to all.
// It prints the text of the page at which that ends.
//
// Usage: person.mjs NAME URL
// Their password is NAME-password. With SHOTS, a picture of each page goes into that folder.

import { newPage, run } from "./chromium.mjs";

const [name, url] = process.argv.slice(2);
const WAYS_ON = /^(Allow, and sign in|Continue|Sign-in$|Sign In$|Authorize Application|Approve$|Connect (?!again))/;

await run(async () => {
  const page = await newPage();
  await page.goto(url);
  for (let step = 0; step < 12; step++) {
    if (process.env.SHOTS) {
      await page.screenshot({ path: `${process.env.SHOTS}/${Date.now()}.png` });
    }
    const login = page.locator("input[name=login], input[name=user_name]");
    if (await login.count()) {
      await login.fill(name);
      await page.locator("input[name=password]").fill(`${name}-password`);
    }
    const onward = page.getByRole("button", { name: WAYS_ON }).or(page.getByRole("link", { name: /^Continue with/ }));
    if ((await onward.count()) === 0) {
      break;
    }
    // A request is decided in place, so no page is loaded for that.
    const isDecision = (await onward.first().innerText()) === "Approve";
    const done = isDecision ? page.getByText("Approved by").first().waitFor() : page.waitForEvent("load");
    await Promise.all([done, onward.first().click()]);
  }
  console.log(await page.locator("body").innerText());
});
