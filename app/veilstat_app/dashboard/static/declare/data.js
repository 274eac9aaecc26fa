// A dataset's next version, and its deletion.

import { call, route } from "../api.js";
import { fill, h } from "../dom.js";
import { button, confirm, form } from "../forms.js";
import { go, refresh } from "../navigation.js";
import { card, notice } from "../parts.js";
import { filePicker } from "./file.js";
import { mend, schemaForm } from "./schema-form.js";

function deletion({ name }, at) {
  const words =
    "The rows and the schema are erased, and all grants end. The name keeps its cap, its spend and its history.";
  const erase = () => call("DELETE", at()).then(() => go());
  const ask = () => confirm(`Delete ${name}?`, h("p", words), "Delete", erase);
  return card({ title: "Delete", note: words, actions: button("Delete dataset", ask, { class: "danger" }) });
}

export function dataView({ dataset, at }) {
  const [picker, schema] = [filePicker(), h("div")];
  const known = dataset.pending ?? dataset;
  const person = known.privacy_unit && { [known.privacy_unit.column]: { type: "person" } };
  const save = (declaration) => mend(dataset.name, declaration);

  function show(names) {
    const columns = {
      ...Object.fromEntries(names.map((name) => [name, { type: "omit" }])),
      ...person,
      ...known.columns,
    };
    fill(
      schema,
      schemaForm({ picker, columns, known, label: "Save, and upload any chosen file", save, done: refresh }),
    );
  }

  show([]);
  const listAll = async () => show(Object.keys((await picker.send("POST", route("drafts"))).columns));
  const note = "An upload makes a new version: it closes open sessions, and no earlier answer is replayed.";
  return [
    card(
      { title: "Upload again", note },
      form(listAll, picker.node, h("div.actions", h("button", "List its other columns below"))),
    ),
    card(
      { title: "Schema" },
      dataset.pending && notice("warn", "This schema takes effect with the next upload."),
      schema,
    ),
    deletion(dataset, at),
  ];
}
