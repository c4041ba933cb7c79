// SPDX-License-Identifier: MIT
// Zoom and search in the graph that svg.c draws. Names are only ever read and set as text.
/* eslint-env browser */
'use strict';

const LETTER_WIDTH = 7.3;
const TEXT_INSET = 3;

/** @param {string} id */
const byId = (id) => /** @type {Element} */ (document.getElementById(id));

const boxes = Array.from(byId('boxes').children, (element) => {
  const [title, rect, label] = Array.from(element.children);
  const [name, figures] = (title.textContent || '').split('\n');
  /** @param {string} key */
  const number = (key) => Number(element.getAttribute(`data-${key}`));
  const start = number('start');
  const end = start + number('samples');

  return { element, rect, label, name, figures, start, end, level: number('level') };
});
const root = boxes[0];
const left = root ? Number(root.rect.getAttribute('x')) : 0;
const fullWidth = root ? Number(root.rect.getAttribute('width')) : 0;

/** @param {string} name @param {number} width */
function fit(name, width) {
  const letters = Array.from(name);
  const room = Math.floor((width - 2 * TEXT_INSET) / LETTER_WIDTH);

  if (room < 3) return '';
  return letters.length <= room ? name : `${letters.slice(0, room - 2).join('')}..`;
}

/** @param {typeof root} focus */
function zoom(focus) {
  const scale = fullWidth / (focus.end - focus.start);

  for (const box of boxes) {
    const start = Math.max(box.start, focus.start);
    const width = (Math.min(box.end, focus.end) - start) * scale;
    const x = left + (start - focus.start) * scale;

    box.element.classList.toggle('hidden', width <= 0);
    box.element.classList.toggle('caller', box.level < focus.level);
    if (width <= 0) continue;
    box.rect.setAttribute('x', String(x));
    box.rect.setAttribute('width', String(width));
    box.label.setAttribute('x', String(x + TEXT_INSET));
    box.label.textContent = fit(box.name, width);
  }
  byId('reset').classList.toggle('hidden', focus === root && !byId('found').textContent);
}

/** @param {string} text */
function search(text) {
  const wanted = text.toLowerCase();
  let samples = 0;
  let countedTo = 0;

  // Callers come before their callees, so a match inside another is not counted again.
  for (const box of boxes) {
    const matches = wanted !== '' && box.name.toLowerCase().includes(wanted);

    box.element.classList.toggle('found', matches);
    if (matches && box.end > countedTo) {
      samples += box.end - box.start;
      countedTo = box.end;
    }
  }
  byId('found').textContent = text && `${text}: ${((100 * samples) / root.end).toFixed(1)}%`;
  byId('boxes').classList.toggle('searching', text !== '');
  if (text) byId('reset').classList.remove('hidden');
}

function ask() {
  const text = window.prompt('Find functions whose names contain:');

  if (text !== null) search(text);
}

function reset() {
  search('');
  zoom(root);
}

for (const box of boxes) {
  box.element.addEventListener('click', () => zoom(box));
  box.element.addEventListener('mouseover', () => {
    byId('details').textContent = `${box.figures}: ${box.name}`;
  });
}
if (root) {
  // A few deep stacks can make the graph taller than the window, and its wide boxes are lowest.
  window.addEventListener('load', () => window.scrollTo(0, document.documentElement.scrollHeight));
  byId('search').addEventListener('click', ask);
  byId('reset').addEventListener('click', reset);
  window.addEventListener('keydown', (event) => {
    if (event.key === 'Escape') reset();
    if (event.key !== '/') return;
    event.preventDefault();
    ask();
  });
}
