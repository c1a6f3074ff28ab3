// The page for an address that leads nowhere, and the header that it shares with the lists.
import { root } from "./api.js";
import { fill, h, prose } from "./dom.js";

const { program, plural } = document.body.dataset;

export const backToList = () => h("a.back", { href: root }, h("span.brand", null, program), " ", h("span.plural", null, plural));

export const plainHeader = () => h("header.bar", null, h("div.bar-row", null, backToList()));

export function showProblem(error) {
  const isMissing = error.status === 404 || error instanceof URIError;
  const heading = isMissing ? "There is nothing at this address" : "This cannot be shown";
  document.title = `${heading} · ${program}`;
  fill(
    document.body,
    plainHeader(),
    h("main.narrow", null,
      h("h1", null, heading),
      h("p.problem", { role: "alert" }, error instanceof URIError ? "The address is garbled." : prose(error.message)),
      h("p", null, h("a.button", { href: root }, `See the ${plural.toLowerCase()}`))),
  );
}
