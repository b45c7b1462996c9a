from datetime import UTC, datetime, timedelta

import pytest

from nexus_core.adapters import ics
from nexus_core.errors import Forbidden, Invalid
from nexus_core.runtime.context import Context
from tests.support import call

STANDUP = """UID:standup
SUMMARY:Porada týmu
DTSTART;TZID=Europe/Prague:20270301T100000
DURATION:PT15M
RRULE:FREQ=DAILY
EXDATE;TZID=Europe/Prague:20270330T100000"""


def calendar(*events):
    body = "".join(f"BEGIN:VEVENT\n{event}\nEND:VEVENT\n" for event in events)
    return f"BEGIN:VCALENDAR\nVERSION:2.0\nPRODID:test\n{body}END:VCALENDAR\n"


@pytest.fixture
def read(ctx, clock, tmp_path):
    clock.now = datetime(2027, 3, 29, 7, tzinfo=UTC)

    def read(content, **arguments):
        (tmp_path / "work.ics").write_bytes(content if isinstance(content, bytes) else content.encode())
        return call(ctx, "nexus_calendar_file_runway", path=str(tmp_path / "work.ics"), **arguments)

    return read


@pytest.mark.parametrize(
    ("minutes", "left", "verdict"),
    [
        (18, 90, "wrap_now"),
        (40, 90, "tight"),
        (100, 90, "comfortable"),
        (200, 33, "unreachable"),
        (-5, 90, "clear"),
        (2_000, 90, "clear"),
    ],
)
def test_the_next_event_is_rated_against_the_fuel(ctx, clock, minutes, left, verdict):
    call(ctx, "nexus_log_usage", session_percent=left)
    events = [{"start": (clock.now + timedelta(minutes=minutes)).isoformat(), "title": "Review"}]
    assert call(ctx, "nexus_calendar_runway", events=events)["verdict"] == verdict


def test_a_rule_that_would_take_hours_to_expand_is_refused(read, monkeypatch):
    monkeypatch.setattr(ics, "SECONDS", 1)
    with pytest.raises(Invalid, match="within the limit of 1 s"):
        read(calendar("UID:a\nDTSTART:00020101T000000Z\nRRULE:FREQ=HOURLY;BYSETPOS=2;BYMINUTE=1"))


def test_a_rule_that_never_moves_on_is_left_out_and_named(read):
    found = read(calendar(STANDUP, "UID:a\nSUMMARY:Stuck\nDTSTART:20270101T000000Z\nRRULE:FREQ=DAILY;INTERVAL=0"))
    assert found["skipped"] == ["Stuck: its INTERVAL is not 1 or more"]


def test_unknown_fuel_is_said_and_a_whole_day_stops_nobody(ctx, clock):
    today = clock.now.astimezone()
    events = [{"start": today.date().isoformat()}, {"start": (today + timedelta(hours=3)).strftime("%H:%M")}]
    result = call(ctx, "nexus_calendar_runway", events=events, buffer_minutes=0)
    assert [item["all_day"] for item in result["items"]] == [True, False]
    assert result["wrap_in_minutes"] in (179, 180)
    assert result["summary"].endswith("fuel is unknown.")
    with pytest.raises(Invalid, match=r"events\.start"):
        call(ctx, "nexus_calendar_runway", events=[{"start": "03/04/2027"}])


def test_a_recurring_event_keeps_its_local_hour_and_its_exceptions(read):
    moved = "UID:standup\nRECURRENCE-ID;TZID=Europe/Prague:20270331T100000\nDTSTART:20270331T060000Z"
    result = read(calendar(STANDUP, moved), hours=60)
    assert [item["start"][:16] for item in result["items"]] == ["2027-03-29T08:00", "2027-03-31T06:00"]
    assert (result["next"]["title"], result["wrap_in_minutes"]) == ("Porada týmu", 45)


def test_cancelled_free_and_unusable_events_do_not_hide_the_real_one(read):
    result = read(
        calendar(
            STANDUP,
            "UID:a\nSUMMARY:Off\nDTSTART:20270329T071000Z\nSTATUS:CANCELLED",
            "UID:b\nSUMMARY:Reminder\nDTSTART:20270329T071000Z\nTRANSP:TRANSPARENT",
            "UID:c\nSUMMARY:Holiday\nDTSTART;VALUE=DATE:20270328\nDTEND;VALUE=DATE:20270331",
            "UID:d\nSUMMARY:Lost\nDTSTART;TZID=Mars/Olympus:20270329T073000",
            "UID:e\nSUMMARY:Tick\nDTSTART:19700101T000000Z\nRRULE:FREQ=SECONDLY",
            "UID:f\nSUMMARY:Garbled\nDTSTART:tomorrow",
        )
    )
    assert [item["title"] for item in result["items"]] == ["Holiday", "Reminder", "Porada týmu"]
    assert result["next"]["title"] == "Porada týmu"
    assert [problem.partition(":")[0] for problem in result["skipped"]] == ["Lost", "Tick", "Garbled"]


def test_a_file_from_outlook_reads_like_a_clean_one(read):
    outlook = calendar(STANDUP).replace("Europe/Prague", "Central Europe Standard Time").replace("\n", "\r\n")
    assert read(outlook.encode("utf-8-sig"))["items"] == read(calendar(STANDUP))["items"]


def test_spaces_at_line_ends_count_only_inside_a_folded_line(read):
    typed = calendar(STANDUP).replace("\n", " \n").replace("Porada týmu", "Porada \n týmu")
    assert read(typed)["items"] == read(calendar(STANDUP))["items"]


@pytest.mark.parametrize("content", [b"", b"Subject,Start\nReview,10:00\n", calendar(STANDUP)[:-30].encode()])
def test_a_file_that_is_no_calendar_is_refused_by_name(read, content):
    with pytest.raises(Invalid, match=r"work\.ics"):
        read(content)


def test_an_agent_reads_the_users_calendar_but_no_other_file(read, clock, tmp_path, monkeypatch):
    read(calendar(STANDUP))
    monkeypatch.setenv("NEXUS_CALENDAR", str(tmp_path / "work.ics"))
    with Context(actor="claude:wren", toolsets=frozenset({"core"}), clock=clock) as agent:
        assert call(agent, "nexus_calendar_runway")["wrap_in_minutes"] == 45
        with pytest.raises(Forbidden):
            call(agent, "nexus_calendar_file_runway", path=str(tmp_path / "work.ics"))


@pytest.mark.parametrize(("typed", "meant"), [("3pm", "15:00"), ("12 AM", "0:00"), ("12:30pm", "12:30")])
def test_a_twelve_hour_time_reads_like_a_twenty_four_hour_one(ctx, typed, meant):
    one, other = call(ctx, "nexus_calendar_runway", events=[{"start": typed}, {"start": meant}], hours=48)["items"]
    assert one == other


def test_no_calendar_is_not_a_clear_one_and_an_event_under_way_counts(ctx, clock, read):
    assert call(ctx, "nexus_calendar_runway")["verdict"] == "unknown"
    clock.advance(minutes=65)
    result = read(calendar(STANDUP))
    assert result["verdict"] == "busy" and result["summary"].startswith("Porada týmu is under way for another 10 min.")
