// The frame of the page, and which view fills it.

import { get, hasKey, route, signOut } from "./api.js";
import { setUpView } from "./declare/set-up.js";
import { fill, h } from "./dom.js";
import { button } from "./forms.js";
import { currentSteps, href } from "./navigation.js";
import { notice, pageHead } from "./parts.js";
import { analystsView } from "./views/analysts.js";
import { collectionView } from "./views/collection.js";
import { collectionsView } from "./views/collections.js";
import { datasetView } from "./views/dataset.js";
import { homeView } from "./views/home.js";
import { brand, signInView } from "./views/sign-in.js";

const sidebar = h("aside.sidebar");
const main = h("main", { tabindex: -1 });
const skip = button("Skip to content", () => main.focus(), { class: "skip" });
let latest;

function view(me, datasets, [section, ...rest]) {
  if (section === "datasets" && rest.length) return datasetView(me, ...rest);
  if (section === "collections") return rest.length ? collectionView(me, ...rest) : collectionsView(me);
  if (section === "analysts" && me.steward) return analystsView();
  if (section === "new" && me.steward) return setUpView();
  return homeView(me, datasets);
}

function menu(me, datasets, steps) {
  const link = (label, ...to) => {
    const here = to.join("/") === steps.slice(0, to.length || 1).join("/");
    return h("a", { href: href(...to), "aria-current": here && "page" }, label);
  };
  return [
    h("a", { href: href() }, brand()),
    h(
      "nav",
      { "aria-label": "Main" },
      link("Overview"),
      link("Collections", "collections"),
      datasets.length > 0 && h("p", "Datasets"),
      datasets.map(({ name }) => link(name, "datasets", name)),
      me.steward && [h("p", "Manage"), link("New dataset", "new"), link("Analysts", "analysts")],
    ),
    h("footer", h("span", me.name), button("Sign out", signOut)),
  ];
}

async function draw({ type }) {
  if (!hasKey()) return fill(document.body, signInView()).querySelector("input").focus();
  const turn = (latest = Symbol());
  let links, content;
  try {
    const steps = currentSteps();
    const [identity, datasets] = await Promise.all([get(route("me")), get(route("datasets"))]);
    const me = { name: identity.name, steward: identity.role === "steward" };
    links = menu(me, datasets, steps);
    content = await view(me, datasets, steps);
  } catch (error) {
    content = [pageHead("This page cannot be shown"), notice("bad", error.message)];
  }
  if (turn !== latest) return;
  if (!main.isConnected) fill(document.body, skip, h("div.shell", sidebar, main));
  if (links) fill(sidebar, links);
  fill(main, content);
  document.title = `${main.querySelector("h1").textContent} · Veilstat`;
  if (type === "hashchange") scrollTo(0, 0);
  // The element that had the focus is gone, so give the keyboard a place to go on from.
  const start = main.querySelector(".tabs [aria-current]") ?? main.querySelector("h1");
  if (type !== "load" && document.activeElement === document.body) start.focus({ preventScroll: true });
}

for (const event of ["load", "hashchange", "refresh"]) window.addEventListener(event, draw);
