"use strict";
// Draws one row of a panel as a trace, an image or a table. Users' text only ever enters the page as text nodes.

const TABLE_CELLS = 2000;

function make(name, properties = {}, ...children) {
  const element = Object.assign(document.createElement(name), properties);
  element.append(...children);
  return element;
}

const colour = (name) => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`);
const short = (value, digits) => (Number.isNaN(value) ? "" : String(Number(value.toPrecision(digits))));

function numbersOf(panel, row) {
  const bytes = Uint8Array.from(atob(panel.rows[row]), (character) => character.charCodeAt(0));
  return panel.bytes ? bytes : new Float32Array(bytes.buffer);
}

function range(values) {
  let [low, high] = [Infinity, -Infinity];
  for (const value of values) {
    if (Number.isFinite(value)) [low, high] = [Math.min(low, value), Math.max(high, value)];
  }
  if (low > high) return [0, 1];
  return low < high ? [low, high] : [low - 1, high + 1];
}

function drawTrace(box, panel, row) {
  const values = numbersOf(panel, row);
  const [width, height] = [box.clientWidth, box.clientHeight];
  const canvas = make("canvas", { className: "trace", width: width * devicePixelRatio, height: height * devicePixelRatio });
  const pen = canvas.getContext("2d");
  pen.scale(devicePixelRatio, devicePixelRatio);
  Object.assign(pen, { font: "11px sans-serif", fillStyle: colour("soft"), lineJoin: "round", textBaseline: "middle" });
  const length = values.length / panel.lines;
  const band = (height - 18) / panel.lines;
  const x = (step) => 60 + (step / Math.max(length - 1, 1)) * (width - 80);
  const stroke = (path, name, lineWidth) => Object.assign(pen, { strokeStyle: colour(name), lineWidth }).stroke(path);

  const unit = 10 ** Math.floor(Math.log10(Math.max(length / 6, 1)));
  const spacing = unit * [1, 2, 5, 10].find((factor) => length / (unit * factor) <= 12);
  pen.textAlign = "center";
  for (let step = 0; step < length; step += spacing) {
    stroke(new Path2D(`M${x(step)} 0V${height - 18}`), "line", 1);
    pen.fillText(step, x(step), height - 7);
  }
  pen.textAlign = "right";
  for (let line = 0; line < panel.lines; line++) {
    const samples = values.subarray(line * length, (line + 1) * length);
    const [low, high] = range(samples);
    const margin = Math.min(8, band / 6);
    const y = (value) => line * band + margin + ((high - value) / (high - low)) * (band - 2 * margin);
    for (const value of band > 36 ? [low, high] : []) {
      stroke(new Path2D(`M${x(0)} ${y(value)}H${x(length - 1)}`), "line", 1);
      pen.fillText(short(value, 4), 54, y(value));
    }
    const path = new Path2D();
    samples.forEach((value, step) => path[Number.isFinite(samples[step - 1]) ? "lineTo" : "moveTo"](x(step), y(value)));
    stroke(path, "accent", length > width || panel.lines > 3 ? 1.1 : 2);
  }
  return canvas;
}

function drawImage(box, panel, row, width) {
  const values = numbersOf(panel, row);
  const pixels = values.length / panel.channels;
  const [low, high] = panel.bytes && panel.channels > 1 ? [0, 255] : range(values);
  const image = new ImageData(width, Math.ceil(pixels / width));
  for (let pixel = 0; pixel < pixels; pixel++) {
    for (let channel = 0; channel < 3; channel++) {
      const value = values[pixel * panel.channels + (channel % panel.channels)];
      image.data[4 * pixel + channel] = (255 * (value - low)) / (high - low);
    }
    image.data[4 * pixel + 3] = 255;
  }
  const canvas = make("canvas", { className: "image", width, height: image.height });
  canvas.getContext("2d").putImageData(image, 0, 0);
  return canvas;
}

function drawTable(box, panel, row) {
  const texts = panel.cells?.[row] ?? Array.from(numbersOf(panel, row), (value) => short(value, 7));
  const cells = texts.slice(0, TABLE_CELLS).map((text, column) => {
    const name = panel.columns?.[column] ?? String(column);
    return make("div", {}, make("span", { className: "name soft", title: name }, name), make("b", {}, text));
  });
  if (texts.length > TABLE_CELLS) cells.push(make("div", { className: "soft" }, `${texts.length - TABLE_CELLS} more`));
  return make("div", { className: "cells" }, ...cells);
}

const VIEWS = { trace: drawTrace, image: drawImage, table: drawTable };
