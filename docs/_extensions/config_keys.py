"""Add the directive `config-keys`, which renders a table of config keys from their declarations.

Its argument is `study` for the top-level keys, `sweep`, `experiment` for an experiment's plain
keys, `guarantees` for those that ask for more than the error, or one section, as `model.conv`.
"""

import json

from docutils import nodes
from pydantic import BaseModel
from pydantic.fields import FieldInfo
from sphinx.application import Sphinx
from sphinx.util.docutils import SphinxDirective
from sphinx.util.typing import ExtensionMetadata

from gibbscert.config.guarantees import Asked
from gibbscert.config.messages import fields
from gibbscert.config.resolve import experiment_model
from gibbscert.config.schema import Study
from gibbscert.config.sweeps import Sweep


def _declared(model: type[BaseModel]) -> dict[str, FieldInfo]:
    return {field.alias or name: field for name, field in model.model_fields.items()}


def keys_in(table: str) -> dict[str, FieldInfo]:
    """Return the keys that one table lists, by their dotted names."""
    if whole := {"study": Study, "sweep": Sweep, "guarantees": Asked}.get(table):
        return _declared(whole)
    section = experiment_model()
    if table == "experiment":
        return {key: field for key, field in _declared(section).items() if key not in fields(Asked)}
    for key in table.split("."):
        section = fields(section)[key]
    return {f"{table}.{key}": field for key, field in _declared(section).items()}


def _default(field: FieldInfo) -> str:
    """Return a key's default as it would be typed, or nothing if it has no value of its own."""
    if field.is_required():
        return "required"
    if isinstance(field.default, BaseModel) or field.default in (None, [], {}):
        return ""
    return "`" + json.dumps(field.default).replace('"', "") + "`"


class ConfigKeys(SphinxDirective):
    required_arguments = 1

    def run(self) -> list[nodes.Node]:
        rows = [
            f"| `{key}` | {_default(field)} | {field.description} |"
            for key, field in keys_in(self.arguments[0]).items()
        ]
        table = ["| Key | Default | Meaning |", "|---|---|---|", *rows]
        return self.parse_text_to_nodes("\n".join(table))


def setup(app: Sphinx) -> ExtensionMetadata:
    app.add_directive("config-keys", ConfigKeys)
    return {"parallel_read_safe": True}
