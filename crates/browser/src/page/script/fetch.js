// Requests that are made from the page, with its cookies.

async function request(url, method, body, headers, bodyBase64) {
  const options = { method, headers: new Headers(headers ?? {}), credentials: "include" };
  if (body !== null) options.body = typeof body === "string" ? body : JSON.stringify(body);
  if (bodyBase64 !== null)
    options.body = Uint8Array.from(atob(bodyBase64), (byte) => byte.charCodeAt(0));
  const isJson = body !== null && (typeof body !== "string" || /^\s*[[{]/.test(body));
  if (body !== null && !options.headers.has("content-type")) {
    const type = isJson ? "application/json" : "application/x-www-form-urlencoded";
    options.headers.set("content-type", type);
  }
  const response = await fetch(url, options).catch((error) => {
    // A server that is open to all origins refuses cookies. Only a read is safe to send twice.
    if (method.toUpperCase() !== "GET" || new URL(url, location).origin === location.origin)
      throw error;
    return fetch(url, { ...options, credentials: "omit" });
  });
  const blob = await response.blob(),
    { status, ok, redirected } = response;
  const encoded = await new Promise((resolve) => {
    const reader = new FileReader();
    reader.onload = () => resolve(reader.result.slice(reader.result.lastIndexOf(",") + 1));
    reader.readAsDataURL(blob);
  });
  return {
    status,
    ok,
    redirected,
    url: response.url,
    type: response.headers.get("content-type") ?? blob.type,
    base64: blob.size ? encoded : "",
  };
}

offer({ fetch: request });
