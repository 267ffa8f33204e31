// Ties the form to the server's answers. A result is on show only while it fits the form.

import {ask, Failure} from "./requests.js";
import {doubtsNote, modelOption, segmentView, sentenceButton} from "./views.js";

const $ = (selector) => document.querySelector(selector);
let models = [];
let shown = null; // The model and text that the result belongs to.

/** A place where one thing at a time is awaited: starting another drops the one before. */
class Activity {
  #running = new AbortController();

  constructor(status, error) {
    this.status = $(status);
    this.error = $(error);
  }

  stop(status = "") {
    this.#running.abort();
    this.status.textContent = status;
    this.error.hidden = true;
  }

  async start(status, work) {
    this.stop(status);
    const {signal} = (this.#running = new AbortController());
    try {
      const key = $("#key").value.trim();
      const done = await work((path, body) => ask(path, {body, key, signal}));
      this.status.textContent = done ?? "";
    } catch (error) {
      if (!signal.aborted) this.#fail(error);
    }
  }

  #fail(error) {
    this.status.textContent = "";
    this.error.hidden = false;
    this.error.textContent = error instanceof Failure
      ? error.message
      : `The page failed (${error.message}). Reload it, then try again.`;
    if (error.status === 401) {
      $("#key-field").hidden = false;
      $("#key").focus();
    }
  }
}

const translating = new Activity("#status", "#error");
const explaining = new Activity("#details-status", "#details-error");

async function listModels(request) {
  models = await request("page/models");
  $("#model").replaceChildren(...models.map((model) => modelOption(model, models)));
  $("#model-field label").textContent = models.some(({codes}) => codes) ? "Languages" : "Model";
  $("#model-field").hidden = false;
  markLanguages();
}

function markLanguages() {
  const [source, target] = models[$("#model").selectedIndex].codes ?? ["", ""];
  $("#source").lang = $("#chosen").lang = source;
  $("#translation").lang = target;
}

function translate() {
  const text = $("#source").value;
  shown = null;
  $("#result").hidden = $("#details").hidden = true;
  explaining.stop();
  if (!text.trim()) {
    translating.stop("Type or paste some text first.");
    $("#source").focus();
    return;
  }
  translating.start("Translating…", async (request) => {
    if (!models.length) await listModels(request);
    const model = $("#model").value;
    const parts = await request("page/translate", {model, text});
    shown = {model, text};
    show(parts);
    return markOutdated();
  });
}

function show(parts) {
  $("#translation").replaceChildren(
    ...parts.map((part) => typeof part === "string" ? part : sentenceButton(part, explain)));
  const sentences = $("#translation").querySelectorAll(".sentence");
  const doubtful = $("#translation").querySelectorAll(".doubtful");
  $("#doubts").replaceChildren(...doubtsNote(doubtful.length, sentences.length));
  $("#hint").hidden = sentences.length < 2;
  $("#result").hidden = false;
  if (sentences.length === 1) sentences[0].click();
}

/** Greys a result that no longer fits the form. Returns what to say of it. */
function markOutdated() {
  const outdated = shown.text !== $("#source").value || shown.model !== $("#model").value;
  $("#result").classList.toggle("outdated", outdated);
  $("#result").inert = outdated;
  return outdated ? "The result below is out of date. Translate again." : "";
}

function explain(button, sentence) {
  for (const each of document.querySelectorAll(".sentence")) each.ariaPressed = each === button;
  $("#chosen").textContent = sentence.source;
  $("#segments").replaceChildren();
  $("#details").hidden = false;
  explaining.start("Looking closer…", async (request) => {
    const segments = await request("page/explain", {model: shown.model, text: sentence.source});
    $("#segments").replaceChildren(...segments.map((segment) => segmentView(segment, sentence)));
  }).then(() => {
    // After a long translation, the details would appear out of sight.
    const unseen = $("#chosen").getBoundingClientRect().top > innerHeight;
    if (unseen && !$("#hint").hidden) $("#details").scrollIntoView({behavior: "smooth"});
  });
}

$("form").addEventListener("submit", (event) => {
  event.preventDefault();
  translate();
});

$("form").addEventListener("input", () => {
  if (shown) translating.status.textContent = markOutdated();
});

$("#model").addEventListener("change", () => {
  markLanguages();
  if ($("#source").value.trim()) translate();
});

$("#source").addEventListener("keydown", (event) => {
  if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) translate();
});

translating.start("", listModels);
