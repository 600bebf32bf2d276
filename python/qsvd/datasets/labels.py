"""Normalises class labels, and rejects inconsistent spellings and continuous values."""

import re
import statistics
import unicodedata
from collections import Counter

from qsvd.datasets.dataset import Entry
from qsvd.datasets.numbers import parse_quantity
from qsvd.datasets.workbooks import NumericCell

# Missing-value markers from R, pandas, databases and manual entry. "None" and "Na" are not
# included, because they can be class names.
_MISSING_VALUE = re.compile(r"NA|na|(?i:n/a|n\.a\.|#n/a|nan|null|<na>)|\\N|[-?.\u2013\u2014]+|")
_SPREADSHEET_ERROR = re.compile(r"#([A-Z/0_]+[!?]|N/A|NV|#+)|Err:[0-9]+")
_ZERO_WIDTH_CHARACTER = re.compile("[\u200b\u2060\ufeff]")
_MANY_CLASSES_THRESHOLD = 10


def check_target(target: object) -> None:
    """Raise ValueError unless ``target`` is "class" or "number"."""
    if target not in ("class", "number"):
        raise ValueError(f"The target is {target!r}. Give class or number.")


def normalize_text(text: str) -> str:
    """Remove zero-width characters, collapse whitespace, and apply Unicode NFC normalisation."""
    if isinstance(text, NumericCell):
        return text
    return unicodedata.normalize("NFC", " ".join(_ZERO_WIDTH_CHARACTER.sub("", text).split()))


def is_blank(text: str) -> bool:
    """Return whether a cell is empty or contains a missing-value marker, such as "NA"."""
    return bool(_MISSING_VALUE.fullmatch(text))


def is_spreadsheet_error(text: str) -> bool:
    """Return whether a cell contains a spreadsheet error code, such as "#REF!" or "####"."""
    return bool(_SPREADSHEET_ERROR.fullmatch(text))


def canonicalize_label(label: str) -> str | float:
    """Return a key that is equal for variant spellings of a label, such as "1" and "1.0"."""
    label = unicodedata.normalize("NFKC", label).removesuffix(".")
    if (quantity := parse_quantity(label)) and not quantity.unit:
        return quantity.value
    return re.sub(r"(?<=\w)[ _-](?=\w)", " ", label.casefold())


def check_label_spellings(entries: list[Entry]) -> None:
    """Raise ValueError for two spellings of one label, such as "Fresh" and "fresh"."""
    first_entry_by_label: dict[str, Entry] = {}
    for entry in entries:
        first_entry_by_label.setdefault(entry.label, entry)
    entry_by_key: dict[str | float, Entry] = {}
    for label, entry in first_entry_by_label.items():
        if (other := entry_by_key.setdefault(canonicalize_label(label), entry)) is not entry:
            raise ValueError(
                f"{entry.location} has the label {label!r}, and {other.location} has "
                f"{other.label!r}. Use one spelling; or if they are two classes, give them clearly "
                "different names."
            )


def reject_continuous_labels(entries: list[Entry]) -> None:
    """Raise ValueError if the class labels appear to be continuous measurements.

    Numeric grades such as 1.5 and 2 are accepted if there are few of them, each with several
    images.
    """
    class_sizes = Counter(entry.label for entry in entries)
    quantities = list(filter(None, map(parse_quantity, class_sizes)))
    unit_counts = Counter(quantity.unit for quantity in quantities)
    values = [q.value for q in quantities if len(q.unit) <= 5 or unit_counts[q.unit] > 2]
    if len(values) < max(3, 0.9 * len(class_sizes)):
        return
    median_size = statistics.median(class_sizes.values())
    has_many_classes = len(class_sizes) >= _MANY_CLASSES_THRESHOLD
    if all(value.is_integer() for value in values):
        is_continuous = has_many_classes and median_size < 2
    else:
        is_half_step_scale = len(class_sizes) <= 21 and all(
            (2 * value).is_integer() for value in values
        )
        is_continuous = median_size < 2 or (
            not is_half_step_scale and (has_many_classes or median_size < 3)
        )
    if is_continuous:
        raise ValueError(
            f"{entries[0].location}: the labels look like numbers and not classes "
            f"({', '.join(list(class_sizes)[:3])}, ...: {len(class_sizes):,} values for "
            f"{len(entries):,} images). Use --target number; or if each value is a class, prefix "
            "it with a word."
        )
