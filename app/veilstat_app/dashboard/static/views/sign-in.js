// The page for someone without a key.

import { signIn } from "../api.js";
import { h } from "../dom.js";
import { field, form, input, submit } from "../forms.js";
import { refresh } from "../navigation.js";

export const brand = () => h("span.brand", h("img", { src: "/dashboard/icon.svg", alt: "" }), "Veilstat");

export function signInView() {
  const enter = (data) => signIn(data.get("key").trim()).then(refresh);
  const key = input("key", { type: "password", required: true });
  return h(
    "main.sign-in",
    h(
      "section.card",
      brand(),
      h("div", h("h1", "Sign in"), h("p.muted", "Statistics and models from data that stays private.")),
      form(enter, field("Your key", key, "It is kept in this tab, until you sign out or close it."), submit("Sign in")),
    ),
  );
}
