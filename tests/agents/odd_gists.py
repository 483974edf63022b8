"""Gists whose tools have cost a client its whole list, or could."""

SCHEMAS = {
    "boolean": {"properties": {"a": True, "b": False}},
    "shorthand": {"properties": {"a": "string"}},
    "listed": {"properties": ["a"], "required": "a"},
    "draft3": {"properties": {"a": {"type": "string", "required": True}}},
    "draft4": {"properties": {"a": {"minimum": 0, "exclusiveMinimum": True, "items": [{}]}}},
    "dangling": {"properties": {"a": {"$ref": "#/$defs/missing"}}},
    "circular": {"properties": {"a": {"$ref": "#"}}},
    "union": {"anyOf": [{"required": ["a"]}, {"required": ["b"]}]},
    "spaced": {"properties": {"first name": {"type": "string"}}, "required": ["first name"]},
    "bare_array": {"properties": {"a": {"type": "array"}}},
}

TYPED = '''
def _tool_double(größe: int):
    """Doubles."""
    return größe * 2
'''


def declaring(schemas):
    tools = [{"name": name, "inputSchema": schema} for name, schema in schemas.items()]
    functions = "".join(f"def _tool_{name}(args): return args\n" for name in schemas)
    return f"__repld_tools__ = {tools!r}\n{functions}"


def write(agent):
    """Returns the names of the tools."""
    deep = {}
    for _ in range(70):
        deep = {"properties": {"a": deep}}
    schemas = {**SCHEMAS, "deep": deep}
    agent.write(agent.project / "gists/declared.py", declaring(schemas))
    agent.write(agent.project / "gists/typed.py", TYPED)
    agent.write(agent.project / "gists/broken.py", "def _tool_broken(:")
    return [*schemas, "double"]
