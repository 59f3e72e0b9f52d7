"""Ending a refusal's cause in the same way in the terminal and on pages."""


def as_sentence(cause: str) -> str:
    """Many a cause ends in a library's words, without a full stop. A list of lines needs none."""
    return cause if "\n" in cause or cause.endswith((".", "?", "!", "?)")) else f"{cause}."
