// Keeps a connection to the server, asks it for one update after another, and hands each to the panels.

import * as camera from "./camera.js";
import { $, badge, figure, notice } from "./parts.js";
import * as rig from "./rig.js";

const RETRY_MS = 1000;
const PATIENCE_MS = 10000; // a connection that a sleeping phone lost never says so

function connect() {
  if (document.hidden) return document.addEventListener("visibilitychange", connect, { once: true });
  const socket = new WebSocket(new URL("updates", location).href.replace("http", "ws"));
  let asked, timer = setTimeout(giveUp, PATIENCE_MS);

  function ask() {
    if (!socket.onmessage) return;
    if (document.hidden) return giveUp(); // the daemon then makes no pictures for us
    asked = { ...camera.wish(), ...rig.wish() };
    socket.send(JSON.stringify(asked));
    clearTimeout(timer);
    timer = setTimeout(giveUp, PATIENCE_MS);
  }

  function giveUp(event) {
    socket.onopen = socket.onmessage = socket.onclose = null;
    socket.close();
    clearTimeout(timer);
    if (event?.reason) notice(event.reason);
    badge($("link"), "reconnecting");
    document.body.classList.add("stale");
    setTimeout(connect, RETRY_MS);
  }

  socket.onopen = ask;
  socket.onclose = giveUp;
  socket.onmessage = (event) => show(JSON.parse(event.data), asked).finally(ask);
}

let statuses = [];

async function show(news, asked) {
  const live = news.status.length > 0;
  badge($("link"), live ? "live" : "no daemon");
  document.body.classList.toggle("stale", !live);
  if (live) statuses = news.status.sort((a, b) => a.camera.localeCompare(b.camera, undefined, { numeric: true }));
  $("waiting").hidden = statuses.length > 0;
  $("health").replaceChildren(...news.status.map(healthLine));
  await Promise.all([camera.update(chosen("camera"), news), rig.update(chosen("rig"), news, asked)]);
}

/** The status of the camera or rig that its menu names. */
function chosen(kind) {
  const menu = $(`${kind}-name`), some = statuses.filter((status) => status.kind === kind);
  const names = some.map((status) => status.camera);
  if (String(names) !== String([...menu.options].map((option) => option.value))) {
    menu.replaceChildren(...names.map((name) => new Option(name, name, false, name === menu.value)));
  }
  menu.hidden = names.length < 2;
  return some[menu.selectedIndex];
}

function healthLine(status) {
  const figures = [
    status.size?.join("×"),
    `${figure(status.rate, 10)} Hz`,
    status.latency_ms !== null && `${figure(status.latency_ms, 10)} ms`,
    status.damaged && `${status.damaged} damaged`,
  ];
  const line = document.createElement("li"), name = document.createElement("b");
  name.textContent = status.camera;
  line.dataset.state = status.health;
  line.append(name, [...(status.health === "ok" ? figures : [status.health]), status.detail].filter(Boolean).join(" · "));
  return line;
}

connect();
