"""What the Matplotlib figures share: their canvas, and lettering that shows any name as it is written."""

from matplotlib import font_manager
from matplotlib.figure import Figure
from matplotlib.text import Text

FONT = "DejaVu Sans"


def new_figure(width_in: float = 6.5, height_in: float = 3.5) -> Figure:
    """A figure that pyplot does not know of, so that making one changes no global state."""
    return Figure((width_in, height_in), dpi=150, layout="constrained")


def finish(figure: Figure) -> Figure:
    """Call last. Turns off `$` mathematics, and adds installed fonts for characters that the default lacks."""
    for axes in figure.axes:
        axes.spines[[side for side in ("top", "right") if side in axes.spines]].set_visible(False)
        # Tick labels have no text until they are asked for.
        axes.get_xticklabels()
        axes.get_yticklabels()
    texts = [text for text in figure.findobj(Text) if "\\mathdefault" not in text.get_text()]
    families = _families({ord(letter) for text in texts for letter in text.get_text() if letter.isprintable()})
    for text in texts:
        text.set(parse_math=False, fontfamily=families)
    return figure


def _families(characters: set[int]) -> list[str]:
    upright = (font for font in font_manager.fontManager.ttflist if font.style == "normal" and font.weight == 400)
    fonts = sorted(upright, key=lambda font: (font.name != FONT, "Sans" not in font.name, font.name))
    families = []
    for font in fonts:
        if not characters:
            break
        if "Last Resort" not in font.name:
            face = font_manager.get_font(font.fname)
            if covered := {character for character in characters if face.get_char_index(character)}:
                families.append(font.name)
                characters = characters - covered
    return families or [FONT]
