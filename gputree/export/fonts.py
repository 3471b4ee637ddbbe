"""Finds installed fonts for the characters that Matplotlib's own font lacks."""

from collections.abc import Iterable
from contextlib import suppress
from functools import lru_cache

from matplotlib import font_manager, rcParams
from matplotlib.ft2font import FT2Font


def _lacking(font: FT2Font, characters: Iterable[str]) -> frozenset[str]:
    return frozenset(c for c in characters if not font.get_char_index(ord(c)))


@lru_cache(maxsize=32)
def _families_with(characters: frozenset[str]) -> list[str]:
    manager, found = font_manager.fontManager, []
    # Matplotlib's list is from its first run, and so lacks the fonts installed since.
    known = {entry.fname for entry in manager.ttflist}
    for path in sorted(known.union(font_manager.findSystemFonts())):
        with suppress(OSError, RuntimeError):  # As Matplotlib skips files that it cannot use.
            font = FT2Font(path)
            # A "last resort" font claims every character, and draws a placeholder.
            usable = font.scalable and "lastresort" not in font.family_name.lower().replace(" ", "")
            if usable and (lacking := _lacking(font, characters)) != characters:
                found.append(
                    (len(lacking), font.style_name != "Regular", path, font.family_name, lacking)
                )
    families = []
    for *_, path, family, lacking in sorted(found):
        if characters - lacking:
            if path not in known:
                manager.addfont(path)
            families.append(family)
            characters &= lacking
    return families


def families_for(texts: Iterable[str]) -> list[str]:
    """Return the configured font families, and after them any that these texts need."""
    usual = font_manager.get_font(font_manager.findfont(font_manager.FontProperties()))
    lacking = _lacking(usual, set("".join(texts)))
    return [*rcParams["font.family"], *(_families_with(lacking) if lacking else [])]
