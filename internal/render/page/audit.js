"use strict";
// Names and values reach the page only through textContent.
const byId = (id) => document.getElementById(id);
const all = (selector) => [...document.querySelectorAll(selector)];
const objects = JSON.parse(byId("data").textContent);
const root = document.documentElement;
root.classList.add("scripted");

function element(tag, className, ...children) {
  const made = document.createElement(tag);
  made.className = className;
  made.append(...children);
  return made;
}

function onClick(selector, handle) {
  document.addEventListener("click", (event) => {
    const target = event.target.closest(selector);
    if (target) handle(target);
  });
}

// narrow hides the rows that lack one of the words or fail the test.
function narrow(rows, search, counter, test) {
  const words = search.value.toLowerCase().split(/\s+/);
  let shown = 0;
  rows.forEach((row, i) => {
    row.words ??= row.textContent.toLowerCase();
    row.hidden = !test(row, i) || !words.every((word) => row.words.includes(word));
    shown += row.hidden ? 0 : 1;
  });
  counter.textContent = shown === rows.length ? shown : `${shown} of ${rows.length}`;
  return shown;
}

function setUpFindings() {
  const findings = all(".finding");
  const filters = ["severity", "rule", "namespace", "cluster"].map(byId);
  const inputs = [byId("search"), ...filters];
  const refresh = () => {
    const matches = (row) => filters.every((filter) => !filter.value || row.dataset[filter.id] === filter.value);
    byId("no-findings").hidden = narrow(findings, byId("search"), byId("findings-count"), matches) > 0;
    for (const group of all(".group")) {
      const shown = group.querySelectorAll(".finding:not([hidden])").length;
      group.hidden = shown === 0;
      group.querySelector("summary small").textContent = shown;
    }
    for (const tile of all("button.tile")) tile.setAttribute("aria-pressed", tile.dataset.severity === byId("severity").value);
  };
  const only = (id, value) => {
    for (const input of inputs) input.value = input.id === id && input.value !== value ? value : "";
    refresh();
    byId("findings").scrollIntoView();
  };
  for (const input of inputs) input.addEventListener("input", refresh);
  onClick("button.tile", (tile) => only("severity", tile.dataset.severity));
  onClick("button.rule", (bar) => only("rule", bar.dataset.rule));
  onClick("[data-choose-cluster]", (button) => only("cluster", button.dataset.chooseCluster));
  onClick("#reset", () => only());
  onClick(".copy", async (button) => {
    const command = button.previousElementSibling;
    try {
      await navigator.clipboard.writeText(command.textContent);
      button.textContent = "Copied";
      setTimeout(() => (button.textContent = "Copy"), 1500);
    } catch {
      getSelection().selectAllChildren(command); // The browser keeps the clipboard from some pages.
    }
  });
}

function setUpObjects() {
  const rows = all(".object");
  const chip = byId("overlap");
  let overlap = null;
  const writes = (object, name) => object.entries.some((entry) => entry.name === name);
  const refresh = () => {
    chip.hidden = !overlap;
    chip.textContent = overlap ? `${overlap.kind}: ${overlap.first} and ${overlap.second} ×` : "";
    narrow(rows, byId("object-search"), byId("objects-count"), (_, i) =>
      !overlap || (objects[i].kind === overlap.kind && writes(objects[i], overlap.first) && writes(objects[i], overlap.second)));
  };
  byId("object-search").addEventListener("input", refresh);
  onClick(".cell, #overlap", (button) => {
    overlap = button === chip ? null : button.dataset;
    refresh();
    byId("objects").scrollIntoView();
  });
  onClick("[data-blame]", (button) => showBlame(objects[button.dataset.blame]));
  onClick("#close", () => byId("blame").close());
  byId("blame").addEventListener("click", (event) => event.target === byId("blame") && byId("blame").close());
}

function manager(entry) {
  const chip = element("span", `manager hue${entry.hue}`, entry.name);
  chip.title = `${entry.name}: ${entry.detail}`;
  return chip;
}

function showBlame(object) {
  byId("blame-title").replaceChildren(
    ...(object.cluster ? [element("span", "cluster", object.cluster), " "] : []),
    element("span", "kind", `${object.kind} `),
    element("span", "namespace", object.namespace && `${object.namespace}/`),
    element("b", "", object.name));
  const rows = object.lines.map((line) => {
    const owners = line.o?.length === 0 ? [element("span", "nobody", "nobody")] : (line.o ?? []).map((i) => manager(object.entries[i]));
    return element("div", line.f ? "line flagged" : "line", element("span", "owners", ...owners), element("code", "", line.t));
  });
  const buttons = object.entries.map((entry, chosen) => {
    const button = element("button", "", manager(entry), ` ${entry.detail}`);
    button.addEventListener("click", () => {
      const on = button.getAttribute("aria-pressed") !== "true";
      for (const other of buttons) other.setAttribute("aria-pressed", on && other === button);
      rows.forEach((row, i) => row.classList.toggle("faded", on && !object.lines[i].o?.includes(chosen)));
    });
    return button;
  });
  byId("blame-entries").replaceChildren(...(buttons.length ? buttons : ["This object has no managedFields entries."]));
  byId("blame-lines").replaceChildren();
  for (const row of rows) byId("blame-lines").append(row);
  byId("blame").showModal();
  byId("blame-lines").scrollTop = 0;
  document.querySelector(".flagged")?.scrollIntoView({ block: "center" });
}

onClick("#theme", () => {
  const dark = root.dataset.theme ? root.dataset.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  root.dataset.theme = dark ? "light" : "dark";
});
if (byId("search")) setUpFindings();
if (objects.length) setUpObjects();
