// Shows, filters and searches the records. Data reaches the document only as text nodes.
"use strict";
(() => {
  const PAGE = 100;
  const PREVIEW_FIELDS = 2;
  const INVISIBLE = { "\t": "tab", "\n": "line break", "\r": "return", "\u00a0": "no-break space" };
  const BLANKS = { absent: "no such field", null: "no value (null)", empty: "empty text" };
  const ODD_WITHIN = /([\p{Cc}\p{Cs}\u00a0\u200b\u202a-\u202e\u2066-\u2069\ufeff])/u;
  const ODD = new RegExp(`(^ +| +$|${ODD_WITHIN.source.slice(1, -1)})`, "u");
  // Joiners and variation selectors belong to ordinary emoji and scripts, so they show only where they differ.
  const ODD_IF_MARKED = /( {2,}|^ $|(?! )[\p{Cc}\p{Cf}\p{Cs}\p{Z}\p{Default_Ignorable_Code_Point}])/u;

  const byId = (id) => document.getElementById(id);
  if (!byId("records")) return;
  const about = JSON.parse(byId("about").textContent);
  const records = JSON.parse(byId("data").textContent).map(
    ([status, key, sourceRow, targetRow, differing, others, leftOut, side]) =>
      ({ status, key, rows: [sourceRow, targetRow], differing, others, leftOut, side, open: false }));
  const list = byId("list");
  const buttons = [...byId("statuses").children];
  let status = buttons[0].value;
  let found = [];

  const figure = (count) => count.toLocaleString("en-US");
  const counted = (count, noun) => `${figure(count)} ${noun}${count === 1 ? "" : "s"}`;
  const fold = (text) => text.normalize("NFC").toLowerCase();

  function element(tag, className, ...children) {
    const made = document.createElement(tag);
    if (className) made.className = className;
    made.append(...children);
    return made;
  }

  function revealed(text, odd) {
    return text.split(odd).map((part, index) => {
      if (index % 2 === 0) return part;
      if (part[0] !== " ") {
        const code = part.codePointAt(0).toString(16).toUpperCase().padStart(4, "0");
        return element("span", "tag", INVISIBLE[part] ?? `U+${code}`);
      }
      return element("span", "tag", part.length > 1 ? `${part.length} spaces` : "space");
    });
  }

  function value(cell) {
    if (cell === null) return [];
    if (typeof cell === "string") return [element("bdi", "", ...revealed(cell, ODD))];
    if (cell.blank) return [element("span", "aside", BLANKS[cell.blank])];
    const runs = cell.runs.flatMap((run, index) =>
      index % 2 && run ? element("mark", "", ...revealed(run, ODD_IF_MARKED)) : revealed(run, ODD_WITHIN));
    return [
      cell.before && element("span", "aside", cell.before, " "),
      element("bdi", "", ...runs),
      cell.after && element("span", "aside", " ", cell.after),
      cell.kind && element("span", "tag kind", cell.kind),
    ].filter(Boolean);
  }

  function fieldRow([name, ...cells], differs) {
    const sides = ["source", "target"].map((side, n) => element("td", differs ? side : "", ...value(cells[n])));
    return element("tr", differs ? "differs" : "", element("td", "field", ...value(name)), ...sides);
  }

  function notShown(count, noun) {
    const cell = element("td", "aside", `Not in this report: ${counted(count, noun)}`);
    cell.colSpan = 3;
    return element("tr", "", cell);
  }

  function keyCell(record) {
    const places = record.rows.flatMap((row, n) =>
      row === null ? [] : element("span", "", `${n ? "target" : "source"} ${about.units[n]} ${figure(row)}`));
    const key = value(record.key || { blank: "empty" });
    const cell = element("th", "", element("b", "", ...key), element("small", "", ...places));
    cell.scope = "rowgroup";
    return cell;
  }

  function toggle(record) {
    const button = element("button", "toggle", record.open ? "Fewer fields" : "More fields");
    button.type = "button";
    button.ariaExpanded = record.open;
    button.addEventListener("click", () => {
      record.open = !record.open;
      const fresh = group(record);
      button.closest("tbody").replaceWith(fresh);
      fresh.querySelector("button").focus();
    });
    return button;
  }

  function group(record) {
    const { differing, others, leftOut, open, side } = record;
    const preview = differing.length ? 0 : PREVIEW_FIELDS;
    // A field that the search found stays in view, or the record would seem to be listed by mistake.
    const words = searchWords();
    const wanted = (field) => words.some((word) => !fold(record.key).includes(word) && fieldText(field).includes(word));
    const shown = others.filter((field, n) => open || n < preview || wanted(field));
    const rows = [...differing.map((field) => fieldRow(field, true)), ...shown.map((field) => fieldRow(field, false))];
    if (!rows.length) rows.push(fieldRow(["", null, null], false));
    if (side !== "both") {
      const lacking = side === "source" ? 2 : 1;
      const text = record.status === "duplicate" ? `Not compared: a repeat in the ${side}` : "No record with this key";
      for (const row of rows) row.cells[lacking].className = "lacking aside";
      rows[0].cells[lacking].append(text);
    }
    if (leftOut[0]) rows.splice(differing.length, 0, notShown(leftOut[0], "more differing field"));
    if (leftOut[1] && open) rows.push(notShown(leftOut[1], "other field"));
    const state = element("td", "state", element("span", "status", about.labels[record.status]));
    if (others.length > preview) state.append(toggle(record));
    const key = keyCell(record);
    key.rowSpan = state.rowSpan = rows.length;
    rows[0].prepend(key, state);
    return element("tbody", record.status, ...rows);
  }

  const cellText = (cell) => (typeof cell === "string" ? cell : cell?.runs?.join("") ?? "");
  const fieldText = (field) => fold(field.map(cellText).join("\n"));
  const searchWords = () => fold(byId("search").value).split(/\s+/).filter(Boolean);
  const inStatus = (one) => one === status || (status === "differences" && one !== "matched");

  function holds(record, words) {
    if (!words.length) return true;
    record.text ??= [fold(record.key), ...record.differing.map(fieldText), ...record.others.map(fieldText)].join("\n");
    return words.every((word) => record.text.includes(word));
  }

  function show(count) {
    const from = list.tBodies.length;
    list.append(...found.slice(from, from + count).map(group));
    const shown = list.tBodies.length;
    const listed = records.filter((record) => inStatus(record.status)).length;
    const total = Object.entries(about.totals).reduce((sum, [one, n]) => sum + (inStatus(one) ? n : 0), 0);
    const narrowed = searchWords().length || byId("field").value;
    const whole = narrowed ? `${counted(found.length, "record")} found` : counted(total, "record");
    const unseen = narrowed ? "; the rest were not searched" : "";
    let text = shown ? `Showing ${figure(shown)} of ${whole}.` : "No records found.";
    if (listed < total) text += ` This report holds ${figure(listed)} of the ${figure(total)}${unseen}.`;
    byId("showing").textContent = text;
    byId("more").hidden = byId("all").hidden = shown === found.length;
  }

  function refresh() {
    const words = searchWords();
    const field = about.fields[byId("field").selectedIndex - 1];
    found = records.filter((record) =>
      inStatus(record.status) &&
      (field === undefined || record.differing.some(([name]) => name === field)) &&
      holds(record, words));
    for (const button of buttons) button.ariaPressed = button.value === status;
    list.replaceChildren(list.tHead);
    show(PAGE);
  }

  for (const button of buttons) {
    button.addEventListener("click", () => {
      status = button.value;
      // Only records with different values have a differing field.
      byId("field").disabled = !inStatus("mismatch");
      if (byId("field").disabled) byId("field").selectedIndex = 0;
      refresh();
    });
  }
  byId("field").append(...about.fields.map((name, n) => new Option(name, n)));
  byId("field").hidden = !about.fields.length;
  byId("field").addEventListener("change", refresh);
  byId("search").addEventListener("input", refresh);
  byId("more").addEventListener("click", () => show(PAGE));
  byId("all").addEventListener("click", () => show(Infinity));
  byId("browser").hidden = false;
  refresh();
})();
