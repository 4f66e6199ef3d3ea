// @ts-check
// Conveniences only: every page works without this file.
"use strict";

/**
 * Copies text. The clipboard API exists only on HTTPS and localhost, and is refused to a frame in another site's page.
 * @param {string} text
 * @returns {Promise<void>}
 */
async function copy(text) {
  try {
    await navigator.clipboard.writeText(text);
  } catch {
    copyByEvent(text);
  }
}

/** @param {string} text */
function copyByEvent(text) {
  /** @param {ClipboardEvent} event */
  const fill = (event) => {
    event.clipboardData?.setData("text/plain", text);
    event.preventDefault();
  };
  document.addEventListener("copy", fill);
  const copied = document.execCommand("copy");
  document.removeEventListener("copy", fill);
  if (!copied) {
    throw new Error("the browser refused to copy");
  }
}

/**
 * Shows a word above a button for a moment, and says it to a screen reader.
 * @param {HTMLElement} button
 * @param {string} word
 */
function tell(button, word) {
  const announcer = document.getElementById("announcer");
  button.dataset.said = word;
  announcer?.replaceChildren(word);
  setTimeout(() => {
    delete button.dataset.said;
    announcer?.replaceChildren();
  }, 1500);
}

for (const button of /** @type {NodeListOf<HTMLElement>} */ (document.querySelectorAll("[data-copy]"))) {
  button.hidden = false;
  button.addEventListener("click", () =>
    copy(button.dataset.copy ?? "").then(
      () => tell(button, "Copied"),
      () => tell(button, "Not copied"),
    ),
  );
}

// A second click would abandon the answer to the first, which may hold a secret.
for (const form of document.forms) {
  let sentAt = -Infinity;
  form.addEventListener("submit", (event) => {
    if (form.method === "post" && event.timeStamp - sentAt < 3000) {
      event.preventDefault();
    } else {
      sentAt = event.timeStamp;
    }
  });
}

// A page that shows a secret is the answer to a form. Reloading it should lead on, and not send the form again.
const onward = /** @type {HTMLAnchorElement | null} */ (document.querySelector("a[data-on-reload]"));
if (onward) {
  history.replaceState(null, "", onward.href);
  // The browser may keep the whole page for its Back button.
  addEventListener("pagehide", () => document.querySelectorAll(".secret").forEach((secret) => secret.remove()));
}

// While a menu or a question is open, Tab stays inside it. A popover closes on Escape by itself, and a menu doesn't.
document.addEventListener("keydown", (event) => {
  const open = document.querySelector(":popover-open") ?? document.querySelector(".switcher[open]");
  if (open instanceof HTMLDetailsElement && event.key === "Escape") {
    open.open = false;
    open.querySelector("summary")?.focus();
  } else if (open && event.key === "Tab") {
    const stops = [.../** @type {NodeListOf<HTMLElement>} */ (open.querySelectorAll("summary, a, input:not([type=hidden]), button"))];
    const here = stops.findIndex((stop) => stop === document.activeElement);
    stops.at(event.shiftKey ? Math.max(here, 0) - 1 : (here + 1) % stops.length)?.focus();
    event.preventDefault();
  }
});

document.addEventListener("click", (event) => {
  const menu = document.querySelector(".switcher[open]");
  if (event.target instanceof Node && !menu?.contains(event.target)) {
    menu?.removeAttribute("open");
  }
});
