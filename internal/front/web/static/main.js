// Chooses what to draw for the address.
import { root } from "./api.js";
import { showAttempts } from "./attempts.js";
import { showChange } from "./change.js";
import { ignoreRepeatedPresses } from "./presses.js";
import { showList } from "./list.js";
import { showProblem } from "./problem.js";

async function showAddress() {
  const id = decodeURIComponent(location.pathname.slice(root.length));
  if (id === "") await showList();
  else if (new URLSearchParams(location.search).has("attempts")) await showAttempts(id);
  else await showChange();
}

ignoreRepeatedPresses();
showAddress().catch(showProblem);
