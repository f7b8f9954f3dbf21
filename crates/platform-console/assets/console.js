// Counts down, and keeps the list of approvals fresh. Every page works without it.
//
// Nothing that is on the page ever moves: a new request goes to the end, and one that has ended keeps its size.

const POLL_MS = 2000;
// A click that was meant for whatever was there before must not decide a request that has just appeared.
const ARMING_MS = 1200;

/** @type {WeakMap<Element, number>} */
const deadlines = new WeakMap();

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

class SignedOut extends Error {}

/** @param {string} url */
async function get(url) {
  const response = await fetch(url, { redirect: "manual", signal: AbortSignal.timeout(20000) });
  if (response.type === "opaqueredirect") throw new SignedOut();
  if (response.status >= 500) throw new Error(`HTTP ${response.status}`);
  return response;
}

/**
 * The card on a request's own page, with its links made good for this one.
 * @param {string} page
 */
async function cardAt(page) {
  const response = await get(page);
  const card = new DOMParser().parseFromString(await response.text(), "text/html").querySelector(".request");
  card?.setAttribute("data-page", page);
  for (const form of card?.querySelectorAll("form") ?? []) form.setAttribute("action", page);
  return card;
}

/**
 * @param {Element} card
 * @param {boolean} isOff
 */
function switchButtons(card, isOff) {
  for (const button of card.querySelectorAll("button")) button.disabled = isOff;
}

/**
 * @param {Element} list
 * @param {string} page
 */
async function add(list, page) {
  const card = await cardAt(page);
  if (!card) return;
  switchButtons(card, true);
  document.getElementById("none")?.toggleAttribute("hidden", true);
  list.append(card);
  countDown();
  setTimeout(() => switchButtons(card, card.classList.contains("ended")), ARMING_MS);
}

/**
 * Lays what became of a request over its buttons, unless it is still waiting on a later page.
 * @param {Element} card
 */
async function end(card) {
  const fresh = await cardAt(card.getAttribute("data-page") ?? "");
  if (fresh?.querySelector(".buttons")) return;
  const verdict = fresh?.querySelector(".verdict") ?? document.createElement("p");
  verdict.classList.add("verdict");
  if (!verdict.textContent) verdict.textContent = "This request is no longer here for you.";
  switchButtons(card, true);
  card.classList.add("ended");
  card.querySelector("footer")?.append(verdict);
}

/** @param {Element} list */
async function refresh(list) {
  /** @type {{ waiting: { id: string, page: string }[], more: string | null }} */
  const { waiting, more } = await (await get(list.getAttribute("data-source") ?? "")).json();
  const cards = [...list.querySelectorAll(".request")];
  for (const card of cards.filter((card) => !card.classList.contains("ended"))) {
    if (!waiting.some(({ id }) => id === card.getAttribute("data-id"))) await end(card);
  }
  for (const { id, page } of waiting) {
    if (!cards.some((card) => card.getAttribute("data-id") === id)) await add(list, page);
  }
  const link = document.getElementById("more");
  link?.toggleAttribute("hidden", !more);
  link?.setAttribute("href", more ?? "");
  document.title = `${waiting.length > 0 ? `(${waiting.length}${more ? "+" : ""}) ` : ""}Approvals · Platform`;
}

/** @param {Element} list */
async function keepFresh(list) {
  let trouble = "";
  try {
    await refresh(list);
  } catch (error) {
    trouble =
      error instanceof SignedOut
        ? "Your sign-in has ended, so new requests do not appear. Reload the page."
        : "The server does not answer, so this list may be out of date. Still trying.";
  }
  const toast = document.getElementById("trouble");
  if (toast && toast.textContent !== trouble) toast.textContent = trouble;
  toast?.toggleAttribute("hidden", !trouble);
  setTimeout(() => keepFresh(list), POLL_MS);
}

countDown();
setInterval(countDown, 1000);
const requests = document.getElementById("requests");
if (requests) keepFresh(requests);
