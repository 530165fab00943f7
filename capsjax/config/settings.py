"""The fields of a module and of its recipe, as the user changes them."""

import ast
from dataclasses import fields, replace
from numbers import Integral, Real
from typing import Any

import flax.linen as nn
import numpy as np

from capsjax.config.options import Options
from capsjax.errors import CapsjaxError
from capsjax.models.classical import Classical
from capsjax.models.model import Model
from capsjax.training.trainer import Trainer


def architecture_of(module: nn.Module) -> dict[str, Any]:
    names = (field.name for field in fields(module))
    return {n: getattr(module, n) for n in names if n not in ("classes", "name", "parent")}


def configured_trainer(model: Model, classes: int, options: Options) -> Trainer:
    """The model's module and recipe, with the options' settings."""
    module = model.architecture(classes=classes)
    architecture = architecture_of(module)
    changes = _changes(options, defaults=vars(model.recipe) | architecture)
    resized = {name: changes.pop(name) for name in changes.keys() & architecture.keys()}
    for name, value in resized.items():
        _check_size(name, value, default=architecture[name])
    recipe = model.recipe if isinstance(module, Classical) else replace(model.recipe, **changes)
    return Trainer(module.clone(**resized), recipe)


def _changes(options: Options, defaults: dict[str, Any]) -> dict[str, Any]:
    """In rising order of say: the flags, `--set`, and Python's keywords."""
    flags = {"epochs": options.epochs, "compression": options.compression}
    changes: dict[str, Any] = {name: value for name, value in flags.items() if value is not None}
    for name, _, text in (item.partition("=") for item in options.set):
        changes[name] = parsed(text, like=defaults.get(name))
    changes |= options.settings
    if unknown := changes.keys() - defaults.keys():
        known = ", ".join(defaults)
        raise CapsjaxError(f"Unknown setting {min(unknown)!r}. This model has: {known}.")
    return {name: _typed(name, value, like=defaults[name]) for name, value in changes.items()}


def parsed(text: str, like: Any = None) -> Any:
    """A value as it is written on the command line."""
    try:
        return text if isinstance(like, str) else ast.literal_eval(text.strip().capitalize())
    except (SyntaxError, ValueError):
        return text


def _typed(name: str, value: Any, like: Any) -> Any:
    """The value in the type of its default, if that is a plain one."""
    if isinstance(like, tuple):
        values = value if isinstance(value, tuple | list | np.ndarray) else [value]
        return tuple(_typed(name, item, like[0] if like else 0.0) for item in values)
    kind = {bool: bool | np.bool_, int: Integral, float: Real, str: str}.get(type(like))
    if kind is None:
        return value
    if not isinstance(value, kind) or (isinstance(value, bool) and not isinstance(like, bool)):  # type: ignore[arg-type]
        raise CapsjaxError(f"Write {name} like its default, {name}={like}, not as {value!r}.")
    return type(like)(value)


def _check_size(name: str, value: Any, default: Any) -> None:
    if type(default) not in (int, float) or type(value) is not type(default):
        return
    if default > 0 and (value <= 0 if type(value) is int else value < 0):
        raise CapsjaxError(f"{name} must be positive, not {value}.")
    if name == "dropout" and not 0 <= value < 1:
        raise CapsjaxError(f"dropout must be at least 0 and below 1, not {value}.")
