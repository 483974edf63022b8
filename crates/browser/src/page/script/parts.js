// Unlike the other files here, this one runs in the page's own world, where a value lives. It gives
// a plain form to the parts of `this` that Chrome cannot serialize, and calls on nothing but the
// parts themselves.
function plainParts(requests) {
  "use strict";
  function simpleProperties(source) {
    const copy = { __proto__: null };
    for (const name in source) {
      const value = source[name];
      if (value === null || (typeof value !== "object" && typeof value !== "function")) {
        copy[name] = value;
      }
    }
    return copy;
  }

  function plain(value, kind) {
    switch (kind) {
      case "error":
        return `${value.name}: ${value.message}`;
      case "function":
      case "symbol":
        return value.toString();
      case "node":
        // A form's fields can hide its properties.
        return "outerHTML" in value
          ? value.__lookupGetter__.call(value.__proto__, "outerHTML").call(value)
          : (value.documentElement?.outerHTML ?? value.textContent);
      case "typedarray":
        return [...value];
      case "arraybuffer":
        return [...new Uint8Array(value)];
      case "proxy":
      case "platformobject":
        if (typeof value === "function") return value.toString();
        if (kind === "platformobject" && value.toJSON !== {}.toJSON) return value.toJSON();
        if (typeof value[Symbol.iterator] === "function") return [...value];
        return kind === "proxy" ? { ...value } : simpleProperties(value);
      case "array":
      case "object":
      case "map":
      case "set":
      case "nodelist":
      case "htmlcollection":
        // It only lay too deep.
        return value;
      default:
        return `[${kind}]`;
    }
  }

  const parts = [];
  for (let index = 0; index < requests.length; index++) {
    const { kind, path } = requests[index];
    let value = this;
    for (let depth = 0; depth < path.length; depth++) {
      const step = path[depth];
      value = typeof step === "object" ? [...value][step[0]] : value[step];
    }
    parts[index] = plain(value, kind);
  }
  return parts;
}
