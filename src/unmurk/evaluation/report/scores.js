// The list of images, and the viewer that shows one place of one image in all methods. Names only ever become text.
const byId = id => document.getElementById(id);
const make = (tag, properties = {}, ...children) => {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
};
const format = (value, metric) => Number.isNaN(value) ? "–" : value.toFixed(metric.decimals).replace("Infinity", "∞");
const COLOURS = ["#d55e00", "#0a84d8", "#009e73", "#cc79a7", "#b8a000", "#56b4e9", "#888888"];
const ROWS_AT_A_TIME = 200;

let current, listed = [], rowCount = ROWS_AT_A_TIME, sorting = { column: 0, sign: 1 };
let view = { x: .5, y: .5, zoom: null };  // the middle, as shares of the picture. No zoom means that it fits

function list() {
  const metric = data.metrics[byId("metric").selectedIndex], query = byId("search").value.toLowerCase();
  const compared = data.methods.length > 1;
  const cells = image => [image.name, ...[...image.scores, ...compared ? [image.lead] : []].map(each => each[metric.name])];
  const { column, sign } = sorting;
  const order = column ? (a, b) => (a > b) - (a < b) : new Intl.Collator(undefined, { numeric: true }).compare;
  listed = data.images.filter(image => image.name.toLowerCase().includes(query));
  listed.sort((a, b) => sign * order(cells(a)[column], cells(b)[column]));

  const headings = ["Image", ...data.methods, ...compared ? ["Lead"] : []].map((text, index) => make("th",
    { className: index ? "number" : "", ariaSort: index != column ? null : sign > 0 ? "ascending" : "descending" },
    make("button", { onclick() {
      sorting = { column: index, sign: index == column ? -sign : 1 };
      list();
      document.querySelectorAll("#list th button")[index].focus();
    } }, text)));
  document.querySelector("#list thead").replaceChildren(make("tr", {}, ...headings));
  document.querySelector("#list tbody").replaceChildren(...listed.slice(0, rowCount).map(image => make("tr",
    { ariaCurrent: image == current ? "true" : null },
    make("td", {}, make("button", { onclick() { show(image); byId("viewer").scrollIntoView(); } }, image.name)),
    ...cells(image).slice(1).map(value => make("td", { className: "number" }, format(value, metric))))));
  byId("more").hidden = listed.length <= rowCount;
}

function show(image) {
  if (image != current) view = { x: .5, y: .5, zoom: view.zoom };
  current = image;
  const clean = image.panels.find(panel => panel.isClean);
  byId("layer").options[1].disabled = !clean;
  const layer = byId("layer").value, gain = 255 / 3 / byId("limit").value;
  byId("viewer").hidden = !image.panels.length;
  byId("shown").textContent = image.name;
  byId("error-legend").hidden = layer != "error";
  byId("spectrum-legend").hidden = layer != "spectrum";
  document.querySelector("feColorMatrix").setAttribute("values", `${gain} ${gain} ${gain} 0 0 `.repeat(3) + "0 0 0 1 0");
  byId("panes").replaceChildren(...image.panels.map(panel => {
    const asError = layer == "error" && panel != clean;
    const sources = asError ? [panel.picture, clean.picture] : [layer == "spectrum" ? panel.spectrum : panel.picture];
    const pictures = sources.map(src => make("img", { src, alt: panel.label }));
    const pane = make("div", { className: "pane", tabIndex: 0 }, make("div", { className: asError ? "error" : "" }, ...pictures));
    pane.style.aspectRatio = image.panels.at(-1).size.join("/");
    const scores = panel.scores ? data.metrics.map(metric => format(panel.scores[metric.name], metric)).join(" / ") : "";
    return make("figure", {}, pane, make("figcaption", {}, make("b", {}, panel.label), " ", scores));
  }));
  drawProfiles(image.panels);
  place();
  list();
}

function drawProfiles(panels) {
  const draw = (tag, attributes, text = "") => {
    const element = document.createElementNS(byId("profile").namespaceURI, tag);
    for (const entry of Object.entries(attributes)) element.setAttribute(...entry);
    element.textContent = text;
    return element;
  };
  document.querySelector("#profile g").replaceChildren(...panels.flatMap((panel, index) => {
    const colour = COLOURS[index % COLOURS.length];
    const points = panel.profile.map(([frequency, level]) => [frequency * 400, (20 - Math.max(level, -80)) * 1.4]);
    const label = { x: 200, y: 10 * index + 8, fill: colour, "text-anchor": "end" };
    return [draw("polyline", { points: points.join(" "), stroke: colour }), draw("text", label, panel.label)];
  }));
}

// The zoom is in the screen's own pixels, so that at 1:1 each pixel of a picture is one of them.
function geometry() {
  const [width, height] = current.panels.at(-1).size, pane = document.querySelector(".pane");
  const fit = Math.min(pane.clientWidth / width, pane.clientHeight / height) * devicePixelRatio;
  const zoom = view.zoom ?? fit;
  return { pane, fit, zoom, width: width * zoom / devicePixelRatio, height: height * zoom / devicePixelRatio };
}

function place() {
  if (!current.panels.length) return;
  const { pane, zoom, width, height } = geometry();
  const within = (share, size, room) => size <= room ? .5 : Math.min(Math.max(share, room / size / 2), 1 - room / size / 2);
  view.x = within(view.x, width, pane.clientWidth);
  view.y = within(view.y, height, pane.clientHeight);
  const left = Math.round(pane.clientWidth / 2 - view.x * width), top = Math.round(pane.clientHeight / 2 - view.y * height);
  for (const picture of document.querySelectorAll(".pane img")) {
    Object.assign(picture.style, { width: `${width}px`, height: `${height}px`, left: `${left}px`, top: `${top}px` });
    picture.classList.toggle("true", zoom >= 1);
  }
  byId("zoom").value = `${Math.round(100 * zoom)}%`;
}

function move(right, down) {
  const { width, height } = geometry();
  view.x += right / width;
  view.y += down / height;
  place();
}

function zoomTo(zoom) {
  view.zoom = zoom;
  place();
}

function zoomBy(steps) {
  const { fit, zoom } = geometry();
  const next = 2 ** ((steps > 0 ? Math.floor : Math.ceil)(Math.log2(zoom)) + steps);
  zoomTo(next < Math.min(fit, 1) ? null : Math.min(next, 64));
}

const step = by => listed.length && show(listed.at((listed.indexOf(current) + by) % listed.length));
const actions = {
  previous: () => step(-1), next: () => step(1), fit: () => zoomTo(null), true: () => zoomTo(1),
  in: () => zoomBy(1), out: () => zoomBy(-1), more() { rowCount *= 2; list(); },
};
for (const [id, action] of Object.entries(actions)) byId(id).onclick = action;
byId("layer").onchange = byId("limit").onchange = () => show(current);
byId("search").oninput = byId("metric").onchange = list;
onresize = place;

let pointer;
Object.assign(byId("panes"), {
  onpointerdown(event) { pointer = event; event.target.setPointerCapture(event.pointerId); },
  onpointermove(event) {
    if (!pointer || !event.buttons) return;
    move(pointer.clientX - event.clientX, pointer.clientY - event.clientY);
    pointer = event;
  },
  ondblclick({ target, offsetX, offsetY }) {
    if (!target.matches(".pane")) return;
    const { width, height } = geometry();
    view.x += (offsetX - target.clientWidth / 2) / width;
    view.y += (offsetY - target.clientHeight / 2) / height;
    zoomBy(2);
  },
  onkeydown(event) {
    const direction = { ArrowLeft: [-40, 0], ArrowRight: [40, 0], ArrowUp: [0, -40], ArrowDown: [0, 40] }[event.key];
    if (direction) event.preventDefault(), move(...direction);
  },
});

byId("metric").append(...data.metrics.map(metric => make("option", {}, metric.heading)));
list();
show(listed[0]);
