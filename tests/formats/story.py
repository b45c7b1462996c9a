"""A short stretch of work that leaves something in every table, and in each file that the home keeps."""

from pathlib import Path

from nexus_core.automation import upkeep
from nexus_core.automation.runs import choice
from nexus_core.gateway.proxy import saved
from tests import client_logs
from tests.automation.support import until
from tests.embedding_api import KEY, EmbeddingApi
from tests.formats.frozen import REMOTE
from tests.hubs import serving
from tests.models import say, use
from tests.support import call, commit, git, hook, nexus, write
from tests.team.test_proposals import for_all

TEXT = "Đà Lạt → 東京 ✅ 订单缓存, don't\nforget"


def tell(ctx, folder, models, monkeypatch):
    """Returns the made-up secrets, and the address that the hub had."""
    repo, home = Path(ctx.cwd), Path(ctx.home)
    git(repo, "remote", "add", "origin", REMOTE)
    commit(repo, "Plant", {"rows.py": "def rows():\n    return 12\n"})
    write(home, {"config.toml": 'lease_minutes = 45\ntheme = "plum"\n\n[keys]\n"task.new" = "N"\n'})
    write(home, {"themes/plum.toml": 'primary = "#8e4585"\n'})
    _work(ctx, folder)
    _knowledge(ctx, monkeypatch)
    _clients(ctx, folder)
    _agents(ctx, models)
    _automation(ctx)
    secrets = _gateway(ctx, folder, monkeypatch)
    _last(ctx, folder)
    return secrets, _hub(ctx, folder, secrets)


def _work(ctx, folder):
    call(ctx, "nexus_create_task", title="Net the cherries", description=TEXT, priority=2, tags=["summer"])
    call(ctx, "nexus_create_task", title="Pick the cherries", depends_on=[1])
    call(ctx, "nexus_create_task", title="Paint the gate", project="farmyard")
    call(ctx.derive(actor="claude:wren"), "nexus_claim_task", id=1)
    call(ctx, "nexus_update_task", id=1, note="The starlings come at dawn")
    call(ctx, "nexus_push_thought", text="Order more netting", related_task_id=1)
    call(ctx, "nexus_log_session", summary="Measured the rows", blockers=["The ladder is broken"])
    call(ctx, "nexus_log_activity", message="Walked the boundary")
    call(ctx, "nexus_update_handover", content="Start with the east rows")
    call(ctx, "nexus_update_handover", content="Start with the west rows")
    call(ctx, "task_checkpoint", task_id=1, summary="Half the rows are netted", state={"row": 6})
    call(ctx, "context_save", name="evening", summary="Before the rain")
    write(folder, {"memory.jsonl": '{"type":"entity","name":"Morello","entityType":"tree","observations":["sour"]}\n'})
    call(ctx, "nexus_import", kind="mcp-memory", path=str(folder / "memory.jsonl"))
    write(Path(ctx.cwd), {"old.txt": "Last year's yield\n"})
    call(ctx, "fs_delete", path="old.txt")


def _knowledge(ctx, monkeypatch):
    call(ctx, "nexus_record_decision", decision="Water the rows at night", rationale="Less is lost", files=["rows.py"])
    call(ctx, "nexus_record_decision", decision="Water the rows at noon", alternatives=["At dusk"], confidence=0.5)
    call(ctx, "nexus_store_memory", content="The pump is on circuit 4")
    call(ctx, "nexus_supersede_memory", id=1, content="The pump is on circuit 7")
    call(ctx, "mem_store", key="yield", value={"kilos": 410})
    call(ctx, "memory_episodic_store", situation="A late frost", action="Lit the burners", outcome="No loss")
    call(ctx, "nexus_recall_memory", query="pump circuit")
    call(ctx, "nexus_why", path="rows.py")
    call(ctx, "skill_save", name="prune", description="Prune a tree", instructions="Cut in winter.")
    call(ctx, "skill_save", name="prune", instructions="Cut {{tree}} in summer.")
    call(ctx, "agent_create", name="grower", description="Knows fruit", instructions="Answer briefly.")
    api = EmbeddingApi()
    api.width = 16
    with monkeypatch.context() as patch:
        for name, value in {"MODE": "api", "URL": api.url, "MODEL": "topics", "KEY": KEY}.items():
            patch.setenv(f"NEXUS_EMBED_{name}", value)
        call(ctx, "nexus_index")
    api.shutdown()
    api.server_close()


def _clients(ctx, folder):
    repo = Path(ctx.cwd)
    call(ctx, "nexus_log_usage", session_percent=4, reset_in_minutes=90, plan="max5", timezone="Europe/Lisbon")
    hook("SessionStart", source="startup")
    hook("UserPromptSubmit", prompt="Count the rows")
    hook("PostToolUse", tool_name="Edit", tool_input={"file_path": str(repo / "rows.py")})
    call(ctx.derive(actor="claude:wren"), "nexus_optimize_tokens", task="count the rows")
    client_logs.append(client_logs.claude_log(folder / "home"), client_logs.claude_reply("one", 210))
    call(ctx, "nexus_spend", project="*")
    choice.ran_dry(ctx, "gemini", None)


def _agents(ctx, models):
    call(ctx, "nero_spawn", name="scout", role="Looks for pests")
    call(ctx, "nexus_grant_agent", agent="scout", grants=["write"])
    models.script(use("read_file", path="README.md"), "No aphids.", say("Finish task:1 first."), for_all("contradicts"))
    call(ctx, "nero_ask", agent="scout", message="Any aphids?")
    call(ctx, "nexus_ask_overseer", question="What comes next?")
    call(ctx, "nexus_find_contradictions")


def _automation(ctx):
    task = call(ctx, "nexus_create_task", title="Label the rows")
    call(ctx, "nexus_run_task", task_id=task["id"], command="touch labels", check="true", wait=120)
    steps = [
        {"id": "first", "tool": "nexus_add_note", "arguments": {"text": "Harvest announced"}},
        {"id": "approve", "ask": "Is it ripe?", "needs": ["first"]},
        {"id": "last", "tool": "nexus_add_note", "arguments": {"text": "Harvest begun"}, "needs": ["approve"]},
    ]
    call(ctx, "workflow_create", name="harvest", steps=steps)
    assert call(ctx, "workflow_execute", name="harvest", wait=120)["status"] == "waiting"
    call(ctx, "schedule", name="new-year", cron="0 0 1 1 *", tool="nexus_version", timezone="UTC")
    upkeep.run_due(ctx)
    call(ctx, "nexus_stop_workers")
    until(lambda: not call(ctx, "nexus_list_workers")["items"])


def _gateway(ctx, folder, monkeypatch):
    secrets = {"search": "tvly-made-up", "header": "also-made-up"}
    call(ctx, "nexus_add_key", provider="tavily", secret=secrets["search"], label="team")
    call(ctx, "tavily_search", query="cherry netting")
    secrets["access"] = call(ctx, "nexus_create_token", name="laptop")["token"]
    # Connecting for real would seal an address of this machine where it cannot be replaced.
    launch = saved.Launch([], {}, "", "https://tools.example.invalid/mcp", {"X-Key": secrets["header"]})
    saved.add(
        ctx, saved.draft(ctx, "weather", launch, everywhere=True) | {"offer": {"tools": [], "set_aside": []}}, None
    )
    write(folder, {"catalog/agents/beekeeper.md": "---\ndescription: Keeps the hives\n---\nMind the queen.\n"})
    monkeypatch.setenv("NEXUS_CATALOG_SOURCES", str(folder / "catalog"))
    call(ctx, "catalog_fetch")
    return secrets


def _last(ctx, folder):
    """The newest task is deleted, so its id is known only to the sequence and the journal."""
    repo = Path(ctx.cwd)
    git(repo, "worktree", "add", "-q", "-b", "pears", folder / "pears")
    write(repo, {"rows.py": "PLUMS = 1\n"})
    write(folder / "pears", {"rows.py": "PEARS = 1\n"})
    call(ctx, "nexus_find_overlaps")
    call(ctx, "nexus_delete_task", id=call(ctx, "nexus_create_task", title="Fell the old quince")["id"])


def _hub(ctx, folder, secrets):
    """The home is the hub of another machine, and then the member of a hub that has gone away."""
    with serving(folder) as hub:
        member = {"NEXUS_HOME": str(folder / "laptop"), "NEXUS_URL": hub.url, "NEXUS_TOKEN": secrets["access"]}
        hook("UserPromptSubmit", "otter", env=member, prompt="Mend the fence")
        call(ctx, "nexus_join_hub", url=hub.url, token=secrets["access"])
    nexus("hook", stdin='{"hook_event_name": "UserPromptSubmit", "session_id": "wren", "prompt": "And the plums"}')
    call(ctx, "nexus_export", path=str(folder / "export.json"))
    return hub.url.removeprefix("http://")
