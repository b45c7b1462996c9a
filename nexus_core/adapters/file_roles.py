"""What a file is for, as far as its path tells."""

import re
from typing import Literal

Role = Literal["source", "test", "example", "docs", "changelog", "config", "data", "generated", "secret"]

_CODE = """py pyi pyx js jsx mjs cjs ts tsx mts cts go rs java c h cc cpp cxx hpp hh cs rb php kt kts swift scala lua sh
    bash zsh ps1 vue svelte astro ex exs erl hs ml mli clj cljs dart m mm r jl pl pm sql zig nim fs groovy tf proto
    graphql sol el vim css scss sass less html jinja j2 erb"""
CODE_SUFFIXES = frozenset(_CODE.split())
_PATTERNS: dict[Role, str] = {
    "secret": r"""(^|/) ( \.env (?!.*\.(example|sample|template)$) (\.[\w.-]+)? | \.(netrc|npmrc|pypirc|pgpass)
        | \.git-credentials | id_(rsa|dsa|ecdsa|ed25519)(?!.*\.pub$)[\w.-]*
        | (credentials|secrets?)\.(json|ya?ml|toml) | credentials ) $
        | \.(env|pem|key|p12|pfx|jks|tfstate|tfvars) $""",
    "generated": r"""(^|/) ( go\.sum | npm-shrinkwrap\.json | package\.resolved | pkg-info
        | (dist|vendor|_vendor|third_party|node_modules|__snapshots__|_*generated_*|[^/]*\.egg-info)/.* ) $
        | ( \.(lock|lockb|lockfile|snap) | [-.]lock\.(json|ya?ml|hcl) | \.min\.(js|css) | \.(js|css)\.map
        | _pb2(_grpc)?\.pyi? | \.(pb|g|gen|generated)\.\w+ ) $""",
    "changelog": r"""(^|/) (change(s|log)|history|news|release[-_]?notes) (\.(md|rst|txt|adoc))? $
        | (^|/) (changelog(\.d)?|\.changeset|releases) / .*\.(md|rst|txt) $""",
    "test": r"""(^|/) (tests?|testing|specs?|__tests__|e2e|testdata|[^/]+\.tests) /
        | (^|/) (test_[^/]*|conftest\.py|tests\.py) $
        | [._-] (test|spec)\.\w+ $ | (?-i:[a-z0-9](Tests?|Spec)\.\w+) $""",
    "example": r"^(examples?|samples?|demos?|bench|benchmarks?|benches)/ | (^|/)examples/",
    "docs": r"""^(docs?|documentation)/ | (?<!requirements)(?<!cmakelists) \.(md|mdx|markdown|rst|txt|adoc|pod|[1-8]) $
        | (^|/) (readme|licen[sc]e|copying|authors|notice) $""",
    "config": r"""\.(toml|ya?ml|ini|cfg|conf|gradle|cmake|mk|in|am|ac|mod|gemspec|csproj|properties|txt) $
        | (^|/) (\.[^/]+|makefile|dockerfile|gemfile|rakefile|justfile|pom\.xml
        | (package|composer|\w+config)\.json) $""",
}


def role(path: str) -> Role:
    """`path` is from the project's root, with forward slashes."""
    for name, pattern in _PATTERNS.items():
        if re.search(pattern, path, re.IGNORECASE | re.VERBOSE):
            return name
    return "source" if path.rpartition(".")[2].lower() in CODE_SUFFIXES else "data"
