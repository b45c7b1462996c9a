import json
import sqlite3
from contextlib import closing

import pytest

from nexus_core.errors import Invalid, NotFound
from nexus_core.runtime.context import Context
from nexus_core.transfer import sources
from nexus_core.transfer.claude_memory import slug
from tests.support import call, make_repo, write
from tests.transfer.support import bring, copy, edit, every, links, reasons, titled


def test_adr_tools_records_keep_their_dates_statuses_and_links(ctx):
    bring(ctx, "adr", "adr-tools")
    found = titled(ctx, "decision")
    assert [each["lifecycle"] for each in found.values()] == ["deprecated", "active", "active", "active"]
    assert {each["created_at"][:10] for each in found.values()} == {"2026-03-14"}
    assert links(ctx) == {
        ("Keep readings in CSV files", "replaced", "Keep readings in SQLite"),
        ("Show degrees Celsius", "led_to", "Offer Fahrenheit too"),
    }


@pytest.mark.parametrize(("start", "line_end"), [("", "\n"), ("\ufeff", "\r\n")])
def test_madr_records_give_the_choice_and_the_options_that_lost(ctx, tmp_path, start, line_end):
    for path in (folder := copy("madr", tmp_path)).iterdir():
        path.write_text(start + path.read_text(encoding="utf-8"), encoding="utf-8", newline=line_end)
    write(folder, {"adr-template.md": "# {title}"})
    assert "adr-template.md" in reasons(bring(ctx, "adr", folder))
    old, new = every(ctx, "decision")
    assert (old["lifecycle"], old["created_at"][:10]) == ("deprecated", "2026-01-05")
    assert (new["lifecycle"], new["alternatives"]) == ("active", ["Polling", "MQTT over WebSockets"])
    assert links(ctx) == {("Poll the sensor", "replaced", "How readings arrive: MQTT")}


def test_importing_one_record_again_keeps_its_links_and_a_no_break_space_hides_no_heading(ctx, tmp_path):
    folder = copy("madr", tmp_path)
    edit(folder / "0002-how-readings-arrive.md", "## Decision Outcome", "##\xa0Decision\xa0Outcome")
    bring(ctx, "adr", folder)
    bring(ctx, "adr", folder / "0001-poll-the-sensor.md")
    assert links(ctx) == {("Poll the sensor", "replaced", "How readings arrive: MQTT")}


def test_dates_are_read_as_typed_and_never_guessed():
    for typed in ("2026-03-14", "14/03/2026", "3/14/2026", "March 14th, 2026", "14 mar 2026", "14.3.2026"):
        assert sources.time({"date": typed}, "date") == "2026-03-14T12:00:00.000Z"
    with pytest.raises(Invalid, match="day-first or month-first"):
        sources.time({"date": "01/02/2026"}, "date")


def test_backlog_counts_completed_tasks_as_done_but_not_drafts_or_archived_ones(ctx):
    assert "Support-gas-kilns.md: archived" in reasons(bring(ctx, "backlog", "backlog"))
    tasks = titled(ctx, "task")
    assert {title: task["status"] for title, task in tasks.items()} == {
        "Wire the thermocouple": "done",
        "Draw the firing curve: 焼成": "in_progress",
        "Smooth the curve": "backlog",
        "Alarm on overshoot": "backlog",
        "Order spare fuses": "done",
        "Log each firing": "backlog",
        "Glaze calculator": "backlog",
    }
    wire, curve, alarm = (
        tasks[t] for t in ("Wire the thermocouple", "Draw the firing curve: 焼成", "Alarm on overshoot")
    )
    assert (wire["priority"], wire["tags"], wire["created_at"]) == (
        2,
        ["hardware", "sensors"],
        "2026-12-25T21:30:00.000Z",
    )
    assert "Yellow is positive." in wire["description"] and "- [x] #1 Reads within 2 °C" in wire["description"]
    assert (alarm["blocked_by"], alarm["tags"], tasks["Glaze calculator"]["tags"]) == (
        [curve["id"]],
        ["First firing"],
        ["draft"],
    )
    assert ("Smooth the curve", "part_of", curve["title"]) in links(ctx)
    assert [(note["task_id"], note["author"], note["text"]) for note in every(ctx, "note")] == [
        (wire["id"], "import", "Implementation Notes: Cold junction needed an offset."),
        (wire["id"], "import", "Final Summary: Reads true."),
        (curve["id"], "@otter", "Axis labels overlap."),
        (curve["id"], "import", "Fixed.\n\nSecond paragraph."),
    ]


def test_a_circle_of_dependencies_loses_one_link_and_says_so(ctx, tmp_path):
    folder = copy("backlog", tmp_path)
    edit(next((folder / "completed").iterdir()), "dependencies: []", "dependencies: [task-002]")
    assert "circle" in reasons(bring(ctx, "backlog", folder))


def test_each_of_cartographers_traps_is_handled(ctx, tmp_path):
    source = copy("cartographer.json", tmp_path)
    edit(source, '"lifecycle": "deprecated",\n   "deprecated": true', '"lifecycle": "active"')
    edit(source, '"deprecated": false', '"deprecated": true')
    skipped = reasons(bring(ctx, "cartographer", source))
    assert set(titled(ctx, "project")) == {"tidepool-api", "kavárna-app", "lantern", "unsorted"}
    assert {card["project"] for card in every(ctx, "handover")} == {"tidepool-api", "kavárna-app", "lantern"}
    tasks, decisions = titled(ctx, "task"), titled(ctx, "decision")
    assert tasks["Add --json output flag"]["project"] == "unsorted"
    assert tasks["[lantern] Document config keys"]["project"] == "lantern"
    assert tasks["Rotate station API keys"]["project"] == "tidepool-api"
    assert (tasks["bad"]["status"], tasks["bad"]["priority"]) == ("in_progress", 2)
    done = tasks["Write the monthly partition migration"]
    assert (done["created_at"], done["completed_at"]) == ("2026-12-19T09:00:00.272Z", "2026-12-19T11:40:00.011Z")
    assert len(done["decision_ids"]) == 2
    thought = every(ctx, "thought")[0]
    assert (thought["project"], thought["related_task_id"]) == ("kavárna-app", tasks["Offline queue for orders"]["id"])
    for title in ("Log with plain println", "Store tide readings in PostgreSQL"):
        assert decisions[title]["lifecycle"] == "deprecated"
    for fault in ("no decision 999", "to itself", "session_percent 250", "weekly_percent -5", "_sessionTiming"):
        assert fault in skipped
    times = ctx.db.column("SELECT read_at FROM fuel_readings ORDER BY id")
    assert times and times == sorted(times)
    assert [note["text"].split(":")[0] for note in every(ctx, "note")] == ["Scratchpad"]
    assert [(each["verdict"], each["note"]) for each in every(ctx, "advice")] == [("worked", "good call")]
    assert "Partitioning notes https://example.com/pg/partitions" in titled(ctx, "memory")


def test_cartographers_cut_memories_are_read_again_in_full(ctx, tmp_path):
    source, file = copy("cartographer.json", tmp_path), tmp_path / "feedback_migrations.md"
    data = json.loads(source.read_text(encoding="utf-8"))
    source.write_text(json.dumps(data | {"_memoryImports": {str(file): {"decisionId": 13}}}), encoding="utf-8")
    bring(ctx, "cartographer", source)
    assert every(ctx, "memory")[0]["content"].endswith("before mergin")
    file.write_text("The whole text.", encoding="utf-8")
    assert bring(ctx, "cartographer", source)["updated"] == 1
    assert bring(ctx, "claude-memory", file)["unchanged"] == 1
    file.unlink()
    bring(ctx, "cartographer", source)
    assert every(ctx, "memory")[0]["content"] == "The whole text."


def test_prime_gives_the_users_memories_and_not_its_own_notes(ctx):
    assert reasons(bring(ctx, "prime", "prime.db")).count("its own work") == 13
    found = titled(ctx, "memory")
    friday = found["Never deploy on Fridays"]
    assert len(found) == 9
    assert (friday["priority"], friday["tags"], friday["created_at"]) == (
        0.95,
        ["decision"],
        "2026-12-25T17:32:12.920Z",
    )
    assert call(ctx, "nexus_recall_memory", query="deploy on Friday")["items"][0]["id"] == friday["id"]


def test_a_running_later_prime_is_read_with_its_unflushed_writes(ctx, tmp_path):
    with closing(sqlite3.connect(source := copy("prime.db", tmp_path))) as db:
        db.executescript(
            """PRAGMA journal_mode=WAL; ALTER TABLE memories ADD superseded_by;
            INSERT INTO memories (id, content, priority, timestamp)
                VALUES ('new', 'Deploy any day', 1.14, 1798300000000);
            UPDATE memories SET superseded_by = 'new' WHERE content LIKE 'Never%'"""
        )
        bring(ctx, "prime", source)
    old, new = (titled(ctx, "memory")[text] for text in ("Never deploy on Fridays", "Deploy any day"))
    assert (old["status"], old["superseded_by"], new["priority"]) == ("superseded", new["id"], 0.95)
    with pytest.raises(Invalid, match="not a database"):
        bring(ctx, "prime", "memory.jsonl")


def test_the_memory_servers_entities_join_those_that_are_here(ctx):
    call(ctx, "memory_kg_add_entity", name="KILN", observations=["Bought used"])
    assert 'no entity "Chimney"' in reasons(bring(ctx, "mcp-memory", "memory.jsonl"))
    facts = ["Bought used", "Fires to 1,280 °C", 'Line one\nline "two"', "Stands in the shed"]
    assert titled(ctx, "entity")["KILN"]["observations"] == facts
    assert links(ctx) == {("Controller", "switches_on", "KILN"), ("KILN", "melts", "釉薬")}


def test_an_agent_imports_memory_files_from_each_configured_source_into_their_projects(ctx, home, repo, tmp_path):
    other = make_repo(tmp_path / "kavárna app")
    ours, theirs = (f".claude/projects/{slug(str(folder))}/memory" for folder in (repo, other))
    nested = (
        "---\ndescription: Ledger: one file\nmetadata:\n  type: project\n  modified: 2026-01-02T03:04:05Z\n---\nSQLite."
    )
    write(
        home,
        {
            f"{ours}/MEMORY.md": "- [Ledger](ledger.md)",
            f"{ours}/ledger.md": nested,
            f"{ours}/broken.md": "---\nname: [a\n---\ntext",
            f"{theirs}/feedback_prices.md": "Round last. OVEN_API_KEY=fake1234.tail5678",
            "laptop/copy.md": nested,
            "laptop/flat.md": "---\ntype: user\n---\nShort flags.",
            ".nexus/config.toml": '[memory_sources]\nlaptop = "~/laptop/*.md"\ngone = "~/gone"\n',
        },
    )
    with Context(actor="claude:wren", toolsets=frozenset({"core"})) as agent:
        assert call(agent, "nexus_import_cc_memories", project="kavárna app", dry_run=True)["created"] == 1
        assert call(agent, "nexus_import_cc_memories", source_filter="laptop", dry_run=True)["created"] == 2
        skipped = reasons(call(agent, "nexus_import_cc_memories"))
        with pytest.raises(NotFound, match="laptop"):
            call(agent, "nexus_import_cc_memories", source_filter=str(tmp_path))
    for reason in ("broken.md, line", "source gone", "says the same", "an index"):
        assert reason in skipped
    assert {text: (each["project"], each["tags"][1]) for text, each in titled(ctx, "memory").items()} == {
        "Ledger: one file\n\nSQLite.": ("orchard", "project"),
        "Round last. OVEN_API_KEY=[masked]": ("kavárna app", "feedback"),
        "Short flags.": ("orchard", "user"),
    }
    assert titled(ctx, "memory")["Ledger: one file\n\nSQLite."]["created_at"] == "2026-01-02T03:04:05.000Z"


def test_an_adr_without_a_date_takes_the_one_in_its_name(ctx, tmp_path):
    records = {"2024-05-01-a.md": "# A", "20240602-b.md": "# B", "2024-07-01-c.md": "# C\n\nDate: 2024-07-09\n"}
    write(tmp_path / "adr", records)
    bring(ctx, "adr", tmp_path / "adr")
    dates = {title: each["created_at"][:10] for title, each in titled(ctx, "decision").items()}
    assert dates == {"A": "2024-05-01", "B": "2024-06-02", "C": "2024-07-09"}
