"""Turning an image into one that every provider accepts."""

import io
import warnings
from typing import NamedTuple

from nexus_core.adapters import extras
from nexus_core.adapters.model_types import Image
from nexus_core.errors import Invalid

PIXEL_LIMIT = 80_000_000
SENT_PIXELS = 1_500_000
"""At about 750 pixels a token, this is what a budget reserves for an image."""
_LONGEST_SIDE = 7_900
_SENT_BYTES = 3_500_000
"""Anthropic takes 5 MB of base64."""
_FORMATS = ("PNG", "JPEG", "WEBP", "GIF", "BMP", "TIFF")


class Picture(NamedTuple):
    image: Image
    size: tuple[int, int]
    original_size: tuple[int, int]


def prepare(data: bytes) -> Picture:
    """PNG or JPEG, upright, within the limits, and without EXIF data, which can say where a photo was taken."""
    extras.need("models")
    from PIL import Image as Pillow
    from PIL import ImageOps

    too_large = Invalid(f"image has more than {PIXEL_LIMIT:,} pixels.", "Crop it or scale it down.")
    try:
        with warnings.catch_warnings(action="ignore"):
            opened = Pillow.open(io.BytesIO(data), formats=_FORMATS)
        if opened.width * opened.height > PIXEL_LIMIT:
            raise too_large
        picture = ImageOps.exif_transpose(opened)
        original = picture.size
        scale = min(1, (SENT_PIXELS / (picture.width * picture.height)) ** 0.5, _LONGEST_SIDE / max(original))
        plain = opened.format == "PNG" or (opened.format == "JPEG" and opened.mode != "CMYK")
        if plain and scale == 1 and len(data) <= _SENT_BYTES and not opened.getexif():
            return Picture(Image(data, f"image/{opened.format}".lower()), original, original)
        size = max(1, int(picture.width * scale)), max(1, int(picture.height * scale))
        picture = picture.convert("RGBA").resize(size, Pillow.Resampling.LANCZOS)
    except Pillow.DecompressionBombError:
        raise too_large from None
    except (OSError, ValueError, SyntaxError, EOFError):
        raise Invalid("image is damaged, or is not an image.", f"Use one of: {', '.join(_FORMATS)}.") from None
    flat = Pillow.new("RGB", size, "white")
    flat.paste(picture, mask=picture)
    # PNG keeps the text of a screenshot sharp. A photo may only fit as JPEG.
    for kind in ("PNG", "JPEG"):
        flat.save(saved := io.BytesIO(), kind, quality=90)
        if saved.tell() <= _SENT_BYTES:
            break
    return Picture(Image(saved.getvalue(), f"image/{kind.lower()}"), size, original)
