// Shows a tree as rows that fold, with a search and the rule of the selected node.
//
// The tree is a flat list in depth-first order, and only the rows in view are in the document.
// So neither its size nor its depth slows the page. Names reach the document only as text.
"use strict";

const ROW_HEIGHT = 28;
const SPARE_ROWS = 6; // Drawn above and below the view, so that scrolling shows no gap.
const INITIAL_ROWS = 60; // The page opens with as many depths unfolded as fit in these.
const INDENT = 18; // As --step in the style sheet.
const MAX_INDENT_SHARE = 0.3; // Of the width. Deeper rows push the others to the left.
const ROOT = 0;

// A notebook may show several trees, and each copy of this script takes one that is still free.
const page = document.querySelector(".gputree:not([data-taken])");
page.dataset.taken = "";
const byId = (id) => page.querySelector(`#${id}`);
const view = byId("view");

// The tree, as `_page_data` in html.py writes it. `end` is the first node after a node's subtree.
const tree = JSON.parse(byId("data").textContent);
const nodes = [...tree.parent.keys()];
const isSplit = (node) => tree.end[node] > node + 1;

const leavesBefore = [0];
for (const node of nodes) {
  leavesBefore.push(leavesBefore[node] + (isSplit(node) ? 0 : 1));
}
const countLeaves = (node) => leavesBefore[tree.end[node]] - leavesBefore[node];

// Return the nodes on the way down to this one, with itself but without the root.
function pathTo(node) {
  const path = [];
  for (let step = node; step !== ROOT; step = tree.parent[step]) {
    path.push(step);
  }
  return path.reverse();
}

// What the reader has done.
const isUnfolded = nodes.map(() => false);
let listedNodes = []; // Those that no fold hides, whether in view or not.
let selected = ROOT;
let query = "";
let matches = [];

const containsQuery = (text) => query !== "" && text.toLowerCase().includes(query);
const labelMatches = (node) => containsQuery(tree.label[node]);
const predictionMatches = (node) => !isSplit(node) && containsQuery(tree.prediction[node]);

// Elements.

const formatNumber = (number) => number.toLocaleString("en");

function makeElement(tag, className, ...children) {
  const element = document.createElement(tag);
  element.className = className;
  element.append(...children);
  return element;
}

function makeColoured(className, legendIndex) {
  const [, colour] = tree.legend[legendIndex];
  const element = makeElement("span", className);
  element.style.background = colour;
  return element;
}

function makeLegendEntry(legendIndex) {
  const [name] = tree.legend[legendIndex];
  return makeElement("span", "", makeColoured("swatch", legendIndex), name);
}

function makeBar(segments) {
  const bar = makeElement("span", "bar");
  for (const [legendIndex, length] of segments) {
    const segment = makeColoured("", legendIndex);
    segment.style.width = `${100 * length}%`;
    bar.append(segment);
  }
  return bar;
}

// `position` is the node's index in `listedNodes`. If `skippedDepths` of every indent are left
// out, a row gives its depth as a number.
function makeRow(node, position, skippedDepths) {
  const depth = tree.depth[node];
  const indent = makeElement("span", "indent");
  indent.style.width = `${Math.max(depth - skippedDepths, 0) * INDENT}px`;
  const isFolded = isSplit(node) && !isUnfolded[node];
  const foldedNote = isFolded ? `${formatNumber(countLeaves(node))} leaves` : "";
  const labelClass = labelMatches(node) ? "label match" : "label";
  const predictionClass = predictionMatches(node) ? "prediction match" : "prediction";

  const row = makeElement("div", "row");
  if (skippedDepths > 0) row.append(makeElement("span", "depth", formatNumber(depth)));
  row.append(
    indent,
    makeElement("span", "toggle"),
    makeElement("span", labelClass, tree.label[node]),
    makeElement("span", "below", foldedNote),
    makeElement("span", predictionClass, tree.prediction[node]),
    makeElement("span", "evidence", tree.evidence[node]),
    makeElement("span", "bars", ...tree.bars[node].map(makeBar)),
  );
  row.id = `node-${node}`;
  row.title = tree.label[node];
  row.style.top = `${position * ROW_HEIGHT}px`;
  row.style.height = `${ROW_HEIGHT}px`;
  row.setAttribute("role", "treeitem");
  row.setAttribute("aria-level", depth + 1);
  row.setAttribute("aria-selected", node === selected);
  if (isSplit(node)) row.setAttribute("aria-expanded", isUnfolded[node]);
  row.onclick = (event) => onRowClick(node, event);
  return row;
}

function makeRuleLine(keyword, text) {
  return makeElement("div", "", makeElement("b", "", keyword), ` ${text}`);
}

function makeProbabilityLine([legendIndex, probability]) {
  const percentage = makeElement("span", "share", `${(100 * probability).toFixed(1)}%`);
  return makeElement("div", "", makeLegendEntry(legendIndex), percentage);
}

// Drawing.

function drawRows() {
  const first = Math.max(Math.floor(view.scrollTop / ROW_HEIGHT) - SPARE_ROWS, 0);
  const rowCount = view.clientHeight / ROW_HEIGHT + 2 * SPARE_ROWS;
  const inView = listedNodes.slice(first, first + rowCount);
  const deepest = Math.max(...inView.map((node) => tree.depth[node]));
  const depthsThatFit = Math.floor((view.scrollWidth * MAX_INDENT_SHARE) / INDENT);
  const skippedDepths = Math.max(deepest - depthsThatFit, 0);
  const rows = inView.map((node, index) => makeRow(node, first + index, skippedDepths));
  byId("rows").replaceChildren(...rows);
}

function drawDetails(node) {
  const kind = isSplit(node) ? "Node" : "Leaf";
  byId("heading").textContent = `${kind} ${node}, at depth ${formatNumber(tree.depth[node])}`;

  // A condition includes the earlier ones on its column, so it takes their place.
  const conditionByColumn = new Map();
  for (const step of pathTo(node)) {
    conditionByColumn.set(tree.column[step], tree.condition[step]);
  }
  const conditions = [...conditionByColumn.values()];
  const lines = conditions.map((text, index) => makeRuleLine(index === 0 ? "if" : "and", text));
  const outcome = `${tree.prediction[node]} (${tree.evidence[node]})`;
  lines.push(makeRuleLine(node === ROOT ? "overall" : "then", outcome));
  byId("rule").replaceChildren(...lines);

  const segments = tree.classes ? tree.bars[node].flat() : [];
  byId("shares").replaceChildren(...segments.map(makeProbabilityLine));

  const working = tree.working?.[node] ?? []; // Only a page with details has it.
  byId("working").replaceChildren(...working.map((line) => makeElement("div", "", line)));
}

// Folding and selecting.

function updateListedNodes() {
  listedNodes = [];
  let node = ROOT;
  while (node < nodes.length) {
    listedNodes.push(node);
    node = isUnfolded[node] ? node + 1 : tree.end[node];
  }
  byId("rows").style.height = `${listedNodes.length * ROW_HEIGHT}px`;
}

function scrollIntoView(node) {
  const top = listedNodes.indexOf(node) * ROW_HEIGHT;
  const isAbove = top < view.scrollTop;
  const isBelow = top + ROW_HEIGHT > view.scrollTop + view.clientHeight;
  if (isAbove || isBelow) view.scrollTop = top - view.clientHeight / 2;
}

// Unfold the way to a node, bring it into view, and show its rule.
function select(node) {
  selected = node;
  for (const step of pathTo(node)) {
    isUnfolded[tree.parent[step]] = true;
  }
  updateListedNodes();
  scrollIntoView(node);
  view.setAttribute("aria-activedescendant", `node-${node}`);
  drawDetails(node);
  drawRows();
}

function unfoldToDepth(depth) {
  for (const node of nodes) {
    isUnfolded[node] = tree.depth[node] < depth;
  }
}

// Return the greatest depth that lists at most INITIAL_ROWS, but at least the root's children.
function initialDepth() {
  const nodesAtDepth = [];
  for (const depth of tree.depth) {
    nodesAtDepth[depth] = (nodesAtDepth[depth] ?? 0) + 1;
  }
  let rowCount = 0;
  for (const [depth, count] of nodesAtDepth.entries()) {
    rowCount += count;
    if (rowCount > INITIAL_ROWS) return Math.max(depth - 1, 1);
  }
  return Infinity;
}

// Searching.

function showMatch(index) {
  const hasMatches = matches.length > 0;
  if (hasMatches) {
    byId("count").value = `${formatNumber(index + 1)} of ${formatNumber(matches.length)}`;
  } else {
    byId("count").value = query === "" ? "" : "No matches";
  }
  byId("previous").disabled = !hasMatches;
  byId("next").disabled = !hasMatches;
  select(hasMatches ? matches[index] : selected);
}

// These two start from the selected node, which need not be a match, and go round at the ends.
function showNextMatch() {
  const index = matches.findIndex((node) => node > selected);
  showMatch(index >= 0 ? index : 0);
}

function showPreviousMatch() {
  const earlierCount = matches.filter((node) => node < selected).length;
  showMatch(earlierCount > 0 ? earlierCount - 1 : matches.length - 1);
}

// Events.

function onRowClick(node, event) {
  // The arrow folds at once. Elsewhere, a click on an unfolded row first shows its rule.
  const isOnArrow = event.target.matches(".toggle");
  if (isOnArrow || !isUnfolded[node] || node === selected) isUnfolded[node] = !isUnfolded[node];
  select(node);
}

function onTreeKey(event) {
  const position = listedNodes.indexOf(selected);
  const showsChildren = isSplit(selected) && isUnfolded[selected];
  let target;
  switch (event.key) {
    case "ArrowUp":
      target = listedNodes[position - 1] ?? selected;
      break;
    case "ArrowDown":
      target = listedNodes[position + 1] ?? selected;
      break;
    case "ArrowLeft": // Folds the node, or else goes to its parent.
      target = showsChildren ? selected : tree.parent[selected];
      isUnfolded[selected] = false;
      break;
    case "ArrowRight": // Unfolds the node, or else goes to its first child.
      target = showsChildren ? selected + 1 : selected;
      isUnfolded[selected] = true;
      break;
    case "Home":
      target = ROOT;
      break;
    case "End":
      target = listedNodes.at(-1);
      break;
    default:
      return;
  }
  event.preventDefault();
  select(target);
}

function onSearchInput(event) {
  query = event.target.value.trim().toLowerCase();
  matches = nodes.filter((node) => labelMatches(node) || predictionMatches(node));
  showMatch(0);
}

function onSearchKey(event) {
  if (event.key !== "Enter" || event.isComposing) return;
  if (event.shiftKey) {
    showPreviousMatch();
  } else {
    showNextMatch();
  }
}

byId("search").oninput = onSearchInput;
byId("search").onkeydown = onSearchKey;
byId("previous").onclick = showPreviousMatch;
byId("next").onclick = showNextMatch;
byId("unfold").onclick = () => {
  unfoldToDepth(Infinity);
  select(selected);
};
byId("fold").onclick = () => {
  unfoldToDepth(1);
  select(ROOT);
};
view.onkeydown = onTreeKey;
view.onscroll = drawRows;
new ResizeObserver(drawRows).observe(view);

byId("legend").append(...tree.legend.map((entry, index) => makeLegendEntry(index)));
unfoldToDepth(initialDepth());
showMatch(0);
