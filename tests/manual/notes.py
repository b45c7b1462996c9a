"""What the manual takes for granted: the reader's files and records, and the tests that run its other commands."""

ELSEWHERE = {
    r"python3? scripts/generate.py": ("tests/test_cli.py", "test_generated_files_are_current", "generated()"),
    r"python3? scripts/record_interface.py.*": (
        "tests/interface/test_promise.py",
        "test_the_interface_only_grows",
        "record.update",
    ),
    r"python3? scripts/screenshots.py": ("tests/manual/test_manual.py", "test_a_picture_is_redrawn", "screenshots.py"),
    r"python3 scripts/test.py( --prepare| --snapshot-update)?|\.ci/run": (".ci/run", "", "python3 scripts/test.py"),
    r"python -m benchmarks.soak.*": (
        "tests/test_soak.py",
        "test_five_writers_lose_nothing_to_kills_a_full_disk_and_a_read_only_folder",
        "benchmarks.soak",
    ),
    r"python -m pytest -n0 tests/formats/freeze.py": (
        "tests/formats/test_freezing.py",
        "test_todays_format_can_be_frozen",
        "freeze.test_freeze",
    ),
    r"claude plugin (marketplace add|install) \S+": (
        "tests/clients/test_every_client.py",
        "test_the_plugin_validates_briefs_alone_and_does_not_brief_twice_beside_the_set_up",
        '"marketplace", "add"',
    ),
}
"""A pattern, and the file, the test in it and some text in that test which show that it is run there."""

NAMES = ("nexus call", "nexus run", "nexus browse")
"""In prose these only name a command, which needs one argument or another."""

_TASK_12 = "nexus projects merge harbour-site tidewatch"
_SKILL = (
    "mkdir -p ~/.claude/skills/{0} && cd ~/.claude/skills/{0} && "
    "printf -- '---\\nname: {0}\\ndescription: {1}\\n---\\nDo it.' > SKILL.md"
)
_SET = "echo '{}' >> $NEXUS_HOME/config.toml"
_PIXEL = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8BQDwAEhQGAhKmMIQAAAABJRU5ErkJggg=="

GIVEN = {
    "nexus agent spawn architect": ["nexus agent kill architect"],
    "nexus agent loop --agent fixer": ["nexus agent spawn fixer persona:debugger"],
    "nexus agent spawn fixer": ["nexus agent kill fixer"],
    "nexus agent look screenshot.png": [f"echo {_PIXEL} | base64 -d > screenshot.png"],
    "nexus catalog fetch": [
        _SKILL.format("changelog", "Write one"),
        _SKILL.format("code-reviewer", "Review code"),
        _SET.format('catalog_sources = ["~/.claude/skills"]'),
    ],
    "nexus github": ['git config remote.origin.url "$NEXUS_GITHUB_URL/clay/kiln"'],
    "nexus import adr docs/adr": ['mkdir docs && cp -r "$TESTS/fixtures/transfer/adr-tools" docs/adr'],
    "nexus import cartographer ~/.nexus --dry-run": [
        'mkdir ~/.nexus && cp "$TESTS/fixtures/transfer/cartographer.json" ~/.nexus/nexus.json'
    ],
    "nexus import prime": ['mkdir ~/.nexus-prime && cp "$TESTS/fixtures/transfer/prime.db" ~/.nexus-prime/memory.db'],
    "nexus import sessions ~/old-laptop": ['mkdir ~/old-laptop && cp -r "$TESTS/logs/claude" ~/old-laptop/.claude'],
    "nexus keys add": ["echo tvly-dev-kkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkk > key.txt"],
    "nexus keys import keys.json": ["nexus keys export keys.json"],
    "nexus proxy tools": [
        'sed s/echo/search_nodes/ "$TESTS/gateway/awkward_server.py" > server.py',
        "nexus proxy connect notes --replace -- python3 server.py",
    ],
    "nexus redo": ["nexus undo"],
    "nexus relay codex --task 12": [_TASK_12],
    "nexus restore": ["nexus backup"],
    "nexus run 12": [_TASK_12, "git add -A && git commit -qm Save", _SET.format('run_check = "pytest"')],
    "nexus run --board": ["touch ~/busy"],
    "nexus runway work.ics": ["printf 'BEGIN:VCALENDAR\\nEND:VCALENDAR\\n' > work.ics"],
    "nexus sandbox run try.py": ["echo 'print(open(\"data.csv\").read())' > try.py && echo 1,2 > data.csv"],
    "nexus skills crystalize 12": ["nexus done 12 -m Measured"],
    "nexus skills import": [_SKILL.format("changelog", "Write one")],
    "nexus worker --repo ~/orchard": ['ln -s "$PWD" ~/orchard'],
    "nexus workflows save release.yaml": [
        """sed -n '/^```yaml/,/^```$/p' "$TESTS/../docs/topics/automation.md" | grep -v '```' > release.yaml"""
    ],
}
"""What is run first, by how the command starts."""

TYPED = {
    "nexus mcp": "",
    "nexus call --batch": '{"tool": "nexus_version"}\n',
    "nexus hook": '{"hook_event_name": "SessionStart", "cwd": "."}',
    "nexus statusline": "{}",
}
"""Its standard input, by how the command starts. Any other gets a yes to each question."""
