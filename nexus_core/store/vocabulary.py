"""English words of software work: those that mean the same, those that say little, and those that exclude others."""

SYNONYMS = """
login, log in, signin, sign in, logon, auth, authentication, authenticate
logout, log out, signout, sign out
signup, sign up, registration, register
permission, authorization!, authorisation, access control, rbac, acl
password, passphrase
secret, credential, api key
2fa, mfa, two factor, multi factor
sso, single sign on
rate limit, ratelimit, throttle
retry, reattempt, try again, resend
cache, memoize, memoise
database, db, datastore
postgres, postgresql
kubernetes, k8s
javascript, js
typescript, ts
docker, dockerfile, dockerize, container!, containers!, containerize, containerise
ci, continuous integration, github actions
config, configuration, configure, settings!, preferences!
env var, environment variable
docs, documentation, readme, guide
repo, repository
deps, dependency!, dependencies!
folder, directory, dir
remove, delete, drop, erase, purge, get rid
upgrade, bump
deploy, release, ship!, rollout, roll out
rollback, roll back, revert
backup, back up
startup, start up, boot, launch
speed up, faster, fast, slow, performance!, perf, optimize, optimise, latency, sluggish
error, exception!, exceptions!, failure, fail, crash
flaky, intermittent, flakiness
timeout, time out
timezone, time zone, tz
duplicate, dedupe, deduplicate, twice
validate, verify, sanitize, sanitise
paginate, paging!
search, lookup, look up
export, download
import, ingest
notify, notification, alert
email, e mail, mail
image, picture, photo, img
memory, ram
summary, summarize, summarise, digest
shutdown, shut down, sigterm
health check, healthcheck, healthz, liveness
user, customer!, customers!
endpoint, route
api, apis
id, ids, identifier
url, urls, uri
ui, user interface, frontend, front end
backend, back end
cli, command line
dark mode, dark theme, night mode, night theme
i18n, internationalization!, internationalisation, localization!, localize!, localisation, l10n, translate
a11y, accessibility!
e2e, end to end
async, asynchronous
cron, schedule, periodic!
payment, billing, charge
money, monetary, currency, amount
cart, basket
integer, int
page, screen
dialog, modal, popup
message, msg
encrypt, cipher
compress, gzip, shrink
metrics, telemetry, monitoring
lint, linter
prod, production!
env, environment
admin, administrator
lib, library
pkg, package
arg, argument
param, parameter
mongodb, mongo
"""
"""One meaning a line. Other endings need no entry, except after a word marked `!`, whose stem means something else."""

PLAIN = """
add added allow always app application back bug build change check choose code create decide enable ensure every feature
fix get handle implement improve instead introduce issue keep let make migrate move must need new now only option out
over problem project provide put refactor replace resolve run set setup should store support switch system task under
up update use using via way when work write all each some also just than too very no not never don t
without after before logic
"""
"""Words that almost any task or decision could contain."""

NEGATIONS = "no not never don doesn avoid stop without ban forbid disable drop remove abandon"

RIVALS = """
postgres, mysql, sqlite, mongodb, dynamodb
rest, graphql, grpc
monolith, microservice
tabs, spaces
javascript, typescript
npm, yarn, pnpm
react, vue, svelte, angular
redis, memcached
kafka, rabbitmq, sqs
pytest, unittest
jest, vitest, mocha
json, yaml, toml, xml
polling, webhook, websocket
synchronous, async
integer, float, decimal
utc, local
rebase, squash
jwt, cookie
"""
"""Each line lists choices of which one subject usually gets only one."""
