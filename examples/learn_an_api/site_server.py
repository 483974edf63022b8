"""A small shop with a login, a bearer token and a CSRF header. It prints its address."""

import json
import secrets
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

PAGE = """<!doctype html><title>Shop</title>
<input id=password type=password placeholder=Password>
<button onclick=logIn()>Log in</button> <p id=out></p>
<script>
let headers;
const api = (path, body) =>
  fetch(path, {headers, method: body ? 'POST' : 'GET', body: JSON.stringify(body)})
    .then(r => r.json());
async function logIn() {
  const keys = await api('/login', {password: password.value});
  headers = {'Authorization': 'Bearer ' + keys.token, 'X-CSRF-Token': keys.csrf};
  const [first] = await api('/api/orders?status=open');
  await api(`/api/orders/${first.id}/notes`, {text: 'seen', urgent: false});
  out.textContent = (await api(`/api/orders/${first.id}`)).item;
}
</script>"""
KEYS = {"token": f"tok-{secrets.token_hex(8)}", "csrf": secrets.token_hex(8)}
ORDERS = {
    "4711": {"id": 4711, "item": "kettle", "total": 30.5},
    "4712": {"id": 4712, "item": "mug", "total": 8.5},
}


class Shop(BaseHTTPRequestHandler):
    def answer(self) -> None:
        body = json.loads(self.rfile.read(int(self.headers.get("Content-Length", 0))) or "null")
        keys = (self.headers.get("Authorization"), self.headers.get("X-CSRF-Token"))
        parts = self.path.partition("?")[0].split("/")[1:]
        if parts == [""]:
            self.reply(200, PAGE, "text/html")
        elif parts == ["login"] and body["password"] == "hunter2":
            self.reply(200, json.dumps(KEYS))
        elif keys != (f"Bearer {KEYS['token']}", KEYS["csrf"]):
            self.reply(401, "{}")
        elif parts[-1] == "notes":
            self.reply(200, json.dumps({"saved": body}))
        else:
            self.reply(200, json.dumps(ORDERS.get(parts[-1], list(ORDERS.values()))))

    do_GET = do_POST = answer

    def reply(self, status: int, text: str, kind: str = "application/json") -> None:
        self.send_response_only(status)
        self.send_header("Content-Type", kind)
        self.end_headers()
        self.wfile.write(text.encode())


server = ThreadingHTTPServer(("127.0.0.1", 0), Shop)
print(f"http://127.0.0.1:{server.server_port}/")
server.serve_forever()
