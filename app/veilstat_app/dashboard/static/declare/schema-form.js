// Reviewing a schema and uploading under it, for a new dataset or a new version of one.

import { call, get, route } from "../api.js";
import { fill, h } from "../dom.js";
import { MECHANISMS, epsilon } from "../format.js";
import { amount, checks, field, form, input, submit } from "../forms.js";
import { notice } from "../parts.js";
import { columnEditor } from "./columns.js";
import { showLoadReport } from "./file.js";

const ALL = Object.keys(MECHANISMS);

/**
 * `save(declaration)` stores a declaration and returns the dataset's name. `done(name)` follows the last step.
 * `more` is any further fields.
 */
export function schemaForm({ picker, columns, known = {}, more, label, save, done }) {
  const [editor, outcome] = [columnEditor(columns), h("div.stack", { "aria-live": "polite" })];
  const kept = amount("max_rows", { step: 1, min: 1, value: known.privacy_unit?.max_rows ?? 5 });
  const maxRows = field("Rows kept for each person", kept, "Noise grows in proportion.");
  const showMaxRows = () => (maxRows.hidden = !editor.people().length);
  editor.node.addEventListener("change", showMaxRows);
  showMaxRows();

  function declaration(data, provisional) {
    const [person, second] = editor.people();
    if (second) throw new Error("Only one column can be the person's id.");
    return {
      columns: editor.read(provisional),
      privacy_unit: person && { column: person, max_rows: Number(data.get("max_rows")) },
      public_rows: data.get("public_rows") ? Number(data.get("public_rows")) : null,
      description: data.get("description") || null,
      mechanisms: data.getAll("mechanisms"),
    };
  }

  async function discover(data) {
    const blank = editor.blank();
    if (!blank.length) throw new Error("No column is blank, so there is nothing to find.");
    const provisional = await get(route("drafts", "provisional"));
    const name = await save(declaration(data, provisional));
    const query = [["epsilon", data.get("price")], ...blank.map((column) => ["columns", column])];
    const { result, cost } = await picker.send("POST", route("datasets", name, "discoveries"), query);
    for (const column of blank) if (!result.not_found.includes(column)) editor.show(column, result.columns[column]);
    await save(declaration(data, provisional));
    fill(
      outcome,
      notice("good", `That cost ${epsilon(cost)}. Review what was found, then go on.`),
      result.not_found.length > 0 &&
        notice("warn", `Too few people for this price in: ${result.not_found.join(", ")}.`),
    );
  }

  async function finish(data) {
    editor.requireRanges();
    const name = await save(declaration(data));
    if (picker.chosen()) showLoadReport(await picker.send("PUT", route("datasets", name, "data")));
    done(name);
  }

  return form(
    (data) => (data.has("discover") ? discover(data) : finish(data)),
    // Enter in a field presses a form's first button, which must not be one that spends.
    h("button", { type: "submit", disabled: true, hidden: true }),
    h("p.muted", "Analysts see the schema, so type bounds and categories from what is public, not from the rows."),
    h(
      "p.muted",
      "If a person can have several rows, mark the column of ids as Person's id. Otherwise each row is a person.",
    ),
    editor.node,
    h(
      "div.row",
      maxRows,
      field(
        "Number of people",
        amount("public_rows", { step: 1, value: known.public_rows }),
        "If already public. Else 1% of the cap buys a count.",
      ),
      field("Description", input("description", { value: known.description }), "What analysts should know."),
    ),
    checks("Mechanisms that may answer", "mechanisms", ALL, known.mechanisms ?? ALL),
    more,
    h(
      "details",
      h("summary", "Pay to have blank bounds and categories found privately"),
      h(
        "div.row",
        field("Price, as epsilon", amount("price", { value: 0.5 })),
        h("button", { name: "discover" }, "Find them"),
      ),
    ),
    outcome,
    h("div.actions", submit(label)),
  );
}

export const mend = (name, json) => call("PUT", route("datasets", name), { json }).then(() => name);
