"""A fit's model and prior as text, so that the fit knows them: also once it has been saved and opened again.

Settings and NumPyro's distributions are written out. A user's own code cannot be, and nothing that a file names is ever
imported from outside `shigusa.models`. Such code is found again only in the process that made the fit.
"""

import importlib
import inspect
import json
import uuid
from pathlib import Path
from typing import Any

import numpy as np
import numpyro.distributions as dist
from pydantic import BaseModel

from .errors import SamplerError

_MODELS = "shigusa.models."
_code: dict[str, Any] = {}


def dump(declared: Any) -> str:
    return json.dumps(declared, default=_encode)


def restore(text: str) -> Any:
    return json.loads(text, object_hook=_decode)


def _encode(value: Any) -> Any:
    kind = type(value)
    if isinstance(value, Path):
        return str(value.resolve())
    if hasattr(value, "__array__"):
        return {"_array": np.asarray(value).tolist()}
    if isinstance(value, BaseModel) and kind.__module__.startswith(_MODELS):
        return {"_settings": [kind.__module__, kind.__name__], **dict(value)}
    if isinstance(value, dist.Distribution) and getattr(dist, kind.__name__, None) is kind:
        names = inspect.signature(kind).parameters.keys() - {"validate_args"}
        if names == value.arg_constraints.keys():
            return {"_distribution": kind.__name__, **{name: getattr(value, name) for name in sorted(names)}}
    function = getattr(value, "func", value)
    token = next((token for token, known in _code.items() if known is value), None) or uuid.uuid4().hex
    _code[token] = value
    return {"_code": token, "name": getattr(function, "__qualname__", kind.__qualname__)}


def _decode(fields: dict[str, Any]) -> Any:
    match fields:
        case {"_array": values}:
            return np.asarray(values)
        case {"_settings": [module, name], **rest} if module.startswith(_MODELS):
            kind = getattr(importlib.import_module(module), name)
            if issubclass(kind, BaseModel):
                return kind(**rest)
        case {"_distribution": name, **rest} if issubclass(kind := getattr(dist, name), dist.Distribution):
            return kind(**rest)
        case {"_code": token, "name": name}:
            if token not in _code:
                raise SamplerError(f"This fit's prior uses {name}, which a file cannot hold. Give it again as prior=.")
            return _code[token]
    return fields
