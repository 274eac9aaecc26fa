// The kinds of question that the console asks. Each gives its fields, and reads its request from the form's data.

import { fill, h } from "../dom.js";
import { sentence } from "../format.js";
import { amount, checks, field, input, segments, select } from "../forms.js";

const LOSSES = ["logistic", "squared", "multinomial", "poisson", "huber", "absolute", "quantile", "hinge"];

const named = (columns, ...types) => Object.keys(columns).filter((name) => types.includes(columns[name].type));
const quoted = (name) => `"${name.replaceAll('"', '""')}"`;
const sqlName = (name) => (/^[a-z_][a-z0-9_]*$/.test(name) ? name : quoted(name));
const whereField = () =>
  field("Only rows where", input("where", { class: "code", placeholder: "An SQL condition. Optional." }));
const where = (data) => data.get("where") || undefined;

function exampleSql({ name, columns }) {
  const sizes = (column) => columns[column].values?.length ?? 2;
  const group = named(columns, "category", "bool").find((column) => sizes(column) <= 12);
  const [measure] = named(columns, "int", "float");
  const shown = [
    group && sqlName(group),
    "COUNT(*) AS n",
    measure && `AVG(${sqlName(measure)}) AS ${sqlName(`mean_${measure}`)}`,
  ];
  return `SELECT ${shown.filter(Boolean).join(", ")}\nFROM ${sqlName(name)}${group ? `\nGROUP BY ${sqlName(group)}` : ""}`;
}

function sql(dataset) {
  return {
    fields: [
      field(
        "SQL",
        h("textarea", { name: "sql", rows: 5, spellcheck: "false", autocapitalize: "off" }, exampleSql(dataset)),
      ),
      h("label", input("find_clip", { type: "checkbox" }), " Spend a fifth of the price on finding tighter bounds"),
    ],
    read: (data) => ({ sql: data.get("sql"), find_clip: data.has("find_clip") }),
  };
}

function targetAndFeatures(columns) {
  const target = select("target", Object.keys(columns), { value: named(columns, "bool").at(-1) });
  return {
    target: field("Target", target),
    features: checks("Features", "features", Object.keys(columns)),
    read: (data) => ({
      target: target.value,
      features: data.getAll("features").filter((name) => name !== target.value),
    }),
  };
}

export function model({ columns }) {
  const parts = targetAndFeatures(columns);
  const quantile = field("Quantile", amount("quantile", { value: 0.5, max: 1 }));
  const loss = select(
    "loss",
    LOSSES.map((name) => [name, sentence(name)]),
    { value: named(columns, "bool").length ? "logistic" : "squared" },
  );
  loss.addEventListener("change", () => (quantile.hidden = loss.value !== "quantile"));
  quantile.hidden = true;
  return {
    fields: [h("div.row", field("Loss", loss), quantile, parts.target), parts.features],
    read: (data) => ({
      loss: quantile.hidden ? loss.value : { name: "quantile", quantile: Number(data.get("quantile")) },
      ...parts.read(data),
    }),
  };
}

function halfspace({ columns }) {
  const parts = targetAndFeatures(columns);
  const method = select("method", [
    ["perceptron", "Perceptron"],
    ["pnorm", "p-norm"],
    ["winnow", "Winnow"],
  ]);
  return {
    fields: [h("div.row", field("Method", method), parts.target), parts.features],
    read: (data) => ({ method: method.value, ...parts.read(data) }),
  };
}

export function someColumns(names) {
  return { fields: checks("Columns", "columns", names), read: (data) => ({ columns: data.getAll("columns") }) };
}

export const means = ({ columns }) => someColumns(named(columns, "int", "float", "bool"));

const filtered = (question) => (dataset) => {
  const { fields, read } = question(dataset);
  return { fields: [fields, whereField()], read: (data) => ({ ...read(data), where: where(data) }) };
};

/** By the last step of their route: a label, and the maker of the fields. */
export const DATASET_QUESTIONS = {
  queries: ["SQL", sql],
  minimizations: ["Model", filtered(model)],
  means: ["Means", filtered(means)],
  halfspaces: ["Halfspace", filtered(halfspace)],
};

/** A choice among `kinds`, and the chosen one's fields. What was typed under another is kept for a return to it. */
export function questionPicker(kinds, subject) {
  const [holder, made] = [h("div.stack"), {}];
  const picker = { fields: holder, read: (data) => made[picker.kind].read(data) };
  const choose = (kind) => {
    picker.kind = kind;
    fill(holder, (made[kind] ??= kinds[kind][1](subject)).fields);
  };
  picker.choice = segments(
    "Kind of question",
    Object.entries(kinds).map(([kind, [label]]) => [kind, label]),
    choose,
  );
  choose(Object.keys(kinds)[0]);
  return picker;
}
