"""A formula's terms. Only Formulaic's parser is used, because the rest of it would run a factor as Python."""

import itertools
import re
import unicodedata
from typing import Any, NamedTuple

from formulaic.errors import FormulaicError
from formulaic.parser import DefaultFormulaParser

from ...features.errors import InputError

MAX_LENGTH = 500
MAX_OPERATORS = 12
MAX_ORDER = 3
AS_CATEGORY = re.compile(r"C\(\s*(?:`([^`]+)`|([\w.]+))\s*\)")
GRAMMAR = (
    "A formula joins column names with +, * and :, as in `emotion + intensity`. "
    "Write C(name) for numbers that stand for categories, and put backticks round a name with spaces or signs."
)


class Formula(NamedTuple):
    terms: list[tuple[str, ...]]
    """Every interaction comes after the terms that it is made of."""
    categories: frozenset[str]
    """The variables that were written as C(name)."""

    @property
    def variables(self) -> list[str]:
        return [term[0] for term in self.terms if len(term) == 1]


def parse_formula(text: str) -> Formula:
    outside = re.sub(r"`[^`]*`", "", text)
    if "|" in outside:
        raise InputError(f"formula={text}: leave out the part with |. People and meetings are always random effects.")
    if "~" in outside.strip()[1:]:
        raise InputError(f"formula={text}: write only what follows the ~. The setting `outcomes` chooses outcomes.")
    # The parser multiplies a formula out, which takes for ever with enough products or a large power.
    powers = [int(power) for power in re.findall(r"(?:\*\*|\^)[\s(]*(\d{1,9})", outside)]
    if len(text) > MAX_LENGTH or outside.count("*") > MAX_OPERATORS or sum(powers) > MAX_ORDER:
        raise InputError(f"formula={text[:60]}: too many terms. Interactions may join up to {MAX_ORDER} variables.")
    try:
        parsed: Any = DefaultFormulaParser(feature_flags=DefaultFormulaParser.FeatureFlags.NONE).get_terms(text)
        written = [term.factors for term in parsed.root]
    except FormulaicError, SyntaxError, ValueError, TypeError, AttributeError, IndexError, StopIteration:
        raise InputError(f"formula={text} cannot be read. {GRAMMAR}") from None
    if not written or [factor.expr for factor in written[0]] != ["1"]:
        raise InputError(f"formula={text}: the baseline cannot be taken out. means.csv gives each category's mean.")
    terms, categories = {}, set()
    for factors in written[1:]:
        names = []
        for factor in factors:
            if factor.eval_method.value == "lookup":
                names.append(column_key(factor.expr))
            elif category := AS_CATEGORY.fullmatch(factor.expr):
                names.append(column_key(category[1] or category[2]))
                categories.add(names[-1])
            else:
                raise InputError(f"formula={text}: {factor.expr} is not a column's name. {GRAMMAR}")
        if len(names := list(dict.fromkeys(names))) > MAX_ORDER:
            raise InputError(f"formula={text}: an interaction may join up to {MAX_ORDER} variables.")
        for size in range(1, len(names) + 1):
            for term in itertools.combinations(names, size):
                terms.setdefault(frozenset(term), term)
    return Formula(sorted(terms.values(), key=len), frozenset(categories))


def column_key(name: str) -> str:
    """A name as the reader of tables spells a heading."""
    return "_".join(unicodedata.normalize("NFC", name).split()).casefold()
