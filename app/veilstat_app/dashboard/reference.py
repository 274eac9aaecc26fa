"""The OpenAPI document as a page. It has no script, because any script on this origin can read the dashboard's key."""

import json
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from html import escape
from typing import Any

Json = Mapping[str, Any]

_HEAD = """<!doctype html><html lang="en"><meta charset="utf-8"><title>Veilstat's REST interface</title>
<meta name="viewport" content="width=device-width, initial-scale=1"><link rel="icon" href="/dashboard/icon.svg">
<link rel="stylesheet" href="/dashboard/styles/base.css"><link rel="stylesheet" href="/dashboard/styles/layout.css">
<link rel="stylesheet" href="/dashboard/styles/parts.css"><main class="reference"><h1>Veilstat's REST interface</h1>
<p>Send your key as <code>Authorization: Bearer KEY</code>. Tools can read <a href="/openapi.json">openapi.json</a>.</p>
"""
_LIMITS = {"minimum": "≥", "exclusiveMinimum": ">", "maximum": "≤", "exclusiveMaximum": "<"}


def reference(document: Json) -> str:
    routes = defaultdict(list)
    for path, methods in document["paths"].items():
        for method, operation in methods.items():
            routes[operation["tags"][0]].append(_route(f"{method.upper()} {path}", operation))
    objects = [_object(name, schema) for name, schema in document["components"]["schemas"].items()]
    sections = {tag: f'<div class="card">{"".join(listed)}</div>' for tag, listed in sorted(routes.items())}
    sections["objects"] = "".join(objects)
    return _HEAD + "".join(f"<h2>{escape(title.capitalize())}</h2>{body}" for title, body in sections.items())


def _route(title: str, operation: Json) -> str:
    rows = [
        (f"{escape(each['name'])} ({each['in']})", _field(each["schema"], each["required"]), _words(each))
        for each in operation.get("parameters", [])
        if each["in"] != "path"
    ]
    body = operation.get("requestBody", {})
    parts = {"body": body} if body else {}
    parts |= {f"answer {status}": answer for status, answer in operation["responses"].items() if status < "300"}
    rows += [(name, _content(part), _words(part)) for name, part in parts.items()]
    examples = "".join(_examples(media["schema"]) for media in body.get("content", {}).values())
    summary = f"<summary><code>{escape(title)}</code> <small>{escape(operation['summary'])}</small></summary>"
    return f"<details>{summary}<p>{_words(operation)}</p>{_table(rows)}{examples}</details>"


def _object(name: str, schema: Json) -> str:
    rows = [
        (escape(key), _field(field, key in schema.get("required", [])), _words(field) + _examples(field))
        for key, field in schema.get("properties", {}).items()
    ]
    heading = f'<section class="card" id="{escape(name)}"><h3>{escape(name)}</h3>'
    return f"{heading}<p>{_words(schema)}</p>{_table(rows)}{_examples(schema)}</section>"


def _content(part: Json) -> str:
    return " or ".join(
        _type(media["schema"]) if kind == "application/json" else escape(kind)
        for kind, media in part.get("content", {}).items()
    )


def _field(schema: Json, required: bool) -> str:
    default = f", by default {_code(schema['default'])}" if schema.get("default") is not None else ""
    return _type(schema) + (", required" if required else default)


def _type(schema: Json) -> str:
    return " or ".join(dict.fromkeys(_choices(schema)))


def _choices(schema: Json) -> Iterator[str]:
    if "$ref" in schema:
        name = escape(schema["$ref"].rpartition("/")[2])
        yield f'<a href="#{name}">{name}</a>'
    elif options := schema.get("anyOf") or schema.get("oneOf"):
        yield from (choice for option in options for choice in _choices(option))
    elif "enum" in schema or "const" in schema:
        yield from map(_code, schema.get("enum") or [schema["const"]])
    elif "items" in schema:
        yield f"[{_type(schema['items'])}, …]"
    elif "patternProperties" in schema or isinstance(schema.get("additionalProperties"), Mapping):
        (values,) = schema.get("patternProperties", {}).values() or [schema["additionalProperties"]]
        yield f"{{name: {_type(values)}, …}}"
    else:
        limits = ", ".join(f"{sign} {schema[key]:.16g}" for key, sign in _LIMITS.items() if key in schema)
        yield escape(f"{schema.get('format') or schema.get('type', 'anything')} {limits}".strip())


def _words(part: Json) -> str:
    return re.sub(r"`([^`]*)`", r"<code>\1</code>", escape(part.get("description", "")))


def _examples(schema: Json) -> str:
    return "".join(f"<pre>{escape(json.dumps(example))}</pre>" for example in schema.get("examples", []))


def _code(value: object) -> str:
    return f"<code>{escape(json.dumps(value))}</code>"


def _table(rows: Iterable[tuple[str, str, str]]) -> str:
    return f"<table>{''.join(f'<tr><th>{name}<td>{kind}<td>{words}' for name, kind, words in rows)}</table>"
