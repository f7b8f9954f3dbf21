// Counts down, keeps requests fresh, and decides them in place. Every page works without it.
//
// Nothing that is in the list ever moves: a new request goes to the end, and one that has ended keeps its size.

const POLL_MS = 2000;
// A click that was meant for whatever was there before must not decide a request that has just appeared.
const ARMING_MS = 1200;

const list = document.getElementById("requests");

/** @type {WeakMap<Element, number>} */
const deadlines = new WeakMap();
/**
 * The cards whose decision is on its way.
 * @type {WeakSet<Element>}
 */
const deciding = new WeakSet();

/** @param {number} seconds */
function inWords(seconds) {
  const hours = Math.floor(seconds / 3600);
  const minutes = Math.floor(seconds / 60) % 60;
  if (hours >= 48) return `${Math.floor(hours / 24)} days left`;
  if (hours > 0) return `${hours}h ${minutes}m left`;
  return seconds > 0 ? `${minutes}m ${String(seconds % 60).padStart(2, "0")}s left` : "expired";
}

function countDown() {
  for (const clock of document.querySelectorAll(".countdown")) {
    const deadline = deadlines.get(clock) ?? Date.now() + Number(clock.getAttribute("data-seconds")) * 1000;
    deadlines.set(clock, deadline);
    const seconds = Math.max(0, Math.round((deadline - Date.now()) / 1000));
    clock.textContent = inWords(seconds);
    clock.classList.toggle("soon", seconds < 60);
  }
}

/**
 * Puts a sentence into a live region, or empties that.
 * @param {"trouble" | "undecided" | "news"} id
 * @param {string} text
 */
function say(id, text) {
  const region = document.getElementById(id);
  if (region && region.textContent !== text) region.textContent = text;
}

class SignedOut extends Error {}

/** @param {string} url */
async function get(url) {
  const response = await fetch(url, { redirect: "manual", signal: AbortSignal.timeout(20000) });
  if (response.type === "opaqueredirect") throw new SignedOut();
  if (response.status >= 500) throw new Error(`HTTP ${response.status}`);
  return response;
}

/** @param {Response} response */
async function pageIn(response) {
  return new DOMParser().parseFromString(await response.text(), "text/html");
}

/**
 * The card on a request's own page, with its links made good for this one.
 * @param {Document} own
 * @param {string} address
 */
function cardOn(own, address) {
  const card = own.querySelector(".request");
  card?.setAttribute("data-page", address);
  for (const form of card?.querySelectorAll("form") ?? []) form.setAttribute("action", address);
  return card;
}

/** @param {string} address */
async function cardAt(address) {
  return cardOn(await pageIn(await get(address)), address);
}

/**
 * @param {Element} card
 * @param {boolean} isOff
 */
function switchButtons(card, isOff) {
  for (const button of card.querySelectorAll("button")) button.disabled = isOff;
}

/**
 * Shows what has become of a request. In the list, that is laid over its buttons.
 * @param {Element} card
 * @param {Element | null} fresh
 * @param {boolean} takesFocus
 */
function show(card, fresh, takesFocus) {
  const verdict = fresh?.querySelector("p.verdict") ?? document.createElement("p");
  verdict.classList.add("verdict");
  verdict.setAttribute("tabindex", "-1");
  if (!verdict.textContent) verdict.textContent = "This request is no longer here for you.";
  if (!list && fresh) {
    card.replaceWith(fresh);
    countDown();
  } else {
    switchButtons(card, true);
    card.classList.add("ended");
    card.querySelector(".verdict")?.remove();
    card.querySelector("footer")?.append(verdict);
  }
  if (takesFocus && verdict instanceof HTMLElement) verdict.focus();
}

/** @param {Element} card */
async function lookAgain(card) {
  const fresh = await cardAt(card.getAttribute("data-page") ?? "");
  const isSame = fresh?.querySelector("footer")?.textContent === card.querySelector("footer")?.textContent;
  if (isSame || deciding.has(card) || !card.isConnected || card.classList.contains("ended")) return;
  show(card, fresh, card.contains(document.activeElement));
}

/**
 * @param {Element} card
 * @param {HTMLFormElement} form
 */
async function decide(card, form) {
  const address = card.getAttribute("data-page") ?? "";
  const body = new URLSearchParams([...form.querySelectorAll("input")].map(({ name, value }) => [name, value]));
  try {
    const answer = await fetch(address, { method: "POST", body, signal: AbortSignal.timeout(20000) });
    const page = await pageIn(answer);
    const fresh = cardOn(page, address);
    if (fresh) show(card, fresh, true);
    const words = [...page.querySelectorAll(".notice[role=alert], section[role=alert] > :is(h1, p)")];
    const signIn = "Nothing was decided, since your sign-in has ended. Sign in again in another tab, then decide here.";
    if (!fresh && words.length === 0) throw new Error("the answer is a proxy's");
    say("undecided", answer.status === 401 ? signIn : words.map((part) => part.textContent).join(". "));
  } catch {
    say("undecided", "The server has not answered, so your decision may not have counted. Try again.");
  }
}

/** @param {Element} requests */
async function refreshList(requests) {
  /** @type {{ waiting: { id: string, page: string }[], more: string | null }} */
  const { waiting, more } = await (await get(requests.getAttribute("data-source") ?? "")).json();
  const cards = [...requests.querySelectorAll(".request")];
  for (const card of cards.filter((card) => !card.classList.contains("ended"))) {
    if (!waiting.some(({ id }) => id === card.getAttribute("data-id"))) await lookAgain(card);
  }
  for (const { id, page } of waiting) {
    if (!cards.some((card) => card.getAttribute("data-id") === id)) await add(requests, page);
  }
  const link = document.getElementById("more");
  link?.toggleAttribute("hidden", !more);
  link?.setAttribute("href", more ?? "");
  document.title = `${waiting.length > 0 ? `(${waiting.length}${more ? "+" : ""}) ` : ""}Approvals · Platform`;
}

/**
 * @param {Element} requests
 * @param {string} address
 */
async function add(requests, address) {
  const card = await cardAt(address);
  if (!card) return;
  switchButtons(card, true);
  document.getElementById("none")?.toggleAttribute("hidden", true);
  requests.append(card);
  countDown();
  const [asker, tool] = [".asker", "h2"].map((part) => card.querySelector(part)?.textContent);
  say("news", `New, as number ${requests.children.length}: ${asker} ${tool}`);
  setTimeout(() => switchButtons(card, card.classList.contains("ended")), ARMING_MS);
}

async function keepFresh() {
  // Only a request that may still change has a countdown.
  const alone = document.querySelector(".request:not(.ended):has(.countdown)");
  try {
    if (list) await refreshList(list);
    else if (alone) await lookAgain(alone);
    say("trouble", "");
  } catch (error) {
    say(
      "trouble",
      error instanceof SignedOut
        ? "Your sign-in has ended, so this page is out of date. Sign in again in another tab."
        : "The server does not answer, so this page may be out of date. Still trying.",
    );
  }
  setTimeout(keepFresh, POLL_MS);
}

document.addEventListener("submit", async (event) => {
  const form = /** @type {HTMLFormElement} */ (event.target);
  const card = form.closest(".request");
  if (!card) return;
  event.preventDefault();
  if (deciding.has(card)) return;
  deciding.add(card);
  await decide(card, form);
  deciding.delete(card);
});

// After Back, a browser would show what was chosen for the next page.
addEventListener("pageshow", ({ persisted }) => {
  for (const form of persisted ? document.forms : []) if (form.method === "get") form.reset();
});

countDown();
setInterval(countDown, 1000);
if (list || document.querySelector(".request")) keepFresh();
