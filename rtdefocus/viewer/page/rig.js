// The array's depth map and its refocused picture.

import { $, choice, figure, pointOf, readout, send, showJpeg, slider } from "./parts.js";

let status, view = "depth", pointer = null, clicked = null, plane = null;

function refocus(fields) {
  view = "refocus";
  return { command: "refocus", camera: status.camera, ...fields };
}

const showView = choice($("rig-views"), (chosen) => (view = chosen));
const showPlane = slider($("plane"), (disparity) => refocus({ disparity }));
const showAperture = slider($("aperture"), (aperture) => refocus({ aperture }));

$("rig-stage").addEventListener("pointermove", (event) => (pointer = pointOf(event, $("rig-stage"))));
$("rig-stage").addEventListener("pointerleave", (event) => event.pointerType === "mouse" && (pointer = null));
$("rig-stage").addEventListener("click", (event) => (clicked = pointer = pointOf(event, $("rig-stage"))));

export function wish() {
  return { rig: status?.camera, refocus: view === "refocus", pointer: clicked ?? pointer };
}

/** `asked` is the wish that `news` answers. */
export async function update(newStatus, news, asked) {
  if (newStatus?.camera !== status?.camera) {
    [plane, clicked, news] = [null, null, {}];
    $("rig-picture").removeAttribute("src");
  }
  status = newStatus;
  $("rig").hidden = !status;
  if (!status) return;
  $("rig").classList.toggle("stale", status.health !== "ok");
  $("aperture-row").hidden = view === "depth";
  showView(view);

  const { disparity_range: range, aperture } = status.rig;
  if (range) Object.assign($("plane"), { min: range[0], max: range[1] });
  plane = view === "refocus" ? (news.refocus ?? plane) : null;
  const disparity = plane?.disparity ?? status.rig.plane;
  showPlane(disparity);
  showAperture(aperture);
  $("plane-value").textContent = disparity === null ? "" : plane?.metres ? `${figure(plane.metres)} m` : `${figure(disparity, 1)} px`;
  $("aperture-value").textContent = `${Math.round(100 * $("aperture").value)}%`;

  if (news.depth) $("plane").style.setProperty("--track", `linear-gradient(90deg, ${news.depth.ramp})`);
  if (news[view]) await showJpeg($("rig-picture"), news[view].jpeg);
  if (clicked && asked.pointer === clicked && news.pointer) {
    clicked = null;
    send(refocus({ disparity: news.pointer.disparity }));
  }
  readout($("distance"), asked.pointer, news.pointer && describe(news.pointer));
}

function describe({ metres, disparity, confidence }) {
  if (metres) return `${figure(metres)} m`;
  return metres === null ? "distance unknown" : `${figure(disparity, 1)} px · confidence ${Math.round(100 * confidence)}%`;
}
