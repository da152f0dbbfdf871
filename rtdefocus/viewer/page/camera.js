// The camera's picture and the focus panel. With no lens to drive, they are a focusing aid.

import { $, badge, blank, choice, clamp, colour, figure, pointOf, readout, send, showJpeg, slider } from "./parts.js";
import { Tiles } from "./tiles.js";
import { Trace } from "./trace.js";

const CLICK_TILES = 2; // the side of a click's window
const DRAG_PIXELS = 8; // a shorter drag is a click
const TREND_SHARE = 0.01; // of the colour range: a smaller change of blur is noise
const TONES = { focused: "sharp", scanning: "busy", failed: "bad", idle: "text" };

let status, focus, tiles, trace, ownWindow, pointer, dragStart;

const command = (name, fields) => ({ command: name, camera: status.camera, ...fields });
const showMode = choice($("modes"), (mode) => send(command("mode", { mode })));
const showLens = slider($("lens"), (position) => command("move", { position }));
$("refocus-now").addEventListener("click", () => send(command("focus")));

$("stage").addEventListener("pointerdown", (event) => {
  if (event.button || !tiles) return;
  $("stage").setPointerCapture(event.pointerId);
  dragStart = pointer = pointOf(event, $("stage"));
});
$("stage").addEventListener("pointermove", (event) => {
  pointer = pointOf(event, $("stage"));
  drawWindow();
});
$("stage").addEventListener("pointerup", () => {
  if (!dragStart) return;
  const window = draggedWindow();
  dragStart = null;
  if (status.lens) send(command("focus", { window }));
  else [ownWindow, trace] = [window, new Trace()];
});
for (const kind of ["pointerleave", "pointercancel"]) $("stage").addEventListener(kind, () => (pointer = dragStart = null));

function draggedWindow() {
  const lengths = [0, 1].map((axis) => Math.abs(pointer[axis] - dragStart[axis]));
  const isClick = Math.hypot(lengths[0] * $("stage").clientWidth, lengths[1] * $("stage").clientHeight) < DRAG_PIXELS;
  const size = lengths.map((length, axis) => clamp(length, Math.min((isClick ? CLICK_TILES : 1) * tiles.share[axis], 1), 1));
  return [...size.map((side, axis) => clamp((pointer[axis] + dragStart[axis] - side) / 2, 0, 1 - side)), ...size];
}

function drawWindow() {
  const window = dragStart ? draggedWindow() : (ownWindow ?? focus?.window);
  $("window").hidden = !window;
  $("window").dataset.state = dragStart ? "" : focus?.state;
  ["left", "top", "width", "height"].forEach((side, index) => ($("window").style[side] = `${100 * window?.[index]}%`));
  readout($("tile"), pointer, pointer && !dragStart && tiles?.describe(pointer));
}

export function wish() {
  return { camera: status?.camera };
}

export async function update(newStatus, news) {
  if (newStatus?.camera !== status?.camera) {
    [focus, tiles, trace, ownWindow, dragStart, news] = [null, null, new Trace(), null, null, { focus: [], defocus: [] }];
    $("picture").removeAttribute("src");
    blank($("overlay"));
  }
  status = newStatus;
  for (const card of [$("camera"), $("focus")]) {
    card.hidden = !status;
    card.classList.toggle("stale", status?.health !== "ok");
    card.classList.toggle("no-lens", !status?.lens);
  }
  if (!status) return;
  $("camera-hint").textContent = status.health === "ok" ? `Click or drag to ${status.lens ? "focus" : "measure"}` : status.detail;

  for (focus of news.focus) if (status.lens) trace.add(focus.capture_ns / 1e9, focus.position, TONES[focus.state]);
  if (news.frame) await showJpeg($("picture"), news.frame.jpeg);
  if (news.defocus.length) {
    tiles = new Tiles(news.defocus[0], status.lens?.limits);
    tiles.draw($("overlay"));
    drawLegend();
    if (focus) drawFocus(tiles.within(ownWindow ?? focus.window));
  }
  $("overlay").style.visibility = $("show-overlay").checked ? "" : "hidden";
  drawWindow();
}

function drawLegend() {
  const end = figure(tiles.range, tiles.range, 2) + tiles.unit;
  const [low, high] = tiles.map.unit === "D" ? ["nearer", "farther"] : ["go higher", "go lower"];
  $("legend-low").textContent = `−${end} · ${low}`;
  $("legend-high").textContent = `${high} · +${end}`;
}

function drawFocus(subject) {
  const lens = status.lens;
  badge($("state"), lens ? (focus.paused ? "paused" : focus.state) : "by hand");
  $("reason").textContent = focus.reason;
  $("reason").hidden = !lens || !focus.reason;
  if (lens) {
    const [min, max] = focus.limits, position = focus.position ?? focus.target;
    Object.assign($("lens"), { min, max, step: lens.step || "any" });
    showLens(position);
    showMode(focus.mode);
    if (position !== null) $("position").textContent = figure(position, (max - min) / 2) + (tiles.map.unit === "D" ? " D" : "");
    trace.draw($("trace"), lens.limits, "lens position");
  } else {
    trace.add(tiles.map.capture_ns / 1e9, subject?.magnitude ?? null, subject ? tiles.kind(subject) : "dim");
    trace.draw($("trace"), [0, tiles.range], "blur");
  }

  const kind = subject && tiles.kind(subject);
  $("advice").textContent = subject ? advise(kind) : "Nothing to measure";
  $("advice").style.color = colour(kind ?? "dim");
  $("amount").textContent = subject ? tiles.text(subject, 3) + tiles.unit : "";
  $("needle").hidden = !subject || kind === "either";
  $("needle").style.left = `${50 + 50 * clamp(subject?.defocus / tiles.range, -1, 1)}%`;
}

function advise(kind) {
  if (kind === "sharp") return "Sharp";
  if (kind !== "either") return (tiles.map.unit === "D" ? { low: "Focus nearer", high: "Focus farther" } : { low: "Go higher", high: "Go lower" })[kind];
  if (status.lens) return "Blurred";
  // One picture does not show the direction, but the hand on the lens does.
  const change = (trace.mean(0, 0.4) - trace.mean(0.4, 1.2)) / tiles.range;
  return change < -TREND_SHARE ? "Keep turning" : change > TREND_SHARE ? "Turn back" : "Turn either way";
}
