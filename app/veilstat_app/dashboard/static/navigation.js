// Addresses within the page. They live in the fragment, so the server serves one file for all of them.

export const href = (...steps) => `#/${steps.map(encodeURIComponent).join("/")}`;
export const currentSteps = () => location.hash.split("/").slice(1).filter(Boolean).map(decodeURIComponent);

export function go(...steps) {
  location.hash = href(...steps);
}

/** Draw the present view again from fresh data. */
export const refresh = () => window.dispatchEvent(new Event("refresh"));
