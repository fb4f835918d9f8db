// Any change of photos or settings drops every result and starts again, so that nothing stale can be seen or saved.
const byId = id => document.getElementById(id);
const limits = document.body.dataset;
let photos = [];  // each has its `file`, and in the end a `result` or an `error`
let shown, work;  // the photo in the viewer, and the AbortController of the work in hand

const say = text => byId("message").textContent = text;
const finished = () => photos.filter(photo => photo.result);

function describe({ result, error }) {
  if (!result) return error ?? (work ? "" : "cancelled");
  const chosen = !result.applied ? "done" : result.applied.length ? `auto chose ${result.applied.join(", then ")}`
    : "auto found nothing to mend. Pick a model to apply it anyway";
  return result.lost.length ? `${chosen}. Not carried over: ${result.lost.join(", ")}` : chosen;
}

function render() {
  for (const photo of photos) {
    photo.row.className = photo.error ? "failed" : "";
    photo.row.firstChild.ariaCurrent = String(photo == shown);
    photo.row.lastChild.textContent = describe(photo);
  }
  const key = shown?.result?.key ?? "";
  if (key != byId("comparison").dataset.key) {
    byId("comparison").dataset.key = key;
    for (const side of ["before", "after"]) {
      byId(side).removeAttribute("src");  // or the last picture would stay until this one has loaded
      if (key) byId(side).src = `results/${key}/${side}`;
    }
    moveSlider(50);
  }
  byId("comparison").hidden = byId("download").disabled = !key;
  byId("download-all").hidden = photos.length < 2;
  byId("download-all").disabled = Boolean(work) || !finished().length;
  byId("cancel").hidden = byId("working").hidden = !work;
  byId("again").hidden = Boolean(work) || !photos.length;
  byId("clear").disabled = !photos.length;
}

function moveSlider(percent) {
  byId("slider").value = percent;
  byId("slider").parentNode.style.setProperty("--at", `${percent}%`);
}

async function restore(photo, signal) {
  if (photo.file.size > limits.megabytes * 1e6) return { error: `It is larger than ${limits.megabytes} MB` };
  const began = Date.now(), count = photos.length > 1 ? `Photo ${photos.indexOf(photo) + 1} of ${photos.length}. ` : "";
  const tell = stage => byId("stage").textContent = `${count}${stage}, ${Math.round((Date.now() - began) / 1000)} s`;
  tell("Sending");
  const settings = { model: document.querySelector("[name=model]:checked").value, strength: byId("strength").value };
  const headers = { "Photo-Name": encodeURIComponent(photo.file.name) };
  const response = await fetch(`restore?${new URLSearchParams(settings)}`, { method: "POST", body: photo.file, headers, signal });
  if (!response.ok) return { error: `The server refused it: ${response.statusText}. Reload the page` };
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  for (let rest = "", chunk; !(chunk = await reader.read()).done;) {
    const lines = (rest + chunk.value).split("\n");
    rest = lines.pop();
    for (const news of lines.map(line => JSON.parse(line))) {
      if (!news.stage) return { result: news.done, error: news.error };
      tell(news.stage);
    }
  }
  throw new Error("cut short");
}

function stop() {
  work?.abort();
  work = null;
  render();
}

function dropResults() {
  for (const { result } of finished()) fetch(`results/${result.key}`, { method: "DELETE", keepalive: true }).catch(() => {});
  for (const photo of photos) photo.result = photo.error = null;
  say("");
  stop();
}

async function restoreAll() {
  dropResults();
  const { signal } = work = new AbortController();
  render();
  for (const photo of photos) {
    const failure = { error: "It did not get through. Is it a photo, and is unmurk serve still running?" };
    const outcome = await restore(photo, signal).catch(() => failure);
    if (signal.aborted) return;
    Object.assign(photo, outcome);
    if (shown.error && photo.result) shown = photo;
    render();
  }
  stop();
}

function take(files) {
  if (files.length > limits.photos) return say(`That is more than ${limits.photos} photos. Use unmurk restore for a folder`);
  dropResults();
  photos = [...files].map(file => {
    const photo = { file, row: document.createElement("li") };
    const onclick = () => { shown = photo; render(); };
    photo.row.append(Object.assign(document.createElement("button"), { textContent: file.name, onclick }), document.createElement("span"));
    return photo;
  });
  shown = photos[0];
  byId("photos").replaceChildren(...photos.map(photo => photo.row));
  restoreAll();
}

const EXPIRED = "The results have been deleted from the server. Press Restore again";

async function download(wanted) {
  const href = `download?${new URLSearchParams(wanted.map(photo => ["key", photo.result.key]))}`;
  const answer = await fetch(href, { method: "HEAD" }).catch(() => null);
  if (answer?.ok) Object.assign(document.createElement("a"), { href, download: "" }).click();
  else say(answer ? EXPIRED : "The server does not answer. Is unmurk serve still running?");
}

addEventListener("dragover", event => event.preventDefault());
addEventListener("drop", event => {
  event.preventDefault();
  if (event.dataTransfer.files.length) take(event.dataTransfer.files);
});
addEventListener("pagehide", dropResults);
byId("files").onchange = ({ target }) => {
  if (target.files.length) take(target.files);
  target.value = "";  // so that the same file can be chosen again
};
document.querySelector("fieldset").onchange = byId("strength").onchange = byId("again").onclick = restoreAll;
byId("strength").oninput = ({ target }) => byId("percent").value = `${target.value}%`;
byId("slider").oninput = ({ target }) => moveSlider(target.value);
byId("after").onerror = () => shown?.result && say(EXPIRED);
byId("cancel").onclick = stop;
byId("clear").onclick = () => take([]);
byId("download").onclick = () => download([shown]);
byId("download-all").onclick = () => download(finished());
