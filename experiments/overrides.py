"""Text that a user typed as a setting's value, quoted so that Hydra passes it on unchanged."""

import re

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Quote, QuotedString
from hydra.errors import HydraException

# Hydra would read a formula's brackets as a function call, and `1` or `2024` as a number.
TEXT_KEYS = ("formula", "design", "conditions")


def as_typed(override: str, sweep: bool) -> str:
    """Quote the value of a text setting, and any value that is not Hydra's syntax, such as a path in Japanese."""
    key, equals, value = override.partition("=")
    if not equals or value == "null" or value.startswith(("'", '"', "[", "{")):
        return override
    if key.lstrip("+") not in TEXT_KEYS and (_parses(override) or re.match(r"\w+\(.*\)$", value)):
        return override
    value = re.sub(r"(\\*)\$\{", r"\1\1\\${", value)  # or OmegaConf would look up what follows
    parts = _alternatives(value) if sweep else [value]
    return f"{key}={','.join(part if part == 'null' else quoted(part) for part in parts)}"


def quoted(text: str) -> str:
    return QuotedString(text, Quote.single).with_quotes()


def _parses(override: str) -> bool:
    try:
        OverridesParser.create().parse_override(override)
    except HydraException:
        return False
    return True


def _alternatives(value: str) -> list[str]:
    """Split at the commas that are outside brackets and backticks."""
    parts, depth, ticked = [""], 0, False
    for character in value:
        ticked ^= character == "`"
        depth += 0 if ticked else (character in "([") - (character in ")]")
        if character == "," and not depth and not ticked:
            parts.append("")
        else:
            parts[-1] += character
    return parts
