// Keeps a page up to date. Every page is whole without it.
"use strict";

const LEAST_PAUSE_MS = 500;
const PAUSE_AFTER_ERROR_MS = 1500;
// Clocks and measurements move without an entry in the journal.
const IDLE_PAUSE_MS = 15_000;
// So a page that is slow to make takes a tenth of one of the server's threads at most.
const PAUSE_FOR_EACH_MS = 10;

const root = document.documentElement;

function remembered(change) {
  try {
    if (change) localStorage.setItem("theme", change);
    return localStorage.getItem("theme");
  } catch {
    return change;
  }
}

function switchTheme() {
  const isDark = root.dataset.theme
    ? root.dataset.theme === "dark"
    : matchMedia("(prefers-color-scheme: dark)").matches;
  root.dataset.theme = remembered(isDark ? "light" : "dark");
}

// Changes `old` in place, so that focus, scrolling, a selection and typed text all survive.
function patch(old, fresh) {
  if (old.nodeType !== Node.ELEMENT_NODE) {
    if (old.nodeValue !== fresh.nodeValue) old.nodeValue = fresh.nodeValue;
    return;
  }
  if (old.isEqualNode(fresh) || (old.matches("form") && old.matches(":focus-within"))) return;
  const isReaders = (name) => name === "open";
  for (const { name } of [...old.attributes]) {
    if (!fresh.hasAttribute(name) && !isReaders(name)) old.removeAttribute(name);
  }
  for (const { name, value } of fresh.attributes) {
    if (old.getAttribute(name) !== value && !isReaders(name)) old.setAttribute(name, value);
  }
  patchChildren(old, fresh);
}

// A child is known by its id or, without one, by its place among those of its kind.
function keyed(parent) {
  const counts = new Map();
  return new Map(
    [...parent.childNodes].map((child) => {
      const kind = child.id ? `#${child.id}` : child.nodeName;
      counts.set(kind, (counts.get(kind) ?? 0) + 1);
      return [`${kind} ${counts.get(kind)}`, child];
    }),
  );
}

function patchChildren(old, fresh) {
  const [had, wanted] = [keyed(old), keyed(fresh)];
  for (const [key, child] of had) {
    if (wanted.get(key)?.nodeName !== child.nodeName) {
      child.remove();
      had.delete(key);
    }
  }
  let next = old.firstChild;
  for (const [key, child] of wanted) {
    const kept = had.get(key);
    if (kept) patch(kept, child);
    if (kept === next) next = next.nextSibling;
    else old.insertBefore(kept ?? child, next);
  }
}

function follow(status) {
  let [stream, timer, isBusy, isStale, notBefore] = [null, null, false, false, 0];
  let lastHeard = new Date();

  function say(state, text) {
    root.dataset.link = state;
    if (status.textContent !== text) status.textContent = text;
  }

  function sayLost(cause) {
    const time = lastHeard.toLocaleTimeString([], { hour: "2-digit", minute: "2-digit" });
    say("lost", `${cause}: stale since ${time}`);
  }

  function plan() {
    clearTimeout(timer);
    if (isBusy || document.hidden) return;
    const pause = Math.max(notBefore - performance.now(), isStale ? 0 : IDLE_PAUSE_MS);
    timer = setTimeout(refresh, pause);
  }

  async function refresh() {
    const began = performance.now();
    [isBusy, isStale] = [true, false];
    try {
      const answer = await fetch(location.href, { cache: "no-store" });
      const page = new DOMParser().parseFromString(await answer.text(), "text/html");
      if (answer.ok && page.getElementById("status")) show(page);
      else sayLost(answer.status === 401 ? "Signed out" : "No answer");
    } catch {
      sayLost("Out of touch");
    }
    const now = performance.now();
    notBefore = now + Math.max(LEAST_PAUSE_MS, PAUSE_FOR_EACH_MS * (now - began));
    isBusy = false;
    listen();
  }

  function show(page) {
    const focused = document.activeElement;
    for (const id of ["main", "footer"]) patch(document.getElementById(id), page.getElementById(id));
    // A row that changed its place has lost the focus.
    if (focused !== document.activeElement) focused?.focus({ preventScroll: true });
    document.title = page.title;
    lastHeard = new Date();
    say("live", "Live");
  }

  // A browser keeps few connections to one server, so a hidden tab gives its own up.
  function listen() {
    if (document.hidden) {
      stream?.close();
    } else if (!stream || stream.readyState === EventSource.CLOSED) {
      stream = new EventSource("/changes");
      stream.onmessage = notice;
      stream.onerror = () => {
        notBefore = Math.max(notBefore, performance.now() + PAUSE_AFTER_ERROR_MS);
        notice();
      };
    }
    plan();
  }

  function notice() {
    isStale = true;
    plan();
  }

  document.addEventListener("visibilitychange", () => {
    isStale = true;
    listen();
  });
  say("live", "Live");
  listen();
}

const theme = remembered();
if (theme) root.dataset.theme = theme;

document.addEventListener("DOMContentLoaded", () => {
  const [button, status] = ["theme", "status"].map((id) => document.getElementById(id));
  button.hidden = false;
  button.addEventListener("click", switchTheme);
  if (status?.hasAttribute("data-follows")) follow(status);
});

document.addEventListener("keydown", (event) => {
  const search = document.getElementById("search");
  const isTyping = event.target.matches?.("input, select, textarea");
  if (search && event.key === "/" && !isTyping && !event.ctrlKey && !event.metaKey) {
    event.preventDefault();
    search.focus();
  }
});
