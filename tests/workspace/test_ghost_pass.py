import pytest

from nexus_core.errors import Forbidden
from nexus_core.runtime.context import Context
from nexus_core.workspace.reading import index, relations
from tests.support import call, commit, hook, make_repo, nexus, write

PROJECT = {
    "shop/__init__.py": "",
    "shop/ledger.py": "def retry_invoice():\n    return 1\n",
    "shop/cart.py": "from . import ledger\n",
    "shop/web.py": "import shop.cart\n",
    "shop/author.py": "name = 1\n",
    "tests/test_ledger.py": "",
    "tests/test_flow.py": "from shop.web import app\n\napp.retry_invoice()\n",
    "tests/test_other.py": "import json\n",
}
USES = [
    ("src/p/a.py", "from p.b import (\n    x,  # one\n)", "src/p/b.py", "src/q/b.py"),
    ("p/q/a.py", "from ..b import x", "p/b/__init__.py", "p/q/b.py"),
    ("web/a.ts", "import { x } from './lib/b.js'", "web/lib/b.ts", "web/b.ts"),
    ("web/a.jsx", "const x = require('../b'), r = require('react')", "b/index.js", "web/react.js"),
    ("src/a.vue", "import x from '@/parts/b'", "src/parts/b.vue", "src/b.vue"),
    ("a.go", 'import (\n\t"log"\n\t"example.com/m/store"\n)', "store/b.go", "log/b.go"),
    ("s/a.go", "package s\nvar x = OpenKiln()", "s/b.go", "t/b.go"),
    ("src/x/a.rs", "use crate::store::{b::Thing};", "src/store/b.rs", "src/x/b.rs"),
    ("src/lib.rs", "pub mod b;", "src/b/mod.rs", "src/x/b.rs"),
    ("src/o/A.java", "import static o.k.B.fire;", "src/o/k/B.java", "src/o/j/B.java"),
    ("src/a.c", '#include <kiln/b.h>\n#include "c.h"', "include/kiln/b.h", "src/c.c"),
    ("lib/a.rb", "require_relative 'k/b'", "lib/k/b.rb", "lib/b.rb"),
    ("app/A.php", "<?php\nuse App\\Models\\B;", "app/Models/B.php", "app/Jobs/B.php"),
    ("App/A.cs", "using Shop.Models;", "Models/B.cs", "Jobs/B.cs"),
]


@pytest.fixture
def shop(repo):
    commit(repo, "Add the shop", PROJECT)
    return repo


def ghost(ctx, *files, goal="change the retries"):
    return call(ctx, "nexus_ghost_pass", goal=goal, files=list(files))


def kinds(result):
    return [(risk["level"], risk["kind"]) for risk in result["risks"]]


@pytest.mark.parametrize(("user", "text", "used", "namesake"), USES)
def test_imports_lead_to_the_right_file(ctx, repo, user, text, used, namesake):
    write(repo, {user: text, **dict.fromkeys((used, namesake), "package s\nfunc OpenKiln() {}\n")})
    with index.current(ctx) as project:
        assert (relations.dependents(project, [used]), relations.dependents(project, [namesake])) == ({user: 1}, {})


def test_a_new_file_completes_an_import_that_was_already_there(ctx, shop):
    write(shop, {"shop/a.py": "import json\nimport shop.later\n", "shop/json.py": ""})
    assert ghost(ctx, "shop/json.py")["items"][0]["dependents"] == []
    write(shop, {"shop/later.py": ""})
    assert ghost(ctx, "shop/later.py")["items"][0]["dependents"] == ["shop/a.py"]


def test_a_c_file_is_used_by_whatever_includes_its_header(ctx, repo):
    write(repo, {"kiln.h": "", "util.h": "", "kiln.c": '#include "kiln.h"\n#include "util.h"\n'})
    write(repo, {"main.c": '#include "kiln.h"\n', "other.c": '#include "util.h"\n'})
    assert ghost(ctx, "kiln.c")["items"][0]["dependents"] == ["main.c"]


def test_the_person_is_taken_to_a_tasks_own_project_and_an_agent_is_warned(ctx, shop, tmp_path):
    task = call(ctx, "nexus_create_task", title="Speed up retry_invoice")
    elsewhere = ctx.derive(cwd=str(make_repo(tmp_path / "kiln")))
    assert ghost(elsewhere, goal=task["ref"])["items"][0]["path"] == "shop/ledger.py"
    result = ghost(elsewhere.derive(actor="claude:wren"), goal=task["ref"])
    assert not result["items"] and "in the project orchard" in result["warning"]


def test_dependents_and_tests(ctx, shop):
    result = ghost(ctx, "shop/ledger.py")
    [item] = result["items"]
    assert (item["dependents"], item["indirect_dependents"]) == (["shop/cart.py"], 1)
    assert item["tests"] == [
        {"path": "tests/test_ledger.py", "why": "named after it"},
        {"path": "tests/test_flow.py", "why": "uses its names"},
    ]
    assert (result["risk"], result["risks"]) == ("low", [])
    assert kinds(ghost(ctx, "shop/author.py", goal="delete the author's database")) == [("medium", "untested")]
    write(shop, {f"shop/user_{n}.py": "from shop import author\n" for n in range(10)})
    assert kinds(ghost(ctx, "shop/author.py")) == [("high", "untested")]


def test_churn_and_the_file_that_usually_changes_too(ctx, shop, clock):
    for n in range(3):
        commit(shop, "Fix the retries", {"shop/ledger.py": f"x = {n}\n", "schema.json": f"[{n}]"})
    result = ghost(ctx, "shop/ledger.py")
    assert result["items"][0]["churn"] == {"commits": 4, "fixes": 3, "authors": 1}
    assert kinds(result) == [("medium", "churn"), ("low", "co_change")]
    clock.advance(days=100)
    assert kinds(ghost(ctx, "shop/ledger.py", "schema.json")) == []


def test_live_decisions_about_the_files(ctx, shop):
    live = call(ctx, "nexus_record_decision", decision="Retry three times", files=["shop/ledger.py::retry_invoice"])
    call(ctx, "nexus_record_decision", decision="Carts are cookies", files=["shop/cart.py"])
    old = call(ctx, "nexus_record_decision", decision="Never retry", files=["shop"])
    call(ctx, "nexus_update_decision", id=old["id"], lifecycle="deprecated")
    assert ghost(ctx, "shop/ledger.py")["items"][0]["records"] == [live["ref"]]
    shown = nexus("ghost", "retry_invoice").stdout
    assert "guessed" in shown and "Retry three times" in shown and "Never" not in shown


def test_other_agents_on_the_same_files(ctx, shop):
    wren, otter = (ctx.derive(actor=f"claude:{name}") for name in ("wren", "otter"))
    hook("PostToolUse", tool_name="Edit", tool_input={"file_path": str(shop / "shop/ledger.py")})
    task = call(ctx, "nexus_create_task", title="Speed up ledger.py.")
    call(otter, "nexus_claim_task", id=task["id"])
    assert kinds(ghost(otter, "shop/ledger.py")) == [("high", "claim")]
    [claim] = ghost(wren, "shop")["claims"]
    assert (claim["agent"], claim["named"], claim["tasks"]) == ("claude:otter", ["shop/ledger.py"], [task["ref"]])
    assert ghost(ctx, "shop/cart.py")["claims"] == []
    hook("SessionEnd")
    assert ghost(otter, "shop/ledger.py")["claims"] == []


def test_outside_git_new_files_and_the_policy(tmp_path):
    write(tmp_path / "plain", PROJECT)
    with Context(cwd=str(tmp_path / "plain")) as ctx:
        old, new = ghost(ctx, "shop/ledger.py", "shop/new.py")["items"]
        assert (old["dependents"], old["churn"], new["exists"]) == (["shop/cart.py"], None, False)
        assert ghost(ctx, goal="zeppelin")["risk"] == "unknown"
        with pytest.raises(Forbidden):
            ghost(ctx, "../orchard/README.md")
