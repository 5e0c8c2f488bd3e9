// Keeps a session's page live. On a change event it fetches the page again, from the same first
// step, and morphs the parts that differ.
"use strict";

const RETRY_MILLISECONDS = 3000;
// The server sends a heartbeat every four seconds.
const SILENCE_MILLISECONDS = 10_000;
const FETCH_MILLISECONDS = 20_000;
const indicator = document.getElementById("live");
const log = document.getElementById("log");

let stream = null;
let timer = 0;
let isRefreshing = false;
let isStale = false;
let hasEnded = false;

function show(state) {
  indicator.textContent = state;
  indicator.classList.toggle("connected", state === "Live");
}

function connect() {
  disconnect();
  if (hasEnded) return;
  // HTTP/1.1 allows a browser six connections to a server, so a hidden tab closes its stream.
  if (document.hidden) return show("Paused");
  stream = new EventSource(indicator.dataset.events);
  expectAnEvent();
  for (const name of ["version", "change", "heartbeat"]) {
    stream.addEventListener(name, expectAnEvent);
  }
  // A stream opens with the version, which cannot show that a handoff or a recall was missed.
  for (const name of ["version", "change"]) stream.addEventListener(name, refresh);
  stream.addEventListener("error", () => {
    connectLater();
    // Fetching the page shows whether the session was deleted or the sign-in ended.
    refresh();
  });
}

function expectAnEvent() {
  clearTimeout(timer);
  timer = setTimeout(connectLater, SILENCE_MILLISECONDS);
}

function connectLater() {
  disconnect();
  if (hasEnded) return;
  show("Reconnecting…");
  timer = setTimeout(connect, RETRY_MILLISECONDS);
}

function disconnect() {
  clearTimeout(timer);
  stream?.close();
}

// Takes the session off the screen, and leaves only what the reader was typing.
function end(reason) {
  hasEnded = true;
  disconnect();
  const ending = document.getElementById("ending").content.cloneNode(true);
  for (const each of ending.querySelectorAll("[data-reason]")) {
    if (each.dataset.reason !== reason) each.remove();
  }
  const typed = document.querySelector("#composer textarea")?.value;
  if (typed) ending.querySelector("textarea").value = typed;
  else ending.querySelector(".field")?.remove();
  document.title = `${ending.querySelector("h1").textContent} · Thoughtline`;
  document.querySelector("main").replaceChildren(ending);
  announce(document.title);
}

async function refresh() {
  isStale = true;
  if (isRefreshing) return;
  isRefreshing = true;
  try {
    while (isStale && !hasEnded) {
      isStale = false;
      await load();
    }
    if (stream.readyState === EventSource.OPEN) show("Live");
  } catch {
    connectLater();
  } finally {
    isRefreshing = false;
  }
}

async function load() {
  const address = new URL(location.href);
  const chosen = log.querySelector(".chosen");
  // A label such as main:3 may come to name a newer step too, so the id is sent in its place.
  if (chosen && address.searchParams.get("step")?.includes(":")) {
    address.searchParams.set("step", chosen.id.replace("step-", ""));
  }
  const passed = stepsToLetGo();
  address.searchParams.set("from", Number(log.dataset.from) + passed);
  address.searchParams.set("size", holdsTheEnd() ? indicator.dataset.maxSize : log.children.length);
  const signal = AbortSignal.timeout(FETCH_MILLISECONDS);
  const response = await fetch(address, { redirect: "manual", signal });
  if (response.type === "opaqueredirect" || response.status === 401) return end("signed-out");
  if (response.status === 404) return end("gone");
  if (!response.ok) throw new Error(`status ${response.status}`);
  const page = new DOMParser().parseFromString(await response.text(), "text/html");
  // This parser runs no scripts, so it takes what is meant for such browsers as part of the page.
  for (const each of page.querySelectorAll("noscript")) each.remove();
  // The reader may have scrolled up, or selected something, while the page was on its way.
  if (passed > stepsToLetGo()) return load();
  keepingThePlace(() => update(page));
  if (passed) {
    address.searchParams.set("from", "latest");
    address.searchParams.delete("size");
    history.replaceState(history.state, "", address);
  }
}

function holdsTheEnd() {
  return Number(log.dataset.from) + log.children.length > Number(log.dataset.total);
}

// A page that has outgrown its size moves along, but only under a reader who is watching its end.
function stepsToLetGo() {
  const isWatching = holdsTheEnd() && log.getBoundingClientRect().bottom <= innerHeight;
  if (!isWatching || log.querySelector(".chosen, :target")) return 0;
  const steps = [...log.children];
  const firstInUse = steps.findIndex(
    (step) =>
      isInView(step) || step.matches(":focus-within") || getSelection().containsNode(step, true),
  );
  return Math.max(Math.min(firstInUse, steps.length - indicator.dataset.size), 0);
}

function isInView(element) {
  const { top, bottom } = element.getBoundingClientRect();
  return bottom > 0 && top < innerHeight;
}

// What the reader is looking at stays where it is, even if the brief grows or steps are let go.
function keepingThePlace(change) {
  const isAmongSteps = log.getBoundingClientRect().top < 0;
  const writing = document.querySelector("#composer:focus-within");
  const anchor = [writing, ...(isAmongSteps ? log.children : [])].find((e) => e && isInView(e));
  const before = anchor?.getBoundingClientRect().top;
  change();
  if (anchor?.isConnected) scrollBy(0, anchor.getBoundingClientRect().top - before);
}

function isBeingFilledIn(part) {
  const fields = [...part.querySelectorAll("textarea, input")];
  return fields.some((field) => field.value !== field.defaultValue || field.matches(":focus"));
}

function update(page) {
  const steps = [...page.querySelectorAll(".step")];
  const arrivals = steps.filter(({ id }) => !document.getElementById(id));
  const branch = document.querySelector("#composer [name=branch]");
  const chosen = branch?.value;
  for (const part of document.querySelectorAll("[data-part]")) {
    const fresh = page.getElementById(part.id);
    // After an upgrade, the server may no longer send this part.
    if (!fresh) continue;
    // A form stays with what was typed in it, even once the session is finalized.
    if (fresh.querySelector("form") || !isBeingFilledIn(part)) morph(part, fresh);
  }
  // If the chosen branch has closed, the field is left empty, so the note cannot slip onto main.
  if (branch) branch.value = chosen;
  for (const { id } of arrivals) document.getElementById(id).classList.add("arrived");
  document.title = page.title;
  showTimes();
  if (arrivals.length) announce(`${arrivals.length} new ${arrivals.length > 1 ? "steps" : "step"}`);
}

// A reload finds no form for its draft if the session was finalized meanwhile.
function showStrandedDraft() {
  const typed = history.state?.typed?.get("content");
  const field = document.getElementById("ending").content.querySelector(".field")?.cloneNode(true);
  if (!typed || !field || document.querySelector("#composer form")) return;
  field.querySelector("textarea").value = typed;
  document.getElementById("composer").after(field);
}

showStrandedDraft();
document.addEventListener("visibilitychange", connect);
addEventListener("online", connect);
addEventListener("pagehide", disconnect);
connect();
