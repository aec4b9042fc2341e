// The API key: asked for when the service refuses a request, and kept for as long as the tab.

const STORED = "keynodes.key";
const [dialog, input, refusal, forget] = ["key-dialog", "key", "key-refusal", "change-key"].map(
  (id) => document.getElementById(id),
);
let asking = null;

export const currentKey = () => sessionStorage.getItem(STORED);

/**
 * Whether a key was given, which also fires `keychange` on the window. Requests that are refused
 * together share one dialog.
 */
export function askForKey(reason) {
  asking ??= new Promise((resolve) => {
    refusal.textContent = reason;
    refusal.hidden = !currentKey();
    dialog.returnValue = "";
    dialog.onclose = () => {
      const isGiven = dialog.returnValue === "given";
      if (isGiven) sessionStorage.setItem(STORED, input.value.trim());
      forget.hidden = !currentKey();
      input.value = "";
      asking = null;
      resolve(isGiven);
      if (isGiven) dispatchEvent(new Event("keychange"));
    };
    dialog.showModal();
  });
  return asking;
}

forget.hidden = !currentKey();
forget.onclick = () => {
  sessionStorage.removeItem(STORED);
  location.reload();
};
