"""Generate the review pages' TypeScript declarations from the API's OpenAPI schema.

`make api-types` runs this module. A test fails if the declarations are out of date.
"""

import json
from pathlib import Path
from unittest.mock import Mock, patch

from scenefold.review import server

DECLARATIONS_PATH = Path(server.__file__).with_name("static") / "api-types.d.ts"

_HEADER = "// Generated from the review API's routes and models by `make api-types`. Do not edit."
_PRIMITIVE_TYPES = {
    "string": "string",
    "integer": "number",
    "number": "number",
    "boolean": "boolean",
    "null": "null",
}


def get_openapi_schema():
    """Return the OpenAPI schema of the review application, which depends on no workspace."""
    with patch.object(server, "ReviewSession"), patch.object(server, "TemporaryDirectory"):
        return server.create_app(Mock(), "", "").openapi()


def generate_declarations():
    """Return the namespace `Api`: one interface per model, and the routes' types by path."""
    openapi = get_openapi_schema()
    routes, body_names = {"get": [], "post": []}, set()
    for path, operations in openapi["paths"].items():
        if path.startswith("/api/"):
            for method, operation in operations.items():
                body_names.add(_format_body_type(operation))
                routes[method] += _format_route(path.removeprefix("/api/"), operation)
    blocks = [
        _format_interface("GetRoutes", "The GET routes, by their path under /api/.", routes["get"]),
        _format_interface(
            "PostRoutes", "The POST routes, by their path under /api/.", routes["post"]
        ),
    ]
    for name, schema in openapi["components"]["schemas"].items():
        # A request may omit a field that has a default, but a response includes every field.
        required = schema["required"] if name in body_names else schema["properties"]
        fields = [
            _format_field(field, field_schema, field in required) + ";"
            for field, field_schema in schema["properties"].items()
        ]
        blocks.append(_format_interface(name, schema["description"].splitlines()[0], fields))
    return f"{_HEADER}\n\ndeclare namespace Api {{\n" + "\n".join(blocks) + "}\n"


def _format_interface(name, description, member_lines):
    members = "".join(f"    {line}\n" for line in member_lines)
    return f"  /** {description} */\n  interface {name} {{\n{members}  }}\n"


def _format_route(path, operation):
    query = "; ".join(
        _format_field(parameter["name"], parameter["schema"], parameter["required"])
        for parameter in operation.get("parameters", [])
    )
    request = f"{{ {query} }}" if query else _format_body_type(operation)
    response = _format_content_type(operation["responses"]["200"])
    return [f'"{path}": {{', f"  request: {request};", f"  response: {response};", "};"]


def _format_body_type(operation):
    body = operation.get("requestBody")
    return _format_content_type(body) if body else "undefined"


def _format_content_type(message):
    return _format_type(message["content"]["application/json"]["schema"])


def _format_field(name, schema, is_required):
    return f"{name}{'' if is_required else '?'}: {_format_type(schema)}"


def _format_type(schema):
    """Return the TypeScript type of the JSON `schema`. Raise ValueError if it is unsupported."""
    match schema:
        case {"$ref": reference}:
            return reference.removeprefix("#/components/schemas/")
        case {"const": value}:
            return json.dumps(value)
        case {"enum": values}:
            return " | ".join(map(json.dumps, values))
        case {"anyOf": alternatives}:
            return " | ".join(map(_format_type, alternatives))
        case {"prefixItems": elements}:
            return f"[{', '.join(map(_format_type, elements))}]"
        case {"items": element}:
            element_type = _format_type(element)
            return f"({element_type})[]" if " | " in element_type else f"{element_type}[]"
        case {"additionalProperties": True}:
            return "object"
        case {"additionalProperties": value_schema}:
            return f"Record<string, {_format_type(value_schema)}>"
        case {"type": name} if name in _PRIMITIVE_TYPES:
            return _PRIMITIVE_TYPES[name]
        case _ if not schema:  # FastAPI gives no schema for a route that returns None.
            return "unknown"
    raise ValueError(f"No TypeScript type is defined for the JSON schema {schema}.")


if __name__ == "__main__":
    DECLARATIONS_PATH.write_text(generate_declarations(), "utf-8", newline="\n")
