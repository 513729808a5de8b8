// Coloured squares in rows, on a canvas: there may be far too many for elements.
import { html } from "./dom.js";

const CELL_SIZE_MAX = 22;
const GAPPED_SIZE_MIN = 5;

export class CellGrid {
  // Cells shrink, to one pixel at the least, so that the grid stays within `maxHeight`.
  constructor(attributes, maxHeight) {
    this.maxHeight = maxHeight;
    this.canvas = html("canvas");
    this.element = html("div", { ...attributes, class: "cells" }, this.canvas);
  }

  // Each of `cells` is an index into `colors`.
  draw(cells, colors) {
    const width = Math.max(this.element.clientWidth, 200);
    const rowsAt = (size) => Math.ceil(cells.length / Math.floor(width / size));
    let size = CELL_SIZE_MAX;
    while (size > 1 && rowsAt(size) * size > this.maxHeight) size--;
    Object.assign(this, { size, count: cells.length, columns: Math.floor(width / size) });
    const scale = size < GAPPED_SIZE_MIN ? 1 : Math.ceil(window.devicePixelRatio);
    const [canvasWidth, canvasHeight] = [this.columns * size, rowsAt(size) * size];
    Object.assign(this.canvas, { width: canvasWidth * scale, height: canvasHeight * scale });
    Object.assign(this.canvas.style, { width: `${canvasWidth}px`, height: `${canvasHeight}px` });
    const context = this.canvas.getContext("2d");
    const side = size < GAPPED_SIZE_MIN ? size : size - 1;
    context.scale(scale, scale);
    // Setting the colour is what costs, so it is set once for all its cells.
    colors.forEach((color, index) => {
      context.fillStyle = color;
      for (let cell = cells.indexOf(index); cell >= 0; cell = cells.indexOf(index, cell + 1)) {
        context.fillRect(...this.cornerOf(cell), side, side);
      }
    });
  }

  cornerOf(cell) {
    return [(cell % this.columns) * this.size, Math.floor(cell / this.columns) * this.size];
  }

  // Or -1.
  cellUnder(event) {
    const { left, top } = this.canvas.getBoundingClientRect();
    const column = Math.floor((event.clientX - left) / this.size);
    const cell = Math.floor((event.clientY - top) / this.size) * this.columns + column;
    return column >= 0 && column < this.columns && cell >= 0 && cell < this.count ? cell : -1;
  }
}
