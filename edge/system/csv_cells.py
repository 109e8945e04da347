"""Text that stays text in a spreadsheet or a terminal."""


def safe_cell(text: str) -> str:
    """A leading apostrophe keeps a spreadsheet from running the cell as a formula."""
    risky = text.startswith(("\t", "\r", "\n")) or text.lstrip().startswith(("=", "+", "-", "@"))
    return f"'{text}" if risky else text


def one_line(text: str) -> str:
    """Without tabs, line breaks or terminal escapes."""
    return text if text.isprintable() else "".join(char if char.isprintable() else " " for char in text)
