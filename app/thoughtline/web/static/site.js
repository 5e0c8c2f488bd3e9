// Progressive enhancements: every page and form also works without this script.
"use strict";

const MINUTE = 60_000;
const DAY = 24 * 60 * MINUTE;
const relative = new Intl.RelativeTimeFormat("en");
const asDate = new Intl.DateTimeFormat("en", { dateStyle: "medium" });
const asMoment = new Intl.DateTimeFormat("en", { dateStyle: "medium", timeStyle: "medium" });

function announce(message) {
  document.getElementById("announcements").textContent = message;
}

function inWords(date) {
  const ahead = date - Date.now();
  const distance = Math.abs(ahead);
  // A token that was just made for two days has a moment less, which is not "in 1 day".
  const whole = ahead > 0 ? Math.round : Math.trunc;
  if (distance < MINUTE) return "just now";
  if (distance < 60 * MINUTE) return relative.format(whole(ahead / MINUTE), "minute");
  if (distance < DAY) return relative.format(whole(ahead / MINUTE / 60), "hour");
  if (distance < 7 * DAY) return relative.format(whole(ahead / DAY), "day");
  return asDate.format(date);
}

function showTimes() {
  for (const time of document.querySelectorAll("time")) {
    const date = new Date(time.dateTime);
    time.title ||= asMoment.format(date);
    const words = "exact" in time.dataset ? time.title : inWords(date);
    if (time.textContent !== words) time.textContent = words;
  }
}

async function copy(button) {
  const source = button.previousElementSibling;
  let copied = true;
  try {
    await navigator.clipboard.writeText(source.textContent);
  } catch {
    // A page on plain HTTP has no clipboard, unless it is on localhost.
    getSelection().selectAllChildren(source);
    copied = document.execCommand("copy");
  }
  button.textContent = copied ? "Copied" : "Selected";
  announce(button.textContent);
  setTimeout(() => (button.textContent = "Copy"), 2000);
}

function closeMenus(isDone = () => true) {
  for (const menu of document.querySelectorAll(".menu[open]")) menu.open = !isDone(menu);
}

// A reference is a permalink, so that it can be shared. If its step is here, no load is needed.
function jump(event, link) {
  const isPlainClick = !(event.ctrlKey || event.metaKey || event.shiftKey || event.altKey);
  const step = new URL(link.href).searchParams.get("step");
  if (!isPlainClick || !document.getElementById(`step-${step}`)) return;
  event.preventDefault();
  const address = new URL(location.href);
  for (const stale of ["from", "q"]) address.searchParams.delete(stale);
  address.searchParams.set("step", step);
  const { state } = history;
  location.hash = address.hash = link.hash;
  history.replaceState(state, "", address);
}

// Going Back, a browser restores only some fields, and not the version that the form was opened on.
// So a form's history entry keeps all of them. With its nonce, a form that was sent is known again.
function draftFields() {
  const fields = document.querySelectorAll("[data-draft] :is(textarea, select, input)");
  return [...fields]
    .filter((field) => !field.matches("[name=csrf], [name=workspace]"))
    .map((field) => ({
      field,
      key: field.type === "radio" ? `${field.name} ${field.value}` : field.name,
      property: ["radio", "checkbox"].includes(field.type) ? "checked" : "value",
    }));
}

function keepDraft() {
  const typed = draftFields().map(({ field, key, property }) => [key, field[property]]);
  history.replaceState({ typed: new Map(typed) }, "", location.href);
}

function restoreDraft(typed) {
  for (const { field, key, property } of draftFields()) {
    if (typed.has(key)) field[property] = typed.get(key);
  }
}

document.addEventListener("input", ({ target }) => {
  if (target.closest("[data-draft]")) keepDraft();
});

document.addEventListener("click", (event) => {
  const { target } = event;
  const reference = target.closest("a.ref, a.flag, a:has(> .branch)");
  if (reference) jump(event, reference);
  closeMenus((menu) => !menu.contains(target) || target.closest("a"));
  if (target.matches("[data-copy]")) copy(target);
});

// An open menu would cover whatever takes the focus after it.
document.addEventListener("keyup", ({ key, target }) => {
  if (key === "Tab") closeMenus((menu) => !menu.contains(target));
});

document.addEventListener("keydown", (event) => {
  const { key, target } = event;
  const withCommand = event.ctrlKey || event.metaKey;
  const search = document.getElementById("search");
  if (key === "Escape") {
    target.closest(".menu[open]")?.querySelector("summary").focus();
    closeMenus();
  } else if (key === "Enter" && withCommand && target.matches("textarea")) {
    target.form?.requestSubmit();
  } else if (key === "/" && search && !withCommand && !target.matches("input, textarea, select")) {
    event.preventDefault();
    search.focus();
    search.select();
  }
});

// The browser's default workspace may change in another tab, so the address comes to name this one.
const workspace = document.getElementById("workspace")?.textContent;
const pinned = new URL(location.href);
if (workspace && !pinned.searchParams.has("workspace")) {
  pinned.searchParams.set("workspace", workspace);
  history.replaceState(history.state, "", pinned);
}

// Replacing the history entry makes a reload a GET, so that the form is not posted twice.
if (document.querySelector("[data-shown-once]")) history.replaceState(null, "", location.href);

// Back cannot return to the POST that a refused form answers. Keeping the draft makes it a GET.
if (document.querySelector(".failure ~ [data-draft]")) keepDraft();
else if (history.state?.typed) restoreDraft(history.state.typed);

// A link such as ?step=main:5 has no fragment to scroll to, and a search hit may have no mark.
const hasPlace = location.hash && (location.hash !== "#found" || document.getElementById("found"));
if (!hasPlace) document.querySelector(".chosen")?.scrollIntoView();

// The server reads `today` and other dates in this time zone.
const home = document.querySelector(".brand").pathname.replace(/(.)\/$/, "$1");
const zone = asDate.resolvedOptions().timeZone;
document.cookie = `thoughtline_zone=${zone}; path=${home}; max-age=31536000; samesite=lax`;

showTimes();
setInterval(showTimes, MINUTE);
