"""Test that the review pages are type-checked against the API's current models."""

from api_types import DECLARATIONS_PATH, generate_declarations, get_openapi_schema


def test_typescript_declarations_match_the_api():
    assert DECLARATIONS_PATH.read_text("utf-8") == generate_declarations(), "Run `make api-types`."


def test_only_decision_requests_are_untyped_objects():
    def find_untyped_objects(schema, path):
        if schema.get("additionalProperties") is True:
            yield path
        for key, value in schema.items():
            for child in value if isinstance(value, list) else [value]:
                if isinstance(child, dict):
                    yield from find_untyped_objects(child, f"{path}/{key}")

    assert list(find_untyped_objects(get_openapi_schema(), "")) == [
        "/components/schemas/DecisionsBody/properties/decisions/items"
    ]
