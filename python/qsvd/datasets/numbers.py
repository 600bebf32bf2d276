"""Parses columns of numbers with decimal points or commas, thousands separators and units."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from qsvd.datasets.workbooks import NumericCell

_PLAIN = r"(?:[0-9]+[.,]?[0-9]*|[.,][0-9]+)(?:[eE][+-]?[0-9]{1,3})?"
_GROUPED = r"[1-9][0-9]{0,2}(?P<separator>[,. '\u2019])[0-9]{3}(?:(?P=separator)[0-9]{3})*"
_QUANTITY = re.compile(
    rf"(?P<sign>[+-]?) ?(?:(?P<plain>{_PLAIN})"
    rf"|(?P<whole>{_GROUPED})(?:(?!(?P=separator))(?P<mark>[.,])(?P<fraction>[0-9]+))?)"
    r" ?(?P<unit>(?![eE][+-]?[0-9])[(\[]?(?:[%‰°/]|[^\W\d_])(?<!/(?=[0-9]))[^<>]{0,30})?"
)
_AMBIGUOUS_NUMBER = re.compile(r"[1-9][0-9]{0,2}[.,][0-9]{3}")
_MAX_MAGNITUDE = 1e100


class Quantity(NamedTuple):
    """A number and its unit, parsed from one cell without reference to the rest of the column.

    Attributes
    ----------
    decimal_mark, separator : str
        The cell's decimal mark and its thousands separator, or empty strings.
    is_ambiguous : bool
        Whether ``decimal_mark`` could be a thousands separator instead, as in 1,250.
    """

    value: float
    unit: str = ""
    decimal_mark: str = ""
    separator: str = ""
    is_ambiguous: bool = False


def parse_quantity(text: str) -> Quantity | None:
    """Return the number and the unit in ``text``, or None if ``text`` is not a number."""
    if isinstance(text, NumericCell):
        return Quantity(text.value)
    match = _QUANTITY.fullmatch(unicodedata.normalize("NFKC", text).strip().replace("\u2212", "-"))
    if not match:
        return None
    unit = (match["unit"] or "").replace(" ", "").removesuffix(".")
    if plain := match["plain"]:
        value = float(match["sign"] + plain.replace(",", "."))
        mark = "".join(mark for mark in ".," if mark in plain)
        quantity = Quantity(value, unit, mark, "", bool(_AMBIGUOUS_NUMBER.fullmatch(plain)))
    else:
        digits = f"{match['whole'].replace(match['separator'], '')}.{match['fraction'] or 0}"
        quantity = Quantity(
            float(match["sign"] + digits), unit, match["mark"] or "", match["separator"]
        )
    return quantity if abs(quantity.value) < _MAX_MAGNITUDE else None


def read_numbers(
    cells: Sequence[str],
    locations: Sequence[str],
    default_decimal_mark: str = ".",
    max_value: float = _MAX_MAGNITUDE,
) -> tuple[list[float], str]:
    """Parse ``cells`` as one column, and return the values and their common unit, or "".

    ``locations`` identify the cells in error messages. If no cell shows whether the comma in a
    number such as 1,250 is a decimal mark, ``default_decimal_mark`` decides. The comma is always a
    decimal mark if 1250 would exceed ``max_value``.
    """
    quantities = []
    for cell, location in zip(cells, locations, strict=True):
        if (quantity := parse_quantity(cell)) is None:
            raise ValueError(
                f"{location} is {cell[:60]!r}, which is not a number. Give one value, such as 2.5, "
                "or remove the image. If the labels are classes, leave out --target number."
            )
        is_too_large = 1000 * quantity.value > max_value
        quantities.append(quantity._replace(is_ambiguous=False) if is_too_large else quantity)
    unit = Counter(quantity.unit for quantity in quantities).most_common(1)[0][0]
    for cell, location, quantity in zip(cells, locations, quantities, strict=True):
        if quantity.unit != unit:
            raise ValueError(
                f"{location} is {cell!r}, but most rows have "
                f"{f'the unit {unit}' if unit else 'no unit'}. Give all the numbers in one unit."
            )
    _check_percent_formats(cells, locations)
    _check_format_units(cells, locations)
    factors = {mark: _infer_factor(mark, quantities, default_decimal_mark) for mark in ".,"}
    values = []
    for cell, location, quantity in zip(cells, locations, quantities, strict=True):
        factor = factors[quantity.decimal_mark] if quantity.is_ambiguous else 1
        if factor is None:
            raise ValueError(
                f"{location} is {cell!r}, which is ambiguous: {quantity.decimal_mark!r} could mark "
                "decimals or thousands. Remove thousands separators, or add a fourth decimal."
            )
        values.append(quantity.value if factor == 1 else float(round(factor * quantity.value)))
    return values, unit


def _infer_factor(mark: str, quantities: list[Quantity], default_decimal_mark: str) -> int | None:
    """Return 1 if ``mark`` is the decimal mark, 1000 if it groups thousands, or None if unknown."""
    unambiguous = [quantity for quantity in quantities if not quantity.is_ambiguous]
    decimal_marks = {quantity.decimal_mark for quantity in unambiguous} - {""}
    is_separator = any(quantity.separator == mark for quantity in unambiguous)
    if (mark in decimal_marks) != is_separator:
        return 1000 if is_separator else 1
    has_hundreds = any(abs(quantity.value) >= 100 for quantity in unambiguous)
    return 1 if mark == default_decimal_mark and not (decimal_marks or has_hundreds) else None


def _check_format_units(cells: Sequence[str], locations: Sequence[str]) -> None:
    """Raise ValueError if the cells' number formats display different units."""
    first_locations: dict[str, str] = {}
    for cell, location in zip(cells, locations, strict=True):
        if isinstance(cell, NumericCell) and cell.format_unit:
            first_locations.setdefault(cell.format_unit, location)
    if len(first_locations) > 1:
        (unit, location), (other_unit, other_location), *_ = first_locations.items()
        raise ValueError(
            f"{other_location} is formatted with the unit {other_unit!r}, but {location} with "
            f"{unit!r}. Give all the numbers in one unit."
        )


def _check_percent_formats(cells: Sequence[str], locations: Sequence[str]) -> None:
    """Raise ValueError if only some nonzero cells have a spreadsheet percent format.

    Such a cell stores 1.2% as 0.012, so its scale may differ from the other cells' by 100 times.
    """
    first_indices: dict[bool, int] = {}
    for index, cell in enumerate(cells):
        if not isinstance(cell, NumericCell) or cell.value:
            first_indices.setdefault(isinstance(cell, NumericCell) and cell.is_percent, index)
    if len(first_indices) > 1:
        raise ValueError(
            f"{locations[first_indices[True]]} is formatted as a percentage, but "
            f"{locations[first_indices[False]]} is not, so their scale is ambiguous. Give the "
            "whole column one format, and check its values."
        )
