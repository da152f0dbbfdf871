// A defocus map: its overlay, and what it says about a point or a window.

import { blank, clamp, colour, figure } from "./parts.js";

const REASONS = ["", "no texture", "too bright or too dark", "too blurred to measure", "", "unfamiliar"];
const RANGES = { px: 12, D: 3 }; // the defocus that gets the full colour
const SHARP_SHARE = 0.07; // of that range
const LABELLED_TILE = 50; // CSS pixels; smaller tiles get a dot

export class Tiles {
  constructor(map, limits) {
    this.map = map;
    this.unit = map.unit === "position" ? "" : ` ${map.unit}`;
    const travel = limits ? limits[1] - limits[0] : null;
    this.range = RANGES[map.unit] ?? (map.scale === 1 && travel ? travel / 4 : RANGES.px * Math.abs(map.scale));
    this.share = map.size.map((side) => map.tile / side);
    this.all = map.magnitude.flatMap((values, row) =>
      values.map((magnitude, column) => ({ row, column, magnitude, defocus: map.defocus[row][column] })),
    );
  }

  /** "sharp", "low", "high" or "either": the names of their colours. */
  kind({ defocus, magnitude }) {
    // A defocus of 0 is the daemon's word that the blur left is the lens's own softness.
    if (Math.abs(defocus ?? magnitude) < SHARP_SHARE * this.range) return "sharp";
    return defocus === null ? "either" : defocus < 0 ? "low" : "high";
  }

  text({ defocus, magnitude }, figures = 2) {
    const size = figure(Math.abs(defocus ?? magnitude), this.range, figures);
    return (defocus === null ? "±" : Number(size) === 0 ? "" : defocus < 0 ? "−" : "+") + size;
  }

  describe([x, y]) {
    const [row, column] = [Math.floor(y / this.share[1]), Math.floor(x / this.share[0])];
    const tile = this.all.find((tile) => tile.row === row && tile.column === column);
    if (!tile || tile.magnitude === null) return tile && REASONS[this.map.reason[row][column]];
    const metres = this.map.metres?.[row][column];
    return this.text(tile, 3) + this.unit + (metres ? ` · ${figure(metres)} m` : "");
  }

  /** The median of the measured tiles that lie most within a window, signed if most of them are. */
  within([x, y, width, height]) {
    const inside = (index, share, start, length) => Math.abs((index + 0.5) * share - start - length / 2) <= Math.max(length, share) / 2;
    const measured = this.all.filter(
      (tile) => tile.magnitude !== null && inside(tile.column, this.share[0], x, width) && inside(tile.row, this.share[1], y, height),
    );
    const signed = measured.filter((tile) => tile.defocus !== null);
    const middle = (tiles, key) => tiles.sort((a, b) => a[key] - b[key])[tiles.length >> 1];
    return 2 * signed.length > measured.length ? middle(signed, "defocus") : measured.length ? { ...middle(measured, "magnitude"), defocus: null } : null;
  }

  /** Blurred tiles are dimmed and tinted, so that what is sharp stands out and stays in plain view. */
  draw(canvas) {
    const [pen, width, height] = blank(canvas);
    const side = this.share[0] * width, dark = colour("page");
    const colours = Object.fromEntries(["sharp", "low", "high", "either"].map((kind) => [kind, colour(kind)]));
    Object.assign(pen, { textAlign: "center", fillStyle: dark, globalAlpha: 0.45 });
    pen.fillRect(0, 0, width, height); // it stays where nothing is measured
    for (const tile of this.all.filter((tile) => tile.magnitude !== null)) {
      const [x, y, kind] = [(tile.column + 0.5) * side, (tile.row + 0.5) * this.share[1] * height, this.kind(tile)];
      const box = (fill, alpha, across, down, radius) => {
        Object.assign(pen, { fillStyle: fill, globalAlpha: alpha });
        pen.beginPath();
        pen.roundRect(x - across / 2, y - down / 2, across, down, radius);
        pen.fill();
      };
      pen.clearRect(...[x - side / 2, y - side / 2].map(Math.floor), Math.ceil(side) + 1, Math.ceil(side) + 1);
      if (kind !== "sharp") {
        const strength = Math.sqrt(clamp(tile.magnitude / this.range, 0, 1));
        box(dark, 0.55 * strength, side, side, 0);
        box(colours[kind], 0.55 * strength, side - 2, side - 2, side / 16);
      }
      if (kind === "sharp" || side < LABELLED_TILE) {
        const dot = Math.min(side / 5, 7);
        box(dark, 0.8, dot + 3, dot + 3, side);
        box(colours[kind], 1, dot, dot, side);
      } else {
        box(dark, 0.75, pen.measureText(this.text(tile)).width + 12, 18, 9);
        Object.assign(pen, { fillStyle: colours[kind], globalAlpha: 1 });
        pen.fillText(this.text(tile), x, y + 0.5);
      }
    }
  }
}
