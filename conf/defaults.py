"""The `${default:}` resolver, which lets a YAML key take its value from the Python default of its `_target_`.

Each default then stands in one place, and the Python call and the command line cannot drift apart.
"""

import inspect
from typing import Any

from hydra.utils import get_object
from omegaconf import DictConfig, Node, OmegaConf


def register_resolver() -> None:
    OmegaConf.register_resolver("default", _python_default, replace=True)


def _python_default(*, _parent_: DictConfig, _node_: Node) -> Any:
    value = inspect.signature(get_object(_parent_["_target_"])).parameters[str(_node_._key())].default
    return list(value) if isinstance(value, tuple) else value
