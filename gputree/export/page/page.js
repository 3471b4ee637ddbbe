// The tree is a flat list in depth-first order, and only the rows in view are in the document.
// So neither its size nor its depth slows the page. Names reach the document only as text.
"use strict";

const ROW_HEIGHT = 28;
const SPARE_ROWS = 6;
const FIRST_ROWS = 60; // The page opens with as many depths unfolded as fit in these.
const INDENTED_SHARE = 0.3; // Of the width. Deeper rows push the others to the left.
const INDENT = 18; // As --step in the style sheet.

const byId = (id) => document.getElementById(id);
const tree = JSON.parse(byId("data").textContent);
const nodes = [...tree.parent.keys()];
const view = byId("view");
const isSplit = (node) => tree.end[node] > node + 1;
const number = (n) => n.toLocaleString("en");

const leavesBefore = [0];
for (const node of nodes) leavesBefore.push(leavesBefore[node] + !isSplit(node));

const open = new Uint8Array(nodes.length);
let visible = [];
let selected = 0;
let query = "";
let matches = [];

function element(tag, className, ...children) {
  const made = document.createElement(tag);
  made.className = className;
  made.append(...children);
  return made;
}

function coloured(className, entry) {
  const made = element("span", className);
  made.style.background = tree.legend[entry][1];
  return made;
}

const key = (entry) => element("span", "", coloured("swatch", entry), tree.legend[entry][0]);
const found = (text) => query !== "" && text.toLowerCase().includes(query);
const answerFound = (node) => !isSplit(node) && found(tree.prediction[node]);

function bar(segments) {
  const made = element("span", "bar");
  for (const [entry, share] of segments) {
    made.appendChild(coloured("", entry)).style.width = `${100 * share}%`;
  }
  return made;
}

function row(node, place, shift) {
  const indent = element("span", "indent");
  indent.style.width = `${Math.max(tree.depth[node] - shift, 0) * INDENT}px`;
  const leaves = leavesBefore[tree.end[node]] - leavesBefore[node];
  const made = element(
    "div", "row",
    shift ? element("span", "depth", number(tree.depth[node])) : "",
    indent,
    element("span", "toggle"),
    element("span", found(tree.label[node]) ? "label match" : "label", tree.label[node]),
    element("span", "below", isSplit(node) && !open[node] ? `${number(leaves)} leaves` : ""),
    element("span", answerFound(node) ? "prediction match" : "prediction", tree.prediction[node]),
    element("span", "evidence", tree.evidence[node]),
    element("span", "bars", ...tree.bars[node].map(bar)),
  );
  Object.assign(made, { id: `node-${node}`, title: tree.label[node] });
  Object.assign(made.style, { top: `${place * ROW_HEIGHT}px`, height: `${ROW_HEIGHT}px` });
  made.setAttribute("role", "treeitem");
  made.setAttribute("aria-level", tree.depth[node] + 1);
  made.setAttribute("aria-selected", node === selected);
  if (isSplit(node)) made.setAttribute("aria-expanded", open[node] === 1);
  made.onclick = (event) => {
    // The arrow folds at once. Elsewhere, a click on an open row first shows its rule.
    if (event.target.matches(".toggle") || !open[node] || node === selected) open[node] ^= 1;
    select(node);
  };
  return made;
}

function draw() {
  const first = Math.max(Math.floor(view.scrollTop / ROW_HEIGHT) - SPARE_ROWS, 0);
  const inView = visible.slice(first, first + view.clientHeight / ROW_HEIGHT + 2 * SPARE_ROWS);
  const deepest = Math.max(...inView.map((node) => tree.depth[node]));
  const shift = Math.max(deepest - Math.floor((view.scrollWidth * INDENTED_SHARE) / INDENT), 0);
  byId("rows").replaceChildren(...inView.map((node, i) => row(node, first + i, shift)));
}

function describe(node) {
  const path = [];
  for (let above = node; above; above = tree.parent[above]) path.push(above);
  const conditions = new Map(path.reverse().map((n) => [tree.column[n], tree.condition[n]]));
  const line = (word, text) => element("div", "", element("b", "", word), ` ${text}`);
  byId("heading").textContent =
    `${isSplit(node) ? "Node" : "Leaf"} ${node}, at depth ${number(tree.depth[node])}`;
  byId("rule").replaceChildren(
    ...[...conditions.values()].map((text, i) => line(i ? "and" : "if", text)),
    line(node ? "then" : "overall", `${tree.prediction[node]} (${tree.evidence[node]})`),
  );
  const shares = (tree.classes ? tree.bars[node].flat() : []).map(([entry, share]) =>
    element("div", "", key(entry), element("span", "share", `${(100 * share).toFixed(1)}%`)));
  byId("shares").replaceChildren(...shares);
}

// Unfold the way to a node, bring it into view, and show its rule.
function select(node) {
  selected = node;
  for (let above = node; above; above = tree.parent[above]) open[tree.parent[above]] = 1;
  visible = [];
  for (let n = 0; n < nodes.length; n = open[n] ? n + 1 : tree.end[n]) visible.push(n);
  byId("rows").style.height = `${visible.length * ROW_HEIGHT}px`;
  const top = visible.indexOf(node) * ROW_HEIGHT;
  if (top < view.scrollTop || top + ROW_HEIGHT > view.scrollTop + view.clientHeight) {
    view.scrollTop = top - view.clientHeight / 2;
  }
  view.setAttribute("aria-activedescendant", `node-${node}`);
  describe(node);
  draw();
}

function showMatch(place) {
  const none = query ? "No matches" : "";
  byId("count").value = matches.length ? `${number(place + 1)} of ${number(matches.length)}` : none;
  byId("previous").disabled = byId("next").disabled = !matches.length;
  select(matches[place] ?? selected);
}

function nextMatch(backward) {
  const before = matches.filter((node) => node < selected + !backward).length;
  showMatch((before - backward + matches.length) % matches.length);
}

function unfoldTo(depth) {
  for (const node of nodes) open[node] = tree.depth[node] < depth;
}

function firstDepth() {
  const counts = [];
  for (const depth of tree.depth) counts[depth] = (counts[depth] ?? 0) + 1;
  let rows = 0;
  const tooMany = counts.findIndex((count) => (rows += count) > FIRST_ROWS);
  return tooMany < 0 ? Infinity : Math.max(tooMany - 1, 1);
}

byId("search").oninput = (event) => {
  query = event.target.value.trim().toLowerCase();
  matches = nodes.filter((node) => found(tree.label[node]) || answerFound(node));
  showMatch(0);
};
byId("search").onkeydown = (event) => {
  if (event.key === "Enter" && !event.isComposing) nextMatch(event.shiftKey);
};
byId("previous").onclick = () => nextMatch(true);
byId("next").onclick = () => nextMatch(false);
byId("unfold").onclick = () => { unfoldTo(Infinity); select(selected); };
byId("fold").onclick = () => { unfoldTo(1); select(0); };
view.onscroll = window.onresize = draw;
view.onkeydown = (event) => {
  const place = visible.indexOf(selected);
  const unfolded = isSplit(selected) && open[selected];
  const target = {
    ArrowUp: visible[Math.max(place - 1, 0)],
    ArrowDown: visible[place + 1] ?? selected,
    ArrowLeft: unfolded ? selected : tree.parent[selected],
    ArrowRight: unfolded ? selected + 1 : selected,
    Home: 0,
    End: visible.at(-1),
  }[event.key];
  if (target === undefined) return;
  event.preventDefault();
  if (event.key === "ArrowLeft") open[selected] = 0;
  if (event.key === "ArrowRight") open[selected] = 1;
  select(target);
};

byId("legend").append(...[...tree.legend.keys()].map(key));
unfoldTo(firstDepth());
showMatch(0);
