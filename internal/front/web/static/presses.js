// Keeps one gesture from doing two things.

/**
 * The second half of a double click never presses a button, whichever has come
 * under the pointer, and neither does a key that is held down. A control that is
 * meant to be pressed in quick succession has the class "repeats".
 */
export function ignoreRepeatedPresses() {
  const swallow = (event) => {
    if (!event.target.closest("button:not(.repeats), dialog label, .number")) return;
    event.preventDefault();
    event.stopPropagation();
  };
  addEventListener("click", (event) => event.detail > 1 && swallow(event), { capture: true });
  addEventListener("keydown", (event) => event.repeat && ["Enter", " "].includes(event.key) && swallow(event), { capture: true });
}
