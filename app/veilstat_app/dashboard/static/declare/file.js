// Choosing a file, saying how to read it, and the report of its upload.

import { call } from "../api.js";
import { h } from "../dom.js";
import { whole } from "../format.js";
import { amount, field, inform, input, select } from "../forms.js";
import { facts } from "../parts.js";

const AUTOMATIC = ["", "Automatic"];

export function filePicker() {
  const chosen = input("file", { type: "file" });
  const options = [
    field("Encoding", input("encoding", { placeholder: "utf-8" })),
    field("Separator", select("separator", [AUTOMATIC, "comma", "semicolon", "tab", "pipe"])),
    field("Header row", amount("header_row", { step: 1, min: 1, placeholder: "Automatic" })),
    field("Decimal mark", select("decimal", [AUTOMATIC, "point", "comma"])),
    field("Dates", select("day_first", [AUTOMATIC, ["true", "Day first"], ["false", "Month first"]])),
    field("Cells that span lines", select("multiline", [AUTOMATIC, ["true", "Accept all"]])),
  ];
  const given = () => options.map(({ control }) => [control.name, control.value]).filter(([, value]) => value);
  return {
    node: [
      field("File", chosen, "CSV or TSV, gzipped or not, or Parquet."),
      h("details", h("summary", "How to read it"), h("div.row", options)),
    ],
    chosen: () => chosen.files.length > 0,
    send(method, path, query = []) {
      if (!chosen.files.length) throw new Error("Choose a file first.");
      return call(method, path, { file: chosen.files[0], query: [...given(), ...query] });
    },
  };
}

export function showLoadReport(report) {
  const counts = facts([
    ["Rows", whole(report.rows)],
    ["People", whole(report.people)],
    ["Rows over the limit for a person", whole(report.rows_over_max_rows)],
    ["Cells clamped to their bounds", whole(report.cells_clamped)],
    ["Cells empty", whole(report.cells_empty)],
    ["Cells with an undeclared category", whole(report.cells_undeclared)],
    ["Columns left out", report.dropped_columns.join(", ") || null],
  ]);
  inform("The file is loaded", counts, h("small", "These figures are exact, and are for the steward only."));
}
