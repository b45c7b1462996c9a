"""Images: where they may come from, and what a provider is sent."""

import base64
import io
import os
from pathlib import Path

import pytest
from PIL import Image

from nexus_core.errors import Forbidden, Invalid
from tests.support import call, nexus
from tests.web.sites import Site, answer


def picture(kind="PNG", size=(40, 20), **options):
    Image.new("RGB", size, "red").save(saved := io.BytesIO(), kind, **options)
    return saved.getvalue()


def sent(models):
    """The media type and the bytes, from where each format's documentation has them."""
    part = models.requests[-1]["messages"][-1]["content"][0]
    if "/messages" in models.paths[-1]:
        assert (part["type"], part["source"]["type"]) == ("image", "base64")
        return part["source"]["media_type"], base64.b64decode(part["source"]["data"])
    kind, _, data = part["image_url"]["url"].removeprefix("data:").partition(";base64,")
    return kind, base64.b64decode(data)


@pytest.mark.parametrize("model", ["sonnet", "mock"])
def test_an_image_reaches_either_format_as_what_it_really_is(ctx, repo, models, model):
    (repo / "shot.png").write_bytes(data := picture("JPEG"))
    models.script("Red.")
    assert call(ctx, "vision_analyze", image="shot.png", prompt="Colour?", model=model)["response"] == "Red."
    assert sent(models) == ("image/jpeg", data) and "Colour?" in models.text()
    assert ("/messages" in models.paths[0]) == (model == "sonnet")


def test_the_model_is_qwen_vl_with_a_dashscope_key_unless_another_is_set(ctx, models, monkeypatch):
    uri = f"data:image/png;base64,{base64.b64encode(picture()).decode()}"
    assert call(ctx, "vision_analyze", image=uri)["model"] == "qwen-vl-max" and "compatible-mode" in models.paths[0]
    monkeypatch.setenv("NEXUS_VISION_MODEL", "eyes")
    assert call(ctx, "vision_analyze", image=uri)["model"] == "eyes" and sent(models) == ("image/png", picture())


def test_a_large_photo_is_turned_upright_scaled_and_stripped(ctx, repo, models):
    exif = Image.Exif()
    exif[0x0112], exif[0x010F] = 6, "A camera"
    (repo / "photo.jpg").write_bytes(picture("JPEG", (4_000, 2_000), exif=exif))
    assert "2000x4000" in call(ctx, "vision_analyze", image="photo.jpg")["warning"]
    got = Image.open(io.BytesIO(sent(models)[1]))
    assert got.size == (866, 1_732) and not got.getexif() and got.getpixel((9, 9))[0] > 250


@pytest.mark.parametrize("kind", ["GIF", "BMP", "TIFF", "WEBP"])
def test_other_formats_become_png(ctx, repo, models, kind):
    (repo / "image").write_bytes(picture(kind))
    call(ctx, "vision_analyze", image="image")
    assert sent(models)[0] == "image/png" and Image.open(io.BytesIO(sent(models)[1])).size == (40, 20)


def test_nothing_is_sent_from_outside_the_workspace_or_that_is_no_image(ctx, repo, models):
    (outside := repo.parent / "private.png").write_bytes(picture())
    os.symlink(outside, repo / "link.png")
    for path in (str(outside), "../private.png", "link.png"):
        with pytest.raises(Forbidden):
            call(ctx, "vision_analyze", image=path)
    (repo / "cut.png").write_bytes(picture()[:60])
    for image in ("README.md", "cut.png", ".", " ", "data:image/png;base64,@@", "data:,x"):
        with pytest.raises(Invalid):
            call(ctx, "vision_analyze", image=image)
    assert not models.requests


def test_a_saved_screenshot_can_be_read_and_nothing_else_in_the_home(ctx, models):
    (saved := Path(ctx.home, "screenshots")).mkdir(parents=True)
    for file in (saved / "a.png", saved.parent / "b.png"):
        file.write_bytes(picture())
    os.symlink(saved.parent / "b.png", saved / "link.png")
    assert call(ctx, "vision_analyze", image=str(saved / "a.png"))["width"] == 40
    for name in ("../b.png", "link.png"):
        with pytest.raises(Forbidden):
            call(ctx, "vision_analyze", image=f"{saved}/{name}")


def test_an_address_is_fetched_under_the_address_policy(ctx, models, monkeypatch):
    with Site() as site:
        site.routes["/a.png"] = answer(picture())
        with pytest.raises(Forbidden):
            call(ctx, "vision_analyze", image=f"{site.url}/a.png")
        assert not site.connections
        monkeypatch.setenv("NEXUS_ALLOWED_ADDRESSES", site.address)
        call(ctx, "vision_analyze", image=f"{site.url}/a.png")
    assert sent(models) == ("image/png", picture())


def test_the_command_finds_a_file_from_a_subfolder(repo, models):
    (repo / "shots").mkdir()
    (repo / "shots" / "a.png").write_bytes(picture())
    assert nexus("agent", "look", "a.png", "what", "colour?", cwd=repo / "shots").stdout.startswith("Ready.\n")
    assert sent(models)[1] == picture() and "what colour?" in models.text()
