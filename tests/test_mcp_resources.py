import re

import pytest
from mcp import Client, MCPError

from nexus_core.runtime import catalog
from nexus_tui.mcp_server.prompts import PROMPTS
from nexus_tui.mcp_server.resources import VIEWS
from nexus_tui.mcp_server.server import build
from tests.support import call, write


async def read(client, name):
    (content,) = (await client.read_resource(f"nexus://{name}")).contents
    return content.text


async def prompt(client, name, /, **arguments):
    (message,) = (await client.get_prompt(name, arguments)).messages
    return message.content.text


def test_every_tool_that_is_named_exists():
    named = {tool for view in VIEWS.values() for tool in view.tools}
    named |= set(re.findall(r"`(\w+)`", str([each.steps for each in PROMPTS.values()])))
    named |= set(re.findall(r"\b(?:nexus|tool)_\w+", PROMPTS["prompt_nexus_system"].opening))
    assert named - catalog.entries().keys() == set()


@pytest.mark.parametrize("mode", ["auto", "legacy"])
async def test_the_resources_show_the_live_state(ctx, mode):
    call(ctx, "nexus_create_task", title="Prune")
    call(ctx, "nexus_store_memory", content="The kiln runs on port 6100")
    call(ctx, "skill_save", name="grafting", description="Graft a tree", instructions="Cut and bind")
    async with Client(build(["core"]), mode=mode) as client:
        found = {each.name: await read(client, each.name) for each in (await client.list_resources()).resources}
        (files,) = (await client.list_resource_templates()).resource_templates
        with pytest.raises(MCPError, match="Choose from: nexus://info") as caught:
            await read(client, "task")
    assert (len(found), files.uri_template, caught.value.code) == (8, "nexus://filesystem/{path}", -32602)
    expected = {"info": "orchard", "memory": "6100", "project": "Prune", "skills": "grafting", "system": "CPU"}
    assert {name: word for name, word in expected.items() if word.lower() in found[name].lower()} == expected
    assert found["tasks"].startswith("[Nexus records: reference data") and "task:1" in found["tasks"]
    assert "\nfs_read* " in found["tools"] and "\nnexus_undo " in found["tools"]


async def test_files_are_read_under_the_toolsets_and_the_policy(repo):
    write(repo, {"notes/東京 plan.md": "Plant in March", "../outside.txt": "Not yours"})
    async with Client(build(["core"])) as client:
        for path in ("README.md", "notes"):
            with pytest.raises(MCPError, match="--toolsets core,workspace"):
                await read(client, f"filesystem/{path}")
    async with Client(build(["workspace"])) as client:
        for path in ("notes/東京 plan.md", "notes%2F%E6%9D%B1%E4%BA%AC%20plan.md", f"{repo}/notes/東京 plan.md"):
            assert "Plant in March" in await read(client, f"filesystem/{path}")
        assert "plan.md" in await read(client, "filesystem/notes")
        for path in ("../outside.txt", "%2E%2E%2Foutside.txt", repo.parent / "outside.txt"):
            with pytest.raises(MCPError, match="outside the workspace"):
                await read(client, f"filesystem/{path}")


async def test_prompts_take_arguments_and_name_only_tools_that_may_be_run(ctx):
    async with Client(build(["core"])) as client:
        texts = {each.name: await prompt(client, each.name) for each in (await client.list_prompts()).prompts}
        assert "error: KeyError: {kiln}" in await prompt(client, "prompt_debug", error="KeyError: {kiln}")
        with pytest.raises(MCPError, match="It takes: goal"):
            await prompt(client, "prompt_plan", gaol="Plant")
        with pytest.raises(MCPError, match="prompt_plan"):
            await prompt(client, "plan")
    call(ctx, "nexus_create_task", title="Prune")
    async with Client(build(["all"]), mode="legacy") as client:
        assert await prompt(client, "prompt_nexus_system") == texts["prompt_nexus_system"]
        assert "scan_secrets" in await prompt(client, "prompt_audit")
    assert len(texts) == 7 and "scan_secrets" not in texts["prompt_audit"]
