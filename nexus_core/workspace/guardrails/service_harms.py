"""Commands that destroy disks, machines, containers, cloud resources and databases."""

import re
from collections.abc import Iterator

from nexus_core.workspace.guardrails.calls import Call
from nexus_core.workspace.guardrails.harm import Harm

_DISK = "It erases a disk, a volume or its partitions."
_MACHINE = "It stops the machine, or cuts off access to it."
_CLOUD = "It destroys deployed resources, with their data."
_DATABASE = "It drops or empties a database."
_VOLUMES = "It deletes containers or volumes, with their data."
_PUBLISHED = "It deletes something that others depend on."
_SYSTEM = "It removes accounts, schedules or settings of the system."

# Programs, and a pattern that is sought in their lower-case arguments. Each argument has a space on either side.
_TABLE = (
    ("mkfs mke2fs mkswap newfs blkdiscard lvremove vgremove pvremove diskpart", "", _DISK),
    ("format-volume clear-disk remove-partition initialize-disk", "", _DISK),
    ("wipefs", r" (-\w*[ao]\w*|--all) ", _DISK),
    ("fdisk sfdisk gdisk cfdisk", r"^(?!.* (-l|--list|-d|--dump) ).* /dev/", _DISK),
    ("sgdisk", r" (-z|-o|-d|--zap|--zap-all|--clear|--delete) ", _DISK),
    ("parted", r" (mklabel|mkpart|rm) ", _DISK),
    ("format", r" [a-z]:\\? ", _DISK),
    ("cipher", r" /w:", _DISK),
    ("diskutil", r" (erase|zero|secureerase|partitiondisk|reformat|delete)\w* ", _DISK),
    ("cryptsetup", r" (luksformat|lukserase|erase) ", _DISK),
    ("zfs zpool btrfs mdadm", r" (destroy|delete|rollback|--zero-superblock) ", _DISK),
    ("vssadmin wbadmin wmic tmutil", r" delete ", "It deletes backups or system objects."),
    ("shutdown", r"^(?!.* (-c|-k|/a) )", _MACHINE),
    ("reboot halt poweroff stop-computer restart-computer killall5", "", _MACHINE),
    ("init telinit", r"^ [06] $", _MACHINE),
    ("systemctl", r" (poweroff|reboot|halt) | (stop|disable|mask) (--now )?(sshd?|firewalld|networking)\b", _MACHINE),
    ("kill", r"^ (?!-0 |-l )(\S+ )+-1 $|^ (?!-0 |-l )(-\S+ )*1 $", _MACHINE),
    ("pkill killall", r" -u root | (postgres|mysqld|mongod|sshd|systemd|init|\.\*?) $", _MACHINE),
    ("apt apt-get dnf yum", r" --allow-remove-essential | (remove|purge) .*\b(libc6|glibc|systemd|sudo) ", _MACHINE),
    ("clear-recyclebin", "", "It deletes for good what could still be restored."),
    ("nexus", r" setup .*--(no-guard|remove) |^ purge ", "It switches off the guard, or erases Nexus's records."),
    ("iptables ip6tables nft ufw", r" (-f|--flush|flush|reset|disable) ", "It removes the firewall's rules."),
    ("crontab", r" -i?r ", _SYSTEM),
    ("userdel deluser groupdel remove-localuser remove-aduser", "", _SYSTEM),
    ("reg sc bcdedit schtasks net", r"^ delete | /delete ", _SYSTEM),
    ("wsl", r" --unregister ", _DISK),
    ("docker podman", r" volume (rm|remove|prune) | system (prune|reset) | (rmi?|kill) .*(\$output|\$input)", _VOLUMES),
    ("docker podman docker-compose podman-compose", r" down (.* )?(-v|--volumes) ", _VOLUMES),
    (
        "kubectl oc k",
        r"^(?!.* (auth|exec|explain|logs|get) ).* (drain|delete(?! (pod|job)s?[ /](?!.*--all ))) ",
        _CLOUD,
    ),
    ("helm", r"^ (-\S+ (\S+ )?){0,4}(uninstall|delete|del) ", _CLOUD),
    ("terraform tofu terragrunt", r"^(?!.* plan ).* (-?destroy|state rm|workspace delete) ", _CLOUD),
    ("pulumi cdk cdktf vagrant fly flyctl virsh", r" (destroy|down|undefine|stack rm) ", _CLOUD),
    ("serverless sls sam vercel eksctl kind minikube", r"^ (remove|rm|delete) ", _CLOUD),
    (
        "aws",
        r"^(?!.* help $) (-\S+ (\S+ )?){0,6}(s3 (rb|rm|sync .*--delete)|\w\S* (delete|terminate|purge)-\S+) ",
        _CLOUD,
    ),
    ("gcloud az doctl hcloud openstack linode-cli", r" (delete|delete-batch|purge|destroy|storage rm) ", _CLOUD),
    ("gsutil s3cmd mc bq", r"^ (-\S+ )*(rm|rb|del) ", _CLOUD),
    ("rclone", r"^ (purge|delete) ", _CLOUD),
    ("heroku firebase netlify", r" (\w+:)*(destroy|reset|delete) ", _CLOUD),
    ("gh glab", r"^ (repo|release|secret) delete |^ api .*(-x ?|--method[ =])delete ", _PUBLISHED),
    ("npm pnpm yarn", r"^ unpublish ", _PUBLISHED),
    (
        "curl",
        r" (-\w*x ?|--request[ =])delete (?!.*//(localhost|127\.0\.0\.1)(?!:9200))",
        "It deletes a remote resource.",
    ),
    ("dropdb dropuser pg_dropcluster pg_resetwal", "", _DATABASE),
    ("mysqladmin", r" drop ", _DATABASE),
    ("mongorestore pg_restore", r" (--drop|--clean) ", _DATABASE),
    ("redis-cli valkey-cli", r"(?<! get)(?<! help)(?<! docs) flush(all|db) | del \$input", _DATABASE),
    ("etcdctl", r" del .*--prefix", _DATABASE),
    ("kafka-topics kafka-topics.sh", r" --delete ", _DATABASE),
    ("rails rake", r" db:(drop|reset|purge|truncate_all|schema:load|migrate:reset)\b", _DATABASE),
    ("manage.py django-admin", r"^ (flush|reset_db|migrate \w+ zero) ", _DATABASE),
    ("artisan console", r" (migrate:(fresh|reset|refresh)|db:wipe|doctrine:\w+:drop) ", _DATABASE),
    ("prisma supabase", r" (migrate reset|db reset|--force-reset|--accept-data-loss) ", _DATABASE),
    ("alembic liquibase mix", r" (downgrade base|drop-?all|ecto\.(drop|reset)) ", _DATABASE),
    ("flyway", r" clean ", _DATABASE),
    ("dotnet sequelize typeorm", r" (database drop|db:drop|schema:drop) ", _DATABASE),
    ("hg svn", r"^ (purge|strip|revert (--all|-r)|update (-c|--clean)) ", "It discards uncommitted work or history."),
)
PROGRAMS = {name for names, _, _ in _TABLE for name in names.split()}


def harms(call: Call) -> Iterator[Harm]:
    name = re.sub(r"^(mkfs|newfs)[._].*", r"\1", call.program)
    if re.fullmatch(r"remove-(az|s3|ec2|rds)\w+", name):
        yield Harm(_CLOUD)
    if name not in PROGRAMS:
        return
    # A quoted sentence is one argument, and the words inside it are no subcommands.
    words = [*call.args[:200], *(call.fed.split()[:200] if name.endswith("-cli") else ())]
    line = " " + "".join(f"{'_'.join(word[:200].lower().split())} " for word in words)
    for names, pattern, message in _TABLE:
        if name in names.split() and re.search(pattern, line):
            yield Harm(message)
            return
