// A new dataset: choose a file, review the draft schema, set the budget.

import { call, route } from "../api.js";
import { fill, h } from "../dom.js";
import { NAME, amount, field, form, input, submit } from "../forms.js";
import { go } from "../navigation.js";
import { card, notice, pageHead } from "../parts.js";
import { liveMeaning } from "../views/wording.js";
import { filePicker } from "./file.js";
import { mend, schemaForm } from "./schema-form.js";

export function setUpView() {
  const [picker, review] = [filePicker(), h("div.stack")];
  const name = input("name", NAME);
  const epsilon = amount("epsilon", { value: 3, required: true });
  const delta = amount("delta", { value: "1e-6", required: true });
  const budget = [
    h("h3", "Name and budget"),
    h(
      "div.row",
      field("Name", name, "Analysts write it after FROM."),
      field("Epsilon", epsilon, "The cap on all answers together, for life."),
      field("Delta", delta, "0 gives pure epsilon, and far fewer answers."),
    ),
    liveMeaning(epsilon, delta),
  ];

  /** Once the dataset exists, its name and budget are fixed, and a further try mends it. */
  async function save(declaration) {
    if (name.readOnly) return mend(name.value, declaration);
    const json = {
      ...declaration,
      name: name.value,
      budget: { epsilon: epsilon.valueAsNumber, delta: delta.valueAsNumber },
    };
    await call("POST", route("datasets"), { json });
    name.readOnly = epsilon.readOnly = delta.readOnly = true;
    return name.value;
  }

  async function draft(data) {
    const { columns, skipped } = await picker.send("POST", route("drafts"));
    name.value ||= data.get("file").name.split(".")[0].replace(/\W+/g, "_").toLowerCase();
    const done = (created) => go("datasets", created, "access");
    const left =
      skipped.length > 0 && notice("warn", `These cannot be columns, and are left out: ${skipped.join(", ")}`);
    const schema = schemaForm({ picker, columns, more: budget, label: "Create dataset", save, done });
    fill(review, card({ title: "2. Review the schema, and set the budget" }, left, schema));
  }

  return [
    pageHead("New dataset", "Nothing is stored until the second step."),
    card({ title: "1. Choose a file" }, form(draft, picker.node, h("div.actions", submit("Draft a schema")))),
    review,
  ];
}
