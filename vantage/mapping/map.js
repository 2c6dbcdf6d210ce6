const $ = (selector) => document.querySelector(selector);
const scene = JSON.parse($("#scene").textContent);
const canvas = $("canvas");
const pen = canvas.getContext("2d");
const COLOURS = ["#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#7a4fc9", "#8c6d31"];
const MOST_SHOWN = 300;
const PICTURED_PX_PER_M = 9;
const view = { east: 0, north: 0, scale: 1 };
let chosen = null;
let settling = 0;

const colour = (name) => COLOURS[scene.classes.indexOf(name) % COLOURS.length];
const toScreen = ([east, north]) => [
  canvas.clientWidth / 2 + (east - view.east) * view.scale,
  canvas.clientHeight / 2 - (north - view.north) * view.scale,
];
const isInView = ([x, y]) => x >= 0 && y >= 0 && x <= canvas.clientWidth && y <= canvas.clientHeight;
const element = (tag, values = {}, ...children) => {
  const made = Object.assign(document.createElement(tag), values);
  made.append(...children);
  return made;
};
const picture = (one) => element("img", one.jpeg ? { src: `data:image/jpeg;base64,${one.jpeg}`, alt: one.class, onload: redraw } : {});

function trace(lines) {
  pen.beginPath();
  for (const line of lines) line.forEach((point, index) => pen[index ? "lineTo" : "moveTo"](...toScreen(point)));
}

function stroke(style, width, dashes = []) {
  Object.assign(pen, { strokeStyle: style, lineWidth: width }).setLineDash(dashes);
  pen.stroke();
}

function fill(style) {
  pen.fillStyle = style;
  pen.fill("evenodd");
}

function circle([x, y], radius) {
  pen.beginPath();
  pen.arc(x, y, radius, 0, 2 * Math.PI);
}

function arrowhead(line, style) {
  const [[x0, y0], [x, y]] = line.slice(-2).map(toScreen);
  const way = Math.atan2(y - y0, x - x0);
  pen.beginPath();
  for (const [turn, reach] of [[0, 6], [2.4, 6], [-2.4, 6]]) pen.lineTo(x + reach * Math.cos(way + turn), y + reach * Math.sin(way + turn));
  fill(style);
}

function draw() {
  [canvas.width, canvas.height] = [canvas.clientWidth * devicePixelRatio, canvas.clientHeight * devicePixelRatio];
  pen.scale(devicePixelRatio, devicePixelRatio);
  pen.font = "13px system-ui, sans-serif";
  for (const rings of scene.covered) trace(rings), fill("#fff"), stroke("#c5ccd6", 1);
  trace(scene.routes), stroke("#1c2430", 1.5, [6, 5]);
  for (const zone of scene.zones) {
    trace(zone.outlines), stroke("#8a2be2", 2);
    if (zone.isLine) zone.outlines.forEach((line) => arrowhead(line, "#8a2be2"));
    else fill("#8a2be214");
    const [x, y] = toScreen(zone.outlines[0][0]);
    Object.assign(pen, { fillStyle: "#5b1a99" }).fillText(zone.name, x + 4, y - 6);
  }
  const placed = scene.objects.filter((one) => one.at);
  for (const one of placed.filter((one) => one.path)) {
    trace([one.path]), stroke(colour(one.class) + (one === chosen ? "" : "99"), one === chosen ? 3 : 1.3);
    arrowhead(one.path, colour(one.class));
  }
  for (const one of placed) {
    const [x, y] = toScreen(one.at);
    if (!isInView([x, y])) continue;
    if (view.scale >= PICTURED_PX_PER_M && one.jpeg) {
      const side = Math.min(72, Math.max(20, 1.3 * one.length_m * view.scale));
      one.image ??= picture(one);
      if (one.image.complete) pen.drawImage(one.image, x - side / 2, y - side / 2, side, side);
      pen.beginPath(), pen.rect(x - side / 2, y - side / 2, side, side), stroke(colour(one.class), 2);
    } else if (!one.path) circle([x, y], 4.5), fill(colour(one.class)), stroke("#fff", 1);
  }
  if (chosen?.at) circle(toScreen(chosen.at), chosen.error_m * view.scale), fill("#ffd40033"), stroke("#1c2430", 1.5);
  drawScale(placed.length || scene.routes.length);
}

function drawScale(hasPlaces) {
  const unit = 10 ** Math.floor(Math.log10(150 / view.scale));
  const metres = unit * [5, 2, 1].find((times) => times * unit * view.scale <= 150.1);
  pen.fillStyle = "#1c2430";
  if (!hasPlaces) return pen.fillText("Nothing here has a position.", 14, 70);
  pen.fillRect(14, canvas.clientHeight - 18, metres * view.scale, 3);
  pen.fillText(metres < 1000 ? `${+metres.toPrecision(1)} m` : `${metres / 1000} km`, 14, canvas.clientHeight - 24);
}

function redraw() {
  redraw.asked ||= requestAnimationFrame(() => ((redraw.asked = 0), draw()));
}

function list() {
  const shown = scene.objects.filter((one) => !one.at || isInView(toScreen(one.at)));
  $("#shown").textContent = `In view: ${shown.length}` + (shown.length > MOST_SHOWN ? `, of which these are the first ${MOST_SHOWN}` : "");
  const buttons = shown.slice(0, MOST_SHOWN).map((one) => {
    const button = element("button", { onclick: () => choose(one) }, picture(one), `${one.id} ${one.class}`);
    button.style.borderColor = colour(one.class);
    return button;
  });
  $("#gallery").replaceChildren(...buttons);
}

function moved() {
  redraw();
  clearTimeout(settling);
  settling = setTimeout(list, 150);
}

function choose(one) {
  chosen = one;
  $("#chosen").hidden = !one;
  redraw();
  if (!one) return;
  const facts = {
    Score: one.score,
    Size: one.length_m && `${one.length_m} × ${one.width_m} m`,
    Speed: one.speed_m_s === null ? null : `${one.speed_m_s} m/s (${Math.round(3.6 * one.speed_m_s)} km/h)`,
    Latitude: one.latitude,
    Longitude: one.longitude,
    Within: one.error_m && `${one.error_m} m`,
    "Times seen": one.times_seen,
    "Seen in": one.seen_in,
    Estimated: one.estimated,
    Lacks: one.lacks,
  };
  const rows = Object.entries(facts).filter(([, value]) => value !== null);
  const cells = rows.flatMap(([name, value]) => [element("dt", {}, name), element("dd", {}, String(value))]);
  $("#chosen").replaceChildren(element("h2", { style: "margin-top: 0" }, `${one.id} ${one.class}`), picture(one), element("dl", {}, ...cells));
}

function zoom(factor, x = canvas.clientWidth / 2, y = canvas.clientHeight / 2) {
  const change = 1 / view.scale - 1 / (view.scale = Math.min(200, Math.max(1e-5, view.scale * factor)));
  view.east += (x - canvas.clientWidth / 2) * change;
  view.north -= (y - canvas.clientHeight / 2) * change;
  moved();
}

function showAll() {
  const points = [...scene.covered.flat(2), ...scene.routes.flat(), ...scene.objects.map((one) => one.at).filter(Boolean)];
  const [[west, east], [south, north]] = [0, 1].map((axis) =>
    points.reduce(([low, high], point) => [Math.min(low, point[axis]), Math.max(high, point[axis])], [0, 0]),
  );
  const scale = 0.9 * Math.min(canvas.clientWidth / (east - west + 10), canvas.clientHeight / (north - south + 10));
  Object.assign(view, { east: (west + east) / 2, north: (south + north) / 2, scale });
  moved();
}

let dragged = 0;
canvas.onpointerdown = (event) => ((dragged = 0), canvas.setPointerCapture(event.pointerId));
canvas.onpointermove = (event) => {
  if (!event.buttons) return;
  dragged += Math.hypot(event.movementX, event.movementY);
  view.east -= event.movementX / view.scale;
  view.north += event.movementY / view.scale;
  moved();
};
canvas.onclick = (event) => {
  if (dragged > 4) return;
  let [nearest, least] = [null, 20];
  for (const one of scene.objects.filter((one) => one.at)) {
    for (const [x, y] of [one.at, ...(one.path ?? [])].map(toScreen)) {
      const apart = Math.hypot(x - event.offsetX, y - event.offsetY);
      if (apart < least) [nearest, least] = [one, apart];
    }
  }
  choose(nearest);
};
canvas.onwheel = (event) => (event.preventDefault(), zoom(event.deltaY < 0 ? 1.25 : 0.8, event.offsetX, event.offsetY));
$("#in").onclick = () => zoom(2);
$("#out").onclick = () => zoom(0.5);
$("#all").onclick = showAll;
window.onresize = moved;
document.querySelectorAll("thead th").forEach((cell, index) => (cell.style.borderColor = colour(scene.classes[index])));
showAll();
draw();
list();
