// A table in which the steward declares columns. Bounds and categories start blank: the file must not supply them.

import { fill, h } from "../dom.js";
import { input, select } from "../forms.js";
import { table } from "../parts.js";

const TYPES = [
  ["int", "Whole number"],
  ["float", "Number"],
  ["date", "Date"],
  ["category", "Category"],
  ["bool", "Yes or no"],
];

/** The controls for what a column of this type may hold, and a function that reads them, or null while one is blank. */
function rangeControls(name, type, known) {
  if (type === "category") {
    const labels = h(
      "textarea",
      { rows: 1, placeholder: "One on each line", "aria-label": `Categories of ${name}` },
      known.values?.join("\n"),
    );
    return [
      labels,
      () => (labels.value.trim() ? { values: labels.value.split("\n").filter((line) => line.trim()) } : null),
    ];
  }
  if (!["int", "float", "date"].includes(type)) return [null, () => ({})];
  const kind = type === "date" ? { type } : { type: "number", step: type === "int" ? 1 : "any" };
  const ends = ["min", "max"].map((end) =>
    input(null, { ...kind, value: known[end], placeholder: end, "aria-label": `${end} of ${name}` }),
  );
  const read = (end) => (type === "date" ? end.value : end.valueAsNumber);
  return [
    h("div.pair", ends),
    () => (ends.every((end) => end.value) ? { min: read(ends[0]), max: read(ends[1]) } : null),
  ];
}

function columnRow(name, column, roles) {
  const role = select(null, roles, { value: column.type, "aria-label": `Type of ${name}` });
  const nullable = input(null, { type: "checkbox", checked: column.nullable, "aria-label": `${name} may be empty` });
  const description = input(null, { value: column.description, "aria-label": `Description of ${name}` });
  const row = { name, role, nullable, description, range: h("div") };
  row.declared = () => TYPES.some(([type]) => type === role.value);
  row.show = (known) => {
    let controls;
    [controls, row.readRange] = rangeControls(name, role.value, known);
    fill(row.range, controls);
    nullable.hidden = description.hidden = !row.declared();
  };
  row.notes = () => ({ nullable: nullable.checked, description: description.value || null, unit: column.unit });
  role.addEventListener("change", () => row.show(row.readRange() ?? {}));
  row.show(column);
  return row;
}

/** `columns` maps each name to its declaration so far. A type may also be "person" or "omit". */
export function columnEditor(columns, { fromFile = true } = {}) {
  const roles = [...TYPES, ...(fromFile ? [["person", "Person's id"]] : []), ["omit", "Leave out"]];
  const rows = Object.entries(columns).map(([name, column]) => columnRow(name, column, roles));
  const headings = [
    ["Column", ({ name }) => h("code", name)],
    ["Type", ({ role }) => role],
    ["Bounds or categories", ({ range }) => range, "wide"],
    ["May be empty", ({ nullable }) => nullable],
    ["Description", ({ description }) => description],
  ];
  const declared = () => rows.filter((row) => row.declared());
  const blank = () =>
    declared()
      .filter((row) => !row.readRange())
      .map(({ name }) => name);
  const node = h("div.stack", rows.length > 0 && table("Columns", headings, rows));
  return {
    node,
    blank,
    add(name, column) {
      if (!name || rows.some((row) => row.name === name)) throw new Error("Give the column a name of its own.");
      rows.push(columnRow(name, column, roles));
      fill(node, table("Columns", headings, rows));
    },
    requireRanges() {
      if (blank().length) throw new Error(`These columns need bounds or categories: ${blank().join(", ")}.`);
    },
    people: () => rows.filter(({ role }) => role.value === "person").map(({ name }) => name),
    show: (name, column) => rows.find((row) => row.name === name).show(column),
    /** A blank column takes its type's entry in `provisional`. */
    read(provisional) {
      const whole = (row) => ({
        type: row.role.value,
        ...(row.readRange() ?? provisional[row.role.value]),
        ...row.notes(),
      });
      return Object.fromEntries(declared().map((row) => [row.name, whole(row)]));
    },
  };
}
