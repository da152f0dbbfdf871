// What the panels share: elements, numbers, commands and controls.

export const $ = (id) => document.getElementById(id);
export const clamp = (value, low, high) => Math.min(Math.max(value, low), high);

const style = getComputedStyle(document.documentElement);
export const colour = (name) => style.getPropertyValue(`--${name}`);

/** About three figures of `range`, so that a changing number keeps its length. */
export function figure(value, range = value, figures = 3) {
  const decimals = clamp(figures - 1 - Math.floor(Math.log10(Math.abs(range) || 1)), 0, 6);
  return value.toFixed(decimals).replace(/^-([0.]*)$/, "$1").replace("-", "−");
}

export function badge(element, state) {
  if (element.dataset.state !== state) element.dataset.state = element.textContent = state;
}

let noticeTimer;
export function notice(text) {
  Object.assign($("notice"), { textContent: text, hidden: false });
  clearTimeout(noticeTimer);
  noticeTimer = setTimeout(() => ($("notice").hidden = true), 6000);
}

export async function send(command) {
  try {
    const reply = await (await fetch("command", { method: "POST", body: JSON.stringify(command) })).json();
    if (!reply.ok) notice(reply.error);
  } catch {
    notice("The command did not get through: is rtdefocus view still running?");
  }
}

/** A slider that sends at most ten commands a second, ending with its last value. Returns what sets it from outside. */
export function slider(input, command) {
  let touched = -Infinity, sending = false;
  input.addEventListener("input", async () => {
    touched = performance.now();
    if (sending) return;
    sending = true;
    for (let sent; sent !== touched; ) {
      sent = touched;
      await Promise.all([send(command(input.valueAsNumber)), new Promise((done) => setTimeout(done, 100))]);
    }
    sending = false;
  });
  return (value) => {
    if (value !== null && !sending && performance.now() - touched > 1500) input.value = value;
  };
}

/** A row of buttons. Returns what marks one as chosen. */
export function choice(group, choose) {
  for (const button of group.children) button.addEventListener("click", () => choose(button.value));
  return (value) => {
    for (const button of group.children) button.setAttribute("aria-pressed", button.value === value);
  };
}

/** Where an event is over a stage, from 0 to 1. */
export function pointOf(event, stage) {
  const box = stage.getBoundingClientRect();
  return [clamp((event.clientX - box.left) / box.width, 0, 1), clamp((event.clientY - box.top) / box.height, 0, 1)];
}

/** Puts a label beside a point of its stage, towards the middle. With no text, hides it. */
export function readout(label, point, text) {
  label.hidden = !text;
  if (!text) return;
  label.textContent = text;
  const translate = `${-100 * point[0]}% ${point[1] > 0.3 ? "-150%" : "70%"}`;
  Object.assign(label.style, { left: `${100 * point[0]}%`, top: `${100 * point[1]}%`, translate });
}

export async function showJpeg(image, base64) {
  image.src = `data:image/jpeg;base64,${base64}`;
  await image.decode();
  image.parentElement.style.setProperty("--aspect", image.naturalWidth / image.naturalHeight);
}

/** A cleared context that draws in CSS pixels at the screen's resolution, with the width and height. */
export function blank(canvas) {
  const { clientWidth: width, clientHeight: height } = canvas;
  Object.assign(canvas, { width: width * devicePixelRatio, height: height * devicePixelRatio });
  const pen = canvas.getContext("2d");
  pen.scale(devicePixelRatio, devicePixelRatio);
  pen.font = `550 11px ${getComputedStyle(canvas).fontFamily}`;
  pen.textBaseline = "middle";
  return [pen, width, height];
}
