import pytest

from nexus_core.adapters import checkouts
from nexus_core.errors import Invalid, Unavailable
from tests.support import commit, git, make_repo


def test_a_fetch_follows_the_source_and_a_failed_one_keeps_the_copy(tmp_path, ctx):
    source = make_repo(tmp_path / "shared rules")
    url = source.as_uri()
    assert checkouts.cached(ctx.home, url) is None
    for text in ("one", "two", "three"):
        head = commit(source, text, {"rule.md": text})
        copy = checkouts.fetch(ctx.home, url)
        assert (copy.commit, (copy.folder / "rule.md").read_text()) == (head, text)
    assert sum(each.is_dir() for each in copy.folder.parent.iterdir()) == 2
    source.rename(tmp_path / "gone")
    with pytest.raises(Unavailable, match="cannot be fetched"):
        checkouts.fetch(ctx.home, url)
    assert (checkouts.cached(ctx.home, url).folder / "rule.md").read_text() == "three"


def test_a_tag_is_picked_and_links_become_plain_files(tmp_path, ctx):
    source = make_repo(tmp_path / "rules")
    (tmp_path / "private.md").write_text("mine")
    (source / "link.md").symlink_to(tmp_path / "private.md")
    commit(source, "Link")
    git(source, "tag", "v1")
    commit(source, "Later", {"later.md": "x"})
    folder = checkouts.fetch(ctx.home, f"{source.as_uri()}#v1").folder
    assert sorted(file.name for file in folder.iterdir()) == ["README.md", "link.md"]
    assert not (folder / "link.md").is_symlink()


@pytest.mark.parametrize("url", ["--upload-pack=x", "ext::sh -c true", "-o@host:path", "rules", ""])
def test_what_is_no_url_never_reaches_git(ctx, url):
    with pytest.raises(Invalid, match="not a git URL"):
        checkouts.fetch(ctx.home, url)


def test_a_login_is_left_out_of_the_label():
    assert checkouts.label("https://t0ken@git.invalid/a/b.git#v1") == "https://git.invalid/a/b.git#v1"
