"""Which operations belong to a hub, and which to the machine that the caller sits at."""

from nexus_core.runtime import toolsets

_RECORDS = tuple(
    f"nexus_core.{module}"
    for module in """work. knowledge. insight.about insight.activity insight.brief insight.critique insight.digest
        insight.evolution insight.fleet insight.gaps insight.plan insight.risks""".split()  # noqa: SIM905
)
"""What these modules need of a checkout, they ask the visitor for. A test holds each of their operations to that."""
_SEARCH = "nexus_core.gateway.search."

ANYWHERE = frozenset(("tool_search", "tool_load", "tool_call", "sys_echo"))
"""These need neither a store nor a machine."""

NOT_WHEN_JOINED = ("nexus_purge", "nexus_import", "nexus_import_cc_memories")
"""Here they would change other records than those that the caller sees."""
OWN_STORE = (
    *("nexus_export", "nexus_export_log", "nexus_backup", "nexus_restore", "nexus_index", "nexus_relay"),
    *("nexus_plan_relay", "nexus_ghost_pass", "skill_import", "skill_export", "catalog_install", "nexus_create_token"),
    *("nexus_list_tokens", "nexus_revoke_token", "nexus_add_key", "nexus_import_keys", "nexus_list_keys"),
    *("nexus_search_usage", "nexus_search_usage_summary", "nexus_set_search_settings"),
)
"""These need this machine, and say that the records that they used were not the hub's."""


def is_shared(module: str, effects: tuple[str, ...] | list[str]) -> bool:
    """Whether a joined machine has the hub run it: the records, and the searches that the hub holds keys for."""
    if module.startswith(_SEARCH):
        return set(effects) <= {"read", "write", "network"}
    return module.startswith(_RECORDS) and not toolsets.is_guarded(effects)
