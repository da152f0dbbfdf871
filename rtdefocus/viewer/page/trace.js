// A strip chart of the last few seconds.

import { blank, colour, figure } from "./parts.js";

const SECONDS = 20;
const MARGIN = 14;

export class Trace {
  points = []; // seconds, value and colour; a value holds until the next

  add(time, value, tone) {
    if (time < this.points.at(-1)?.time) this.points = []; // the daemon's host has restarted
    this.points.push({ time, value, tone });
    this.points.splice(0, this.points.findIndex((point) => point.time > time - SECONDS));
  }

  /** The mean value between two ages, or NaN. */
  mean(newest, oldest) {
    const now = this.points.at(-1)?.time;
    const some = this.points.filter(({ time, value }) => value !== null && time <= now - newest && time > now - oldest);
    return some.reduce((sum, point) => sum + point.value, 0) / some.length;
  }

  draw(canvas, [low, high], title) {
    const [pen, width, height] = blank(canvas);
    const ticks = [low, (low + high) / 2, high].map((value) => [value, figure(value, high - low, 2)]);
    const left = 16 + Math.max(...ticks.map(([, label]) => pen.measureText(label).width));
    const x = (time) => width - MARGIN - ((this.points.at(-1).time - time) / SECONDS) * (width - MARGIN - left);
    const y = (value) => height - MARGIN - ((Math.min(value, high) - low) / (high - low)) * (height - 2 * MARGIN);
    pen.textAlign = "right";
    for (const [value, label] of ticks) {
      pen.fillStyle = colour("line");
      pen.fillRect(left, Math.round(y(value)), width - MARGIN - left, 1);
      pen.fillStyle = colour("dim");
      pen.fillText(label, left - 7, y(value));
    }
    pen.fillText(`${title}, last ${SECONDS} s`, width - MARGIN, MARGIN + 12);

    const paths = {}, known = this.points.filter((point) => point.value !== null);
    known.slice(1).forEach((point, index) => {
      const path = (paths[point.tone] ??= new Path2D());
      path.moveTo(x(known[index].time), y(known[index].value));
      path.lineTo(x(point.time), y(point.value));
    });
    for (const [tone, path] of Object.entries(paths)) {
      Object.assign(pen, { strokeStyle: colour(tone), lineWidth: 2, lineCap: "round" });
      pen.stroke(path);
    }
  }
}
