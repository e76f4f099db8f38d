"use strict";
// Views that are not in the page were rendered at build time and packed into scripts. This fetches them.
// No script here works out or formats a figure.

document.documentElement.classList.add("scripted");

const readout = (window.readout = {});
const packs = new Map(); // by name
const scripts = new Map();

readout.addViews = (name, packed) => {
  const bytes = Uint8Array.from(atob(packed), (character) => character.charCodeAt(0));
  packs.set(name, new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"))).json());
};

function all(selector, within = document) {
  return [...within.querySelectorAll(selector)];
}

function element(tag, ...children) {
  const made = document.createElement(tag);
  made.append(...children);
  return made;
}

function loadScript(src) {
  if (!scripts.has(src)) {
    const loading = new Promise((onload, onerror) => {
      document.head.append(Object.assign(document.createElement("script"), { src, onload, onerror }));
    });
    scripts.set(src, loading);
    loading.catch(() => scripts.delete(src));
  }
  return scripts.get(src);
}

async function loadView([pack, place]) {
  await loadScript(JSON.parse(document.querySelector("[data-packs]").dataset.packs)[pack]);
  const template = document.createElement("template");
  template.innerHTML = (await packs.get(pack)).at(place);
  return [...template.content.childNodes];
}

function failureNotice() {
  return document.getElementById("load-failed").content.cloneNode(true);
}

function isShown(element) {
  return !element.closest(".panel:not(.current), details:not([open]), [hidden]");
}
