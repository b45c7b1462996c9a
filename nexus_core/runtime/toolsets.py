"""Which operations an agent sees, and which it may run."""

from collections.abc import Collection

from nexus_core.errors import Forbidden
from nexus_core.runtime.settings import Settings
from nexus_core.store.fields import Choice

VIEWS = {
    "core": """nexus_brief nexus_search nexus_get nexus_create_task nexus_update_task nexus_complete_task
        nexus_list_tasks nexus_claim_task nexus_record_decision nexus_update_decision nexus_link_decisions
        nexus_check_guard nexus_why nexus_store_memory nexus_recall_memory nexus_push_thought nexus_pop_thought
        nexus_update_handover nexus_log_session nexus_fuel nexus_optimize_tokens tool_search tool_load tool_call""",
    "cartographer": """nexus_brief nexus_get_plan nexus_check_guard nexus_search nexus_get_critique nexus_predict_gaps
        nexus_get_blast_radius nexus_ask_overseer nexus_version nexus_read_handover nexus_list_tasks
        nexus_list_decisions nexus_list_thoughts nexus_list_sessions nexus_record_decision nexus_update_decision
        nexus_push_thought nexus_pop_thought nexus_log_usage nexus_create_task nexus_complete_task nexus_delete_task
        nexus_update_task nexus_log_activity nexus_log_session nexus_link_decisions nexus_update_handover
        nexus_import_cc_memories nexus_ask_overseer_start nexus_get_overseer_result nexus_propose_edges
        nexus_bridge_session nexus_fleet_overview nexus_calendar_runway""",
    "prime": """nexus_store_memory nexus_recall_memory nexus_memory_stats nexus_optimize_tokens nexus_mindkit_check
        nexus_ghost_pass nexus_spawn_workers nexus_audit_evolution""",
    "nero": """nero_spawn nero_ask nero_broadcast nero_status nero_memory_write nero_memory_read nero_memory_dump
        nero_kill nero_reset nero_configure""",
    "search": """tavily_search tavily_extract tavily_crawl tavily_map tavily_research brave_web_search
        brave_local_search""",
    "read-files": "fs_read fs_list fs_search",
    "reasoning": "reason_tot reason_react reason_plan reason_reflect reason_reflect_single",
}
"""Toolsets that pick operations from several others."""


def chosen(settings: Settings, names: Collection[str] | None = None) -> frozenset[str]:
    """The toolsets that the user enabled for agents: these, or else those in the settings."""
    enabled = frozenset(names or settings.words("toolsets", "core"))
    reasoning = Choice("native", "simulated").clean("The setting reasoning", settings.value("reasoning", "native"))
    return enabled | {"reasoning"} if reasoning == "simulated" and "core" in enabled else enabled


def lent(enabled: frozenset[str] | None) -> frozenset[str] | None:
    """The toolsets of a model agent that a caller asks. Whoever enabled agents agreed to their reading files."""
    return enabled | {"read-files"} if enabled and enabled & {"agents", "nero", "reasoning"} else enabled


def is_listed(enabled: Collection[str], name: str, toolset: str) -> bool:
    named = "all" in enabled or toolset in enabled or name in enabled
    return named or any(name in VIEWS.get(view, "").split() for view in enabled)


def is_guarded(effects: Collection[str]) -> bool:
    """Whether it does more than read or undoably write Nexus's own records."""
    return not set(effects) <= {"read", "write"}


def require(enabled: Collection[str] | None, name: str, toolset: str, effects: Collection[str]) -> None:
    if enabled is not None and is_guarded(effects) and not is_listed(enabled, name, toolset):
        wanted = ",".join([*(sorted(enabled) if 0 < len(enabled) < 10 else ["core"]), toolset])
        raise Forbidden(
            f"{name} is in the toolset {toolset}, which is not enabled.",
            f"Only the user can enable it, with `nexus mcp --toolsets {wanted}` or toolsets in config.toml.",
        )
