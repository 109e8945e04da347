"""Tables as people and spreadsheets save them: any separator, notes above, decimal commas."""

import csv
import io
import re
import unicodedata
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from edge.system.errors import InputError

SEPARATORS = "\t;|,"
HEADER_WITHIN_ROWS = 50
MAX_BYTES = 200_000_000

_SNIFFED_CHARS = 20_000
_PLAIN = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?")
_EITHER_WAY = re.compile(r"[1-9]\d{0,2}[.,]\d{3}")
_UNIT = re.compile(r"[(\[].{1,10}[)\]]|-+|°|deg(rees)?|m|s(ec(onds)?)?|k?hz", re.IGNORECASE)
_CONTROL = re.compile(r"[\x00-\x08\x0e-\x1b]")
_DECIMAL_COMMA = re.compile(r"-?\d+,\d+")


@dataclass(frozen=True)
class Row:
    """One row's cells by snake_case column name, and where it stands, for error messages."""

    where: str
    cells: Mapping[str, str]
    decimal_comma: bool = False

    def text(self, column: str) -> str:
        """The cell with plain spaces and composed accents; empty if the table lacks the column."""
        return " ".join(unicodedata.normalize("NFC", self.cells.get(column, "")).split())

    def number(self, column: str) -> float:
        """The cell as a number. 1,234 is taken only where the table shows what a comma means."""
        written = self.text(column)
        digits = unicodedata.normalize("NFKC", written).removesuffix("s").replace(" ", "")
        if _EITHER_WAY.fullmatch(digits) and ("," in digits) != self.decimal_comma:
            raise InputError(
                f'{self.where}: {column} "{written}" can be read in two ways; '
                "write it without a thousands separator, and all decimals with the same mark"
            )
        if "," in digits and "." in digits:
            digits = digits.replace(min(",.", key=digits.rindex), "")
        digits = digits.replace(",", ".")
        if not _PLAIN.fullmatch(digits):
            raise InputError(f'{self.where}: {column} is "{written}"; write a number, such as 12.5')
        return float(digits)


def column_name(title: str) -> str:
    """A column's title in snake_case: "Begin Time (s)" is begin_time_s."""
    return "_".join(re.findall(r"[^\W_]+", unicodedata.normalize("NFKC", title).casefold()))


def read_text(path: Path) -> str:
    """The text of a table or label file."""
    try:
        if path.stat().st_size > MAX_BYTES:
            raise InputError(f"{path} is larger than {MAX_BYTES // 10**6} MB; split it")
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise InputError(f'{path} is not UTF-8 text; save it as "CSV UTF-8"') from None
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None


def has_columns(text: str, required: Sequence[str]) -> bool:
    """Whether the text has a header row with these columns."""
    return _find_header(text, required, {}) is not None


def read_table(path: Path, required: Sequence[str], aliases: Mapping[str, str] | None = None) -> list[Row]:
    """The rows below the first row that names every required column, blank ones left out.

    `aliases` maps other titles to a column's name; one counts only if that name is not present.
    """
    text = read_text(path)
    header = _find_header(text, required, aliases or {})
    if header is None:
        raise InputError(f"{path} needs a header row with the columns {', '.join(required)}")
    separator, header_line, names = header
    for name in names:
        if name and names.count(name) > 1:
            raise InputError(f'{path} line {header_line}: two columns are named "{name}"')

    try:
        body = [
            (line, cells)
            for line, cells in _records(text, separator)
            if line > header_line and any(cells) and not _is_remark(cells)
        ]
    except csv.Error as error:
        raise InputError(f"{path} is not a valid table ({error}); check its quotes") from None
    decimal_comma = shows_decimal_comma([cell for _, cells in body for cell in cells])
    rows = []
    for line, cells in body:
        where = f"{path} line {line}"
        if any(cells[len(names) :]):
            raise InputError(
                f"{where} has more cells than the header; put quotes round a cell that contains {separator!r}"
            )
        if _CONTROL.search("".join(cells)):
            raise InputError(f"{where} holds an invisible control character; type the row again")
        named = {name: cell for name, cell in zip(names, cells, strict=False) if name}
        rows.append(Row(where, named, decimal_comma))
    return rows


def shows_decimal_comma(cells: Sequence[str]) -> bool:
    """Whether some cell, such as 12,5, can only be a number with a decimal comma."""
    return any(_DECIMAL_COMMA.fullmatch(c) and not _EITHER_WAY.fullmatch(c) for c in cells)


def _records(text: str, separator: str) -> Iterator[tuple[int, list[str]]]:
    # Tab-separated programs such as Raven do not quote, so a stray quote mark there is only text.
    # Elsewhere it must be an error: it would swallow the rows after it.
    quoted = separator != "\t" or not text.count('"') % 2
    reader = csv.reader(
        (line.rstrip(" \n") + "\n" for line in io.StringIO(text)),
        delimiter=separator,
        skipinitialspace=True,
        strict=True,
        quoting=csv.QUOTE_MINIMAL if quoted else csv.QUOTE_NONE,
    )
    for cells in reader:
        yield reader.line_num, [cell.strip() for cell in cells]


def _find_header(
    text: str, required: Sequence[str], aliases: Mapping[str, str]
) -> tuple[str, int, list[str]] | None:
    for line, header in enumerate(islice(io.StringIO(text), HEADER_WITHIN_ROWS), 1):
        separator = _separator(header[:_SNIFFED_CHARS])
        cells = next(csv.reader([header[:_SNIFFED_CHARS]], delimiter=separator, skipinitialspace=True), [])
        names = [column_name(cell) for cell in cells]
        for alias, name in aliases.items():
            if alias in names and name not in names:
                names[names.index(alias)] = name
        if set(required) <= set(names):
            return separator, line, names
    return None


def _separator(header: str) -> str:
    """From the header alone: notes above it and decimal commas below would mislead the sniffer."""
    sniffer = csv.Sniffer()
    sniffer.preferred = sorted(SEPARATORS, key=header.count, reverse=True)
    try:
        return sniffer.sniff(header, SEPARATORS).delimiter
    except csv.Error:  # A single column has none.
        return ","


def _is_remark(cells: Sequence[str]) -> bool:
    """A comment, a row of totals or a row of units, as opposed to data."""
    first, *others = (cell for cell in cells if cell)
    if first.startswith("# ") or (first.startswith(("#", "```")) and not others):
        return True
    if column_name(first) in ("total", "totals", "sum"):
        return all(re.fullmatch(r"[-\d.,\s]+", cell) for cell in others)
    return all(_UNIT.fullmatch(cell) for cell in (first, *others))
