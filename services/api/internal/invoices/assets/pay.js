// Keeps the payer's page current. The server renders every word, so the page also works without this.
"use strict";

const refreshEvery = 3000;

/** The server's own markup of what is shown, to tell when it has changed. */
let shown = document.querySelector("main").outerHTML;
/** When the invoice's time is up, by this device's clock, which may be set wrong. */
let deadline = 0;

/** @param {Document} page */
function setDeadline(page) {
  deadline = Date.now() + Number(page.body.dataset.secondsLeft) * 1000;
}

function showTimeLeft() {
  const left = document.getElementById("left");
  if (!left) return;
  const seconds = Math.max(0, Math.round((deadline - Date.now()) / 1000));
  const two = (/** @type {number} */ n) => String(Math.floor(n)).padStart(2, "0");
  const hours = Math.floor(seconds / 3600);
  const minutes = `${two((seconds / 60) % 60)}:${two(seconds % 60)}`;
  left.textContent = hours >= 48 ? `${Math.floor(hours / 24)} days` : hours > 0 ? `${hours}:${minutes}` : minutes;
}

function enliven() {
  for (const button of document.querySelectorAll("[data-copy]")) button.removeAttribute("hidden");
  showTimeLeft();
}

/** @param {Element} button */
async function copy(button) {
  const value = button.previousElementSibling;
  getSelection().selectAllChildren(value);
  try {
    await navigator.clipboard.writeText(value.textContent);
    button.textContent = "Copied";
  } catch {
    // Only a page that is served over HTTPS has the clipboard.
    button.textContent = document.execCommand("copy") ? "Copied" : "Selected";
  }
  setTimeout(() => (button.textContent = "Copy"), 2000);
}

/** @returns {Promise<boolean>} whether the server answered */
async function refresh() {
  const answer = await fetch(location.href, { cache: "no-store" });
  if (!answer.ok && answer.status !== 404) return false;
  const page = new DOMParser().parseFromString(await answer.text(), "text/html");
  const main = page.querySelector("main");
  setDeadline(page);
  if (main.outerHTML !== shown) {
    shown = main.outerHTML;
    document.title = page.title;
    // The element itself stays, so that a screen reader announces what changes in it.
    const live = document.querySelector("main");
    live.dataset.status = main.dataset.status;
    live.replaceChildren(...main.childNodes);
    enliven();
  }
  return true;
}

async function keepRefreshing() {
  if (!document.hidden) document.getElementById("offline").hidden = await refresh().catch(() => false);
  const isFinal = ["confirmed", "expired", "cancelled"].includes(document.querySelector("main").dataset.status);
  // Late money and reversals still show, though seldom.
  setTimeout(keepRefreshing, isFinal ? 10 * refreshEvery : refreshEvery);
}

document.addEventListener("click", (event) => {
  const button = /** @type {Element} */ (event.target).closest("[data-copy]");
  if (button) copy(button);
});
setDeadline(document);
enliven();
setInterval(showTimeLeft, 1000);
setTimeout(keepRefreshing, refreshEvery);
