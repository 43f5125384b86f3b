"""Scaling images down to what every vendor takes."""

import asyncio
import io
from dataclasses import replace

from inbox.agent.llm.shapes import ChatMessage, Image, Prompt

# Anthropic's limits are the tightest: 5 MB in base64, and it scales anything with a longer side down.
_LONGEST_SIDE = 1568
_MOST_BYTES = 3_500_000
_MOST_PIXELS_TO_DECODE = 50_000_000
# Gemini takes no GIF, and OpenAI no animated one. A phone's JPEG with a second picture inside is an "MPO".
_SENT_AS_THEY_ARE = ("JPEG", "PNG", "WEBP")
_TOO_LARGE = "\n(An attached image has too many pixels to be shown.)"


async def scaled(prompt: Prompt) -> Prompt:
    if not any(message.images for message in prompt.messages):
        return prompt
    return replace(prompt, messages=await asyncio.to_thread(list, map(_with_scaled_images, prompt.messages)))


def _with_scaled_images(message: ChatMessage) -> ChatMessage:
    images = [_scale(image) for image in message.images]
    note = _TOO_LARGE if None in images else ""
    return message._replace(text=message.text + note, images=tuple(filter(None, images)))


def _scale(image: Image) -> Image | None:
    """Scale an image down if need be. Returns None if decoding it would take too much memory."""
    import PIL.Image
    import PIL.ImageOps

    try:
        with PIL.Image.open(io.BytesIO(image.data), formats=("JPEG", "PNG", "WEBP", "GIF")) as original:
            small = max(original.size) <= _LONGEST_SIDE and len(image.data) <= _MOST_BYTES
            if small and original.format in _SENT_AS_THEY_ARE:
                return Image(original.get_format_mimetype() or image.media_type, image.data)
            original.draft("RGB", (_LONGEST_SIDE, _LONGEST_SIDE))
            if original.width * original.height > _MOST_PIXELS_TO_DECODE:
                return None
            upright = PIL.ImageOps.exif_transpose(original)
            if upright.mode == "I;16":  # Converting would clip its greys to white.
                upright = upright.point(lambda grey: grey / 256)
            picture = upright.convert("RGBA")
    except PIL.Image.DecompressionBombError:
        return None
    except (OSError, ValueError, SyntaxError):
        return image  # The vendor may be able to read it, and says so if not.
    picture.thumbnail((_LONGEST_SIDE, _LONGEST_SIDE))
    on_white = PIL.Image.new("RGB", picture.size, "white")
    on_white.paste(picture, mask=picture)
    on_white.save(encoded := io.BytesIO(), "JPEG", quality=85)
    return Image("image/jpeg", encoded.getvalue())
