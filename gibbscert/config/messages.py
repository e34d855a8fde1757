"""Turn a validation error into one sentence that names the key and the fix."""

import reprlib
from collections.abc import Mapping
from typing import Any, TypeVar, get_args

from pydantic import BaseModel, ValidationError

from gibbscert.base.errors import GibbscertError, suggestion
from gibbscert.config.methods import METHODS, keys_of
from gibbscert.config.schema import Experiment, Study

M = TypeVar("M", bound=BaseModel)


def fields(model: type[BaseModel]) -> dict[str, type[BaseModel] | None]:
    """Return each key of a section, with the section that it opens, if any."""
    result = {}
    for name, field in model.model_fields.items():
        kinds = (field.annotation, *get_args(field.annotation))
        sections = (k for k in kinds if isinstance(k, type) and issubclass(k, BaseModel))
        result[field.alias or name] = next(sections, None)
    return result


def unknown_key(model: type[BaseModel], key: str, where: str) -> GibbscertError:
    """Return the error for a key that `model` does not declare, with a hint of what was meant."""
    hint = suggestion(key, fields(model))
    sections: list[type[BaseModel]] = [Experiment, *map(keys_of, METHODS)]
    if model is Study and any(key in fields(section) for section in sections):
        hint = f"It belongs under defaults or under an experiment: defaults: {{{key}: ...}}."
    return GibbscertError(f"Config: unknown key {where}{key}. {hint}")


def check_keys(model: type[BaseModel], values: Mapping[Any, Any], where: str) -> None:
    """Raise an error if the values have a key, at any depth, that `model` does not declare."""
    known = fields(model)
    for key, value in values.items():
        if key not in known:
            raise unknown_key(model, str(key), where)
        if (section := known[key]) and isinstance(value, Mapping):
            check_keys(section, value, f"{where}{key}.")


def validated(model: type[M], values: Mapping[str, Any], where: str = "") -> M:
    """Return the values as `model`, or raise an error that names the key at fault."""
    check_keys(model, values, where)
    try:
        return model.model_validate(values)
    except ValidationError as failure:
        # A union of types fails once for each member. The deepest failure is the most telling.
        error = max(
            failure.errors(), key=lambda e: (not e["type"].endswith("_type"), len(e["loc"]))
        )
    section: type[BaseModel] | None = model
    path = []
    for part in error["loc"]:
        if section is None or part not in fields(section):
            break
        path.append(str(part))
        section = fields(section)[str(part)]
    key = (where + ".".join(path)).rstrip(".")
    if error["type"] == "missing":
        raise GibbscertError(f"Config: {key} is missing. Add it (see docs/reference/config.md).")
    problem = error["msg"].removeprefix("Value error, ").replace("Input should", "it should")
    found = (
        ""
        if isinstance(error["input"], Mapping)
        else f" has the value {reprlib.repr(error['input'])}"
    )
    raise GibbscertError(f"Config: {f'{key}{found}: ' if key else ''}{problem}.")
