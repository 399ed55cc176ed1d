"""Styled text for screens."""

Piece = str | tuple[str, str]  # This is plain text, or text with a style: `bold`, `dim`, a colour, or several.
_COLOURS = {
    "green": ("accepted", "adopted", "merged", "released", "ready", "kept", "better"),
    "red": ("rejected", "failed", "retracted", "discarded", "overturned", "reverted", "declined", "worse"),
    "yellow": ("waiting", "unresolved", "inconclusive", "sent_back", "unclear"),
}
_STATE_STYLES = {state: colour for colour, states in _COLOURS.items() for state in states}


def state(word: str | None) -> Piece:
    """Colour a status word by whether it is good, bad or undecided."""
    return (word or "").replace("_", " "), _STATE_STYLES.get(word or "", "")
