from nexus_core.runtime import dispatch
from tests.support import call

ONE, TWO, THREE = (f"tvly-dev-{name}Kq7Zp3Xw9Lm2Vb8N" for name in ("one", "two", "three"))
BRAVE, BRAVE_TWO = (f"BSA{name}Hd5Rt1Yc6Jf4Gs0Ue" for name in ("one", "two"))


def add(ctx, *secrets):
    for secret in secrets:
        call(ctx, "nexus_add_key", provider="tavily" if secret.startswith("tvly") else "brave", secret=secret)


def keys(ctx):
    """Oldest first."""
    return call(ctx, "nexus_list_keys")["items"][::-1]


def statuses(ctx):
    return [key["status"] for key in keys(ctx)]


def configure(ctx, **settings):
    return call(ctx, "nexus_set_search_settings", settings=settings)


def text(ctx, tool, /, **arguments):
    return dispatch.answer(ctx, tool, arguments).text


def titles(result):
    return [item["title"] for item in result["items"]]


def log(ctx, **filters):
    return call(ctx, "nexus_search_usage", **filters)["items"]
