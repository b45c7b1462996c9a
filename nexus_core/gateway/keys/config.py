"""The gateway's settings. All but the hub's are read for each call, so a change needs no restart."""

import os
import re
from collections.abc import Callable
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from nexus_core.adapters import config_file
from nexus_core.errors import Invalid
from nexus_core.gateway.access import audit
from nexus_core.masking import bare_urls
from nexus_core.runtime.context import Context
from nexus_core.runtime.operation import Result, operation
from nexus_core.runtime.settings import Settings
from nexus_core.store.fields import Choice, Field, Number, shown
from nexus_core.text import one_line


class _Amount(Number):
    def __init__(self, low: float, high: float) -> None:
        super().__init__(low, high, whole=False)

    def clean(self, name: str, value: Any) -> float:
        try:
            number = float(str(value))
        except ValueError:
            raise Invalid(f"{name} cannot be {shown(value)}.", "Use a number.") from None
        super().clean(name, number)
        return number if number % 1 else int(number)


class _Switch(Field):
    def clean(self, name: str, value: Any) -> bool:
        on = ("true", "yes", "on", "1")
        return Choice(*on, "false", "no", "off", "0").clean(name, value) in on


class _Address(Field):
    def clean(self, name: str, value: Any) -> str:
        url = str(value).strip()
        try:
            parts = urlsplit(url)
            if parts.scheme in ("http", "https") and parts.hostname and parts.port != 0 and not parts.username:
                return url
        except ValueError:
            pass
        raise Invalid(f"{name} cannot be {shown(bare_urls(url))}.", "Use an http or https address with no password.")


class _List(Field):
    """Kept as one string with commas, which is how its readers also take it from a variable."""

    def __init__(self, check: Callable[[str], object] = str) -> None:
        self._check = check

    def clean(self, name: str, value: Any) -> str:
        text = ",".join(map(str, value)) if isinstance(value, list) else str(value)
        items = [item.strip() for item in re.split("[,;]", text) if item.strip()]
        for item in items:
            self._check(item)
        return ", ".join(items)


def _reachable(text: str) -> None:
    from nexus_core.gateway.web import addresses

    addresses.entry(text)


class _Rate(Field):
    def clean(self, name: str, value: Any) -> int | str:
        text = str(value).strip()
        if text and not (text.isdecimal() and len(text) < 13 and int(text)):
            raise Invalid(f"{name} cannot be {shown(text)}.", "Use a whole number above 0.")
        return int(text) if text else ""


class Setting(NamedTuple):
    variable: str
    """Its name in mcp-nexus, if it has one."""
    default: Any
    field: Field
    about: str


_MS = _Amount(0, 86_400_000)
_TIMEOUT = _Amount(1, 3_600_000)
_SHARE = _Amount(0, 1)
SETTINGS = {
    "search_source_mode": Setting(
        "SEARCH_SOURCE_MODE",
        "brave_prefer_tavily_fallback",
        Choice("tavily_only", "brave_only", "combined", "brave_prefer_tavily_fallback"),
        "Who answers web_search and the two brave_* tools",
    ),
    "key_selection_strategy": Setting(
        "TAVILY_KEY_SELECTION_STRATEGY", "round_robin", Choice("round_robin", "random"), "How a key is picked"
    ),
    "research_enabled": Setting("", True, _Switch(), "Whether tavily_research is offered"),
    "search_cache_seconds": Setting("", 300, _Amount(0, 86_400), "How long a repeat is free; 0 turns the cache off"),
    "search_max_retries": Setting("MCP_MAX_RETRIES", 2, _Amount(0, 10), "Further tries after a server's fault"),
    "key_cooldown_ms": Setting("MCP_COOLDOWN_MS", 60_000, _MS, "Rest after a rate limit that names no time"),
    "search_log_mode": Setting(
        "TAVILY_USAGE_LOG_MODE", "preview", Choice("none", "hash", "preview", "full"), "What is logged of a query"
    ),
    "search_log_sample_rate": Setting("TAVILY_USAGE_SAMPLE_RATE", 1, _SHARE, "The share of calls that is logged"),
    "search_log_days": Setting("TAVILY_USAGE_RETENTION_DAYS", 0, _Amount(0, 36_500), "Days kept; 0 is no limit"),
    "search_log_cleanup_probability": Setting(
        "TAVILY_USAGE_CLEANUP_PROBABILITY", 1, _SHARE, "The chance that a call drops older rows"
    ),
    "tavily_base_url": Setting("TAVILY_BASE_URL", "https://api.tavily.com", _Address(), "Tavily's address"),
    "tavily_max_qps": Setting("", 0, _Amount(0, 10_000), "Requests a second for each key; 0 is no limit"),
    "tavily_max_queue_ms": Setting("", 30_000, _MS, "The longest wait for a Tavily key"),
    "tavily_poll_ms": Setting("", 2_000, _TIMEOUT, "The first wait for a research report"),
    "tavily_credits_min_remaining": Setting(
        "TAVILY_CREDITS_MIN_REMAINING", 1, _Amount(0, 10**9), "A key rests with this many credits or fewer"
    ),
    "tavily_credits_cooldown_ms": Setting("TAVILY_CREDITS_COOLDOWN_MS", 300_000, _MS, "How long it then rests"),
    "tavily_credits_cache_ttl_ms": Setting("TAVILY_CREDITS_CACHE_TTL_MS", 300_000, _MS, "Time between credit checks"),
    "tavily_credits_refresh_lock_ms": Setting(
        "TAVILY_CREDITS_REFRESH_LOCK_MS", 15_000, _MS, "How long one check keeps others from starting"
    ),
    "tavily_credits_refresh_timeout_ms": Setting(
        "TAVILY_CREDITS_REFRESH_TIMEOUT_MS", 5_000, _TIMEOUT, "The time limit of a check"
    ),
    "brave_base_url": Setting("BRAVE_BASE_URL", "https://api.search.brave.com/res/v1", _Address(), "Brave's address"),
    "brave_max_qps": Setting(
        "BRAVE_MAX_QPS", 0, _Amount(0, 10_000), "Requests a second for each key; 0 starts at 1 and follows Brave"
    ),
    "brave_min_interval_ms": Setting("BRAVE_MIN_INTERVAL_MS", 0, _MS, "Time between requests, in place of that rate"),
    "brave_max_queue_ms": Setting("BRAVE_MAX_QUEUE_MS", 30_000, _MS, "The longest wait for a Brave key"),
    "brave_overflow": Setting(
        "BRAVE_OVERFLOW",
        "fallback_to_tavily",
        Choice("fallback_to_tavily", "queue", "error"),
        "What happens past that wait",
    ),
    "brave_http_timeout_ms": Setting("BRAVE_HTTP_TIMEOUT_MS", 20_000, _TIMEOUT, "The time limit of a request"),
    "duckduckgo_url": Setting("", "https://html.duckduckgo.com/html/", _Address(), "The page behind keyless search"),
    "allowed_addresses": Setting("", "", _List(_reachable), "Addresses that are always reached, with commas"),
    "allow_private_addresses": Setting("", False, _Switch(), "Whether agents reach loopback and private networks"),
    "allow_public_addresses": Setting("", True, _Switch(), "Whether agents reach public addresses that are not listed"),
    "web_timeout": Setting("", 30, _Amount(0.1, 600), "Seconds for a request, or for a step in a browser"),
    "github_url": Setting("", "https://api.github.com", _Address(), "GitHub's API, or an Enterprise Server's"),
    "allowed_hosts": Setting("", "", _List(), "The names that the hub answers to, from its next start"),
    "allowed_origins": Setting("", "", _List(), "Web origins that may call the hub, from its next start"),
    "hub_token_rate": Setting(
        "MCP_RATE_LIMIT_PER_MINUTE", "", _Rate(), "Requests a minute for each token, from the hub's next start"
    ),
    "hub_total_rate": Setting(
        "MCP_GLOBAL_RATE_LIMIT_PER_MINUTE", "", _Rate(), "Requests a minute in all, from the hub's next start"
    ),
    "hub_reveal_rate": Setting(
        "ADMIN_KEY_REVEAL_RATE_LIMIT_PER_MINUTE", 20, _Rate(), "Key reveals a minute, from the hub's next start"
    ),
}
_VARIABLE_IS_DEFAULT = ("search_source_mode", "key_selection_strategy")
"""mcp-nexus lets its administrator override these two variables while it runs."""


class Config:
    def __init__(self, ctx: Context) -> None:
        self._settings = Settings(ctx.home)

    def __getitem__(self, name: str) -> Any:
        source, value = self.find(name)
        return SETTINGS[name].field.clean(source if source.isupper() else f"The setting {name}", value)

    def seconds(self, name: str) -> float:
        return self[name] / 1000

    def find(self, name: str) -> tuple[str, Any]:
        """Where the value comes from, and the value as it is written there."""
        setting, own = SETTINGS[name], f"NEXUS_{name.upper()}"
        if os.environ.get(own):
            return own, os.environ[own]
        places = [(setting.variable, os.environ.get(setting.variable)), ("config.toml", self._settings.value(name))]
        for source, value in places[::-1] if name in _VARIABLE_IS_DEFAULT else places:
            if value is not None and str(value).strip():
                return source, value
        return "default", setting.default


def _text(result: Result) -> str:
    items = [item for item in result["items"] if item["name"] in result.get("changed", (item["name"],))]
    return "\n".join(
        one_line(
            f"{item['name']} = {str(item['value']).lower() if isinstance(item['value'], bool) else item['value']}"
            + (f" (from {item['source']})" if item["source"] != "default" else "")
            + f"  # {item['problem'] or item['about']}",
            400,
        )
        for item in items
    )


@operation("nexus_search_settings", "read", toolset="admin", text=_text, atomic=False)
def show(ctx: Context) -> Result:
    """Show the settings of web search, its key pool, fetching and the hub, with their sources. Only the user may."""
    audit.require_person(ctx, "see the search settings")
    config, items = Config(ctx), []
    for name, setting in SETTINGS.items():
        try:
            value, problem = config[name], ""
        except Invalid as error:
            value, problem = None, str(error)
        items.append(
            {
                "name": name,
                "value": value,
                "source": config.find(name)[0],
                "problem": problem,
                "default": setting.default,
                "choices": list(getattr(setting.field, "options", ())),
                "variable": setting.variable,
                "about": setting.about,
            }
        )
    return {"items": items, "total": len(items), "values": {item["name"]: item["value"] for item in items}}


@operation("nexus_set_search_settings", "write", toolset="admin", text=_text, atomic=False)
def change(ctx: Context, *, settings: dict[str, Any]) -> Result:
    """Change settings of web search, its key pool, fetching and the hub. Only the user may.

    Args:
        settings: Names from nexus_search_settings, with their values. null or an empty value restores the default.
    """
    audit.require_person(ctx, "change the search settings")
    if not settings:
        raise Invalid("settings is empty.", "Name a setting and its value.")
    names = {setting.variable.lower(): name for name, setting in SETTINGS.items() if setting.variable}
    changes: Result = {}
    for given, value in settings.items():
        name = given.strip().lower().replace("-", "_")
        if (name := names.get(name, name)) not in SETTINGS:
            raise Invalid(f"There is no gateway setting {shown(given)}.", "List them with `nexus keys settings`.")
        changes[name] = None if value in (None, "") else SETTINGS[name].field.clean(name, value)
    config_file.save(ctx.settings.path, changes)
    ctx.settings = Settings(ctx.home)
    audit.record(ctx, "settings.update", **changes)
    for name, value in changes.items():
        if value is not None and (source := Config(ctx).find(name)[0]).isupper():
            ctx.warnings.append(f"{source} is set, and wins over what was saved.")
    return show(ctx) | {"changed": list(changes)}
