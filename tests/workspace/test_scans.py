"""Secrets and injection. Every key is made up, and put together here so that no scanner finds one in this file."""

import json

import pytest

from nexus_core import masking
from nexus_core.errors import Forbidden, NotFound
from nexus_core.workspace.scans.injection import injections
from nexus_core.workspace.scans.secrets import secrets
from tests.support import call, nexus, write

NOISE = "q7Rk2Vb9Lm4Zt8Wc3Yd6Hs1Np5Fg0JaQ7rK2vB9lM4zT8wC3yD6hS1nP5fG0jAu9e"
ANTHROPIC = "sk-" + "ant-" + NOISE[:30]
SENDGRID = f"SG.{NOISE[:22]}.{NOISE[:43]}"
PRIVATE_KEY = f"-----BEGIN RSA {'PRIVATE'} KEY-----\n{NOISE}\n-----END RSA PRIVATE KEY-----"

# A line that should be reported ends in a comment with ! for high or ? for medium.
CODE = {
    "app.py": """
TABLE = "users"
def find(db, name, ids):
    db.execute(f"SELECT * FROM users WHERE name = '{name}'")  # !
    db.execute("SELECT * FROM users WHERE name = '%s'" % name)  # !
    db.execute("DELETE FROM users WHERE id = {}".format(name))  # !
    query = "SELECT * FROM users WHERE 1"
    query += " AND name = " + name
    db.execute(query)  # !
    db.execute("SELECT * FROM users WHERE name = %s", (name,))
    db.execute(f"SELECT * FROM {TABLE} LIMIT {int(name)}")
    db.execute(f"SELECT * FROM users WHERE id IN ({','.join('?' * len(ids))})", ids)
    # db.execute(f"SELECT * FROM {name}")
    print("os.system('ls ' + name)")
    os.system("ls " + name)  # !
    os.system("ls " + shlex.quote(name))
    subprocess.run(name, shell=True)  # ?
    subprocess.run(["sh", "-c", f"ls {name}"])  # !
    subprocess.run(["ls", name])
    subprocess.run("ls | wc", shell=True)
    eval(name)  # ?
    eval(name)  # nexus: ignore
    model.eval()
    ast.literal_eval(name)
    yaml.load(name)  # ?
    yaml.load(name, Loader=yaml.SafeLoader)
    cache.get(f"user:{name}")
    for table in ("users", "orders"):
        db.execute(f"DELETE FROM {table}")
def other(db, query):
    db.execute(query)
""",
    "app.tsx": """
function find(db, name: string) {
  db.query(`SELECT * FROM users WHERE name = '${name}'`); // !
  db.query("SELECT * FROM users WHERE name = $1", [name]);
  db.query(sql`SELECT * FROM users WHERE name = ${name}`);
  const command = "ls " + name;
  execSync(command); // !
  /a/.exec(name);
  spawn(name, [], { shell: true }); // ?
  node.innerHTML = `<b>${name}</b>`; // !
  node.innerHTML = "";
  node.innerHTML = DOMPurify.sanitize(name);
  new Function("a", name); // ?
  return <p dangerouslySetInnerHTML={{ __html: name }} />; // ?
}
""",
    "app.go": """
package app
func find(db *sql.DB, name string) {
	query := fmt.Sprintf("SELECT * FROM users WHERE name = '%s'", name)
	db.QueryContext(ctx, query) // !
	db.Query("SELECT * FROM users WHERE name = $1", name)
	exec.Command("sh", "-c", "ls "+name) // !
	exec.Command("ls", name)
}
""",
    "App.java": """
class App { void find(String name) {
  statement.executeQuery("SELECT * FROM users WHERE name = " + name); // !
  connection.prepareStatement("SELECT * FROM users " + "WHERE name = ?");
  Runtime.getRuntime().exec("ls " + name); // !
} }
""",
    "App.cs": """
class App { void Find(string name) {
  var query = $"SELECT * FROM users WHERE name = {name}";
  new SqlCommand(query, connection); // !
  new SqlCommand("SELECT * FROM users WHERE name = @name", connection);
} }
""",
    "app.php": """<?php
$db->query("SELECT * FROM users WHERE name = '$name'"); // !
mysqli_query($link, "SELECT * FROM users WHERE id = " . intval($id));
system("ls " . $_GET["folder"]); // !
system("ls " . escapeshellarg($folder));
echo $_GET["name"]; // ?
""",
    "app.rb": """
User.where("name = '#{name}'") # !
User.where("name = ?", name)
`ls #{name}` # !
system("ls", name)
""",
}


@pytest.mark.parametrize("name", CODE)
def test_injection_is_found_by_syntax_and_safe_forms_are_not(ctx, repo, name):
    write(repo, {name: CODE[name]})
    lines = enumerate(CODE[name].split("\n"), 1)
    expected = {at: "high" if line.endswith("!") else "medium" for at, line in lines if line.endswith((" !", " ?"))}
    assert {item["line"]: item["severity"] for item in call(ctx, "scan_injection")["items"]} == expected


def test_a_long_chain_of_assignments_does_not_exhaust_the_stack():
    chain = "".join(f"v{number + 1} = v{number} + v{number}\n" for number in range(2_000))
    assert [each.severity for each in injections("a.py", f"{chain}os.system(v2000)")] == ["high"]


def test_secrets_are_placed_but_never_shown(ctx, repo):
    code = f'one = "{ANTHROPIC}"\r\n\r\nsend("{SENDGRID}")\r\npassword = "hunter22"\r\n'
    settings = f"url: postgres://app:{NOISE[:9]}@db.invalid/x\napi_key: {NOISE[:20]}\n"
    write(repo, {"app.py": code, "deploy.yml": settings, "id": PRIVATE_KEY, "logo.png": "\0"})
    write(repo, {".gitignore": ".env\n", ".env": f"KEY={ANTHROPIC}"})
    result = call(ctx, "scan_secrets")
    assert [(item["path"], item["line"], item["type"]) for item in result["items"]] == [
        ("app.py", 1, "API token"),
        ("app.py", 3, "SendGrid API Key"),
        ("deploy.yml", 1, "Password in a URL"),
        ("id", 1, "Private key"),
        ("app.py", 4, "Labelled secret"),
        ("deploy.yml", 2, "Labelled secret"),
    ]
    assert result["skipped"] == ["logo.png"]
    printed = nexus("scan", "secrets", ".env", code=1).stdout
    assert ".env:1" in printed and NOISE[:8] not in printed + json.dumps(result)


def test_placeholders_references_and_hashes_are_no_secrets():
    harmless = [
        'password = os.environ["DB_PASSWORD"]',
        "token = fetch_token2(user)",
        'api_key = "your-api-key-here"',
        'TOKEN = "access_token"',
        'url = f"postgres://app:{password}@db.invalid/x"',
        'key = "AKIA' + 'IOSFODNN7EXAMPLE"',
        'commit = "45489a5c0ffee45489a5c0ffee45489a5c0ffee1"',
        f'header = "-----BEGIN RSA {"PRIVATE"} KEY-----"',
    ]
    assert list(secrets("app.py", "\n".join(harmless))) == []


def test_the_scan_finds_exactly_what_masking_hides():
    text = f"use {ANTHROPIC} with OVEN_PASSWORD={NOISE[:9]} at https://app:{NOISE[9:18]}@db.invalid"
    hidden = text
    for _, start, end in masking.find(text):
        hidden = hidden.replace(text[start:end], masking.MASK)
    assert hidden == masking.mask(text) and hidden.count(masking.MASK) == 3


@pytest.mark.parametrize("tool", ["scan_secrets", "scan_injection", "scan_deps"])
def test_scans_keep_to_the_workspace(ctx, repo, tool):
    write(repo.parent, {"outside.py": f'eval(x)\nkey = "{ANTHROPIC}"'})
    (repo / "link.py").symlink_to(repo.parent / "outside.py")
    agent = ctx.derive(actor="claude:wren")
    assert call(agent, tool)["total"] == 0
    for path in ("..", "link.py"):
        with pytest.raises(Forbidden):
            call(agent, tool, path=path)
    with pytest.raises(NotFound):
        call(agent, tool, path="missing")


def test_minified_and_endlessly_nested_code_is_named_as_not_scanned(ctx, repo):
    bundle = f"var key = '{ANTHROPIC}';" + "eval(a);" * 7_000
    write(repo, {"bundle.js": bundle, "deep.js": "eval(\n" * 600 + "a" + ")" * 600, "app.js": "eval(a)\n"})
    found = call(ctx, "scan_injection")
    assert ([item["path"] for item in found["items"]], found["skipped"]) == (["app.js"], ["bundle.js", "deep.js"])
    review = call(ctx, "review_code")
    assert "bundle.js was not scanned for injection: a line has over 50,000 characters." in review["unknown"]
    assert ("bundle.js", "high") in [(item["path"], item["severity"]) for item in review["items"]]
