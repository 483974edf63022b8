"""The site that the browsers visit. It runs as a program of its own, and prints its port."""

import asyncio
from contextlib import suppress

ROWS = "".join(f"<tr><td>item-{n}<td>{n * 7}<td><a href='/item/{n}'>open</a>" for n in range(500))
PAGES = {
    # The button's own label changes, since repld-tool does not report a paragraph's text.
    "/counter": (
        "<script>n = 0</script><button onclick='this.textContent = `pressed-${++n}`'>Add</button>"
    ),
    "/table": f"<table><tr><th>Name<th>Price<th>Link{ROWS}</table>",
    "/heavy": "<script>n = 0</script>"
    + "".join(f"<script src='/script/{n}'></script>" for n in range(100)),
    "/empty": "<p>empty</p>",
}


def content(path: str) -> tuple[str, str]:
    if path in PAGES:
        return (
            "text/html",
            f"<!doctype html><title>{path[1:]}</title><link rel=icon href=data:,>{PAGES[path]}",
        )
    if path.startswith("/script/"):
        return "text/javascript", f"n++ // {'x' * 1000}"
    return (
        "application/json",
        f'{{"answer": "body-of-{path.rpartition("/")[2]}", "padding": "{"x" * 1000}"}}',
    )


async def serve(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    with suppress(asyncio.IncompleteReadError, ConnectionError):
        while True:
            kind, body = content((await reader.readuntil(b"\r\n\r\n")).split()[1].decode())
            head = f"Content-Type: {kind}\r\nContent-Length: {len(body)}\r\nCache-Control: no-store"
            writer.write(f"HTTP/1.1 200 OK\r\n{head}\r\n\r\n{body}".encode())
    writer.close()


async def main() -> None:
    server = await asyncio.start_server(serve, "127.0.0.1", 0)
    print(server.sockets[0].getsockname()[1], flush=True)
    await server.serve_forever()


if __name__ == "__main__":
    asyncio.run(main())
