// Marks a pinned tab. It runs in a world of its own, in each document that the tab loads.

(reason, guardsUnload) => {
  if (window !== top) return;
  globalThis.unpin?.();
  const ending = new AbortController();
  const options = { signal: ending.signal };

  // The root is closed, so the page's styles do not reach the badge. Trees leave it out by name.
  const host = document.createElement("repld-pin");
  const badge = document.createElement("div");
  badge.textContent = reason ? `repld: ${reason}` : "repld";
  badge.style.cssText = `all: initial; position: fixed; z-index: 2147483647; left: 8px; bottom: 8px;
    padding: 4px 10px; border-radius: 12px; background: #222d; color: #fff; font: 12px sans-serif;
    pointer-events: none`;
  host.style.display = "contents";
  host.ariaHidden = "true";
  host.attachShadow({ mode: "closed" }).append(badge);
  const show = () => document.documentElement.append(host);
  if (document.readyState === "loading") addEventListener("DOMContentLoaded", show, options);
  else show();

  // Links, forms and scripts go on as before. Closing the tab, or typing an address, asks first.
  let isExpected = false;
  globalThis.expectUnload = () => (isExpected = true);
  const onNavigate = (event) => (isExpected = !event.destination.sameDocument);
  window.navigation?.addEventListener("navigate", onNavigate, options);
  const onUnload = (event) => {
    if (guardsUnload && !isExpected) event.preventDefault();
    isExpected = false;
  };
  addEventListener("beforeunload", onUnload, options);

  globalThis.unpin = () => {
    ending.abort();
    host.remove();
  };
}
