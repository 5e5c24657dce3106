"""The command gate: what an argument list must not be, and how dangerous it is.

No shell ever reads these arguments. The gate keeps one from being brought back in, and keeps
what the approver reads the same as what runs.
"""

import base64
import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import PurePosixPath

from django.utils.translation import gettext as _
from django.utils.translation import gettext_noop

from aiops.core.errors import RefusedError
from aiops.core.roles import Role
from remediation.actions.base import Risk

MAX_ARGUMENTS, MAX_LENGTH = 50, 500

ROLE_FOR_DANGER = {Risk.LOW: Role.APPROVER, Risk.MEDIUM: Role.APPROVER, Risk.HIGH: Role.ADMIN}


def _programs(names: str) -> re.Pattern[str]:
    """Matches each also with a version or a variant, as python3.11 or bash-static."""
    return re.compile(
        rf"(?:{'|'.join(names.split())})(?:-?\d[\d.]*)?(?:[.-](?:static|basic|openbsd|exe))?"
    )


_SHELLS = _programs("sh r?bash dash ash zsh m?ksh t?csh fish yash busybox toybox pwsh powershell")
_LAUNCHERS = _programs(
    "env xargs parallel eval exec nohup timeout time nice ionice chrt taskset setsid stdbuf flock "
    "watch script expect su sg sudo doas pkexec runuser setpriv chroot nsenter unshare systemd-run "
    "ssh at batch screen tmux strace gdb [gmn]?awk sed ed vim? make nc ncat socat ld-linux.*"
)
_DECODERS = _programs("base32 base64 basenc xxd uudecode openssl")
_INTERPRETERS = _programs("python pypy perl ruby node nodejs php lua tclsh")
_DESTRUCTIVE = _programs(
    "rm rmdir unlink shred truncate dd mkfs.* mkswap wipefs s?fdisk parted lvremove umount reboot "
    "shutdown halt poweroff kill pkill killall ip6?tables nft chmod chown userdel passwd dropdb"
)
_DESTRUCTIVE_WORDS = re.compile(
    r"(?i)(?:^|\s)-{0,2}(?:rm|delete|destroy|drop|truncate|prune|purge|flushall|flushdb|reboot"
    r"|poweroff)(?:\s|$)"
)

_SYNTAX = {
    gettext_noop("a subshell"): re.compile(r"`|\$[({]|[<>]\("),
    gettext_noop("a chain of commands"): re.compile(r"[;&]|\|\|"),
    gettext_noop("a pipe"): re.compile(r"\|"),
    gettext_noop("a redirection"): re.compile(r"[<>]"),
    gettext_noop("an encoded payload"): re.compile(
        r"(?i)\\(?:x[0-9a-f]{2}|u[0-9a-f]{4}|[0-7]{3})|%[0-9a-f]{2}"
    ),
    gettext_noop("an option that runs another command"): re.compile(
        r"(?i)^-(?:exec|execdir|ok|okdir)$|^--(?:to-command|use-compress-program|rsh|exec"
        r"|checkpoint-action|upload-pack|receive-pack)(?:=|$)|(?:proxy|local|ssh)command="
    ),
}
_INLINE_CODE = re.compile(r"-[A-Za-z]*[ceErp]|--eval|--print|-$")


def check(argv: Sequence[str]) -> None:
    """Raise RefusedError, with the cause, unless `argv` plainly runs one program."""
    if not 0 < len(argv) <= MAX_ARGUMENTS or any(len(word) > MAX_LENGTH for word in argv):
        raise RefusedError(
            _("A command has 1 to %(max_arguments)s arguments of up to %(max_length)s characters.")
            % {"max_arguments": MAX_ARGUMENTS, "max_length": MAX_LENGTH}
        )
    for word in argv:
        _check_word(word)
    _check_program(*_without_sudo(argv))
    _check_no_inner_shell(argv)


def _check_program(program: str, *arguments: str) -> None:
    if not program.startswith("/") or ".." in program:
        raise RefusedError(
            _("Give the program's absolute path on its own, not %(program)r.")
            % {"program": program}
        )
    if _LAUNCHERS.fullmatch(_name(program)):
        raise RefusedError(
            _("%(program)s runs other commands. Register the program itself.")
            % {"program": _name(program)}
        )
    if _DECODERS.fullmatch(_name(program)):
        raise RefusedError(
            _("%(program)s could unpack an encoded payload.") % {"program": _name(program)}
        )
    if _INTERPRETERS.fullmatch(_name(program)):
        script = arguments[0] if arguments else ""
        module = script == "-m" and _name(program).startswith("py") and len(arguments) > 1
        if not module and (not script.startswith("/") or script.startswith(("/dev/", "/proc/"))):
            raise RefusedError(
                _("%(program)s must be given a script's path, not inline code.")
                % {"program": _name(program)}
            )


def _check_no_inner_shell(argv: Sequence[str]) -> None:
    """As in `docker exec app sh`."""
    words = [part for word in argv for part in re.split(r"[\s=]+", word)]
    for word, following in zip(words, [*words[1:], ""], strict=True):
        if _SHELLS.fullmatch(_name(word)):
            raise RefusedError(
                _("%(word)s is a shell. Put the steps in a script and register that.")
                % {"word": word}
            )
        if _INTERPRETERS.fullmatch(_name(word)) and _INLINE_CODE.match(following):
            raise RefusedError(
                _("%(word)s must be given a script's path, not inline code.")
                % {"word": _name(word)}
            )


def least_danger(argv: Sequence[str]) -> Risk:
    """The lowest level that a command may be declared to have."""
    command = _without_sudo(argv)
    if _DESTRUCTIVE.fullmatch(_name(command[0])) or any(map(_DESTRUCTIVE_WORDS.search, command)):
        return Risk.HIGH
    return Risk.LOW if len(command) == len(argv) else Risk.MEDIUM


def fixed_words(argv: Sequence[str]) -> int:
    """How many words at the start say what runs, and so may hold no parameter."""
    command = _without_sudo(argv)
    count = len(argv) - len(command) + 1
    if _INTERPRETERS.fullmatch(_name(command[0])):
        count += 2 if command[1] == "-m" else 1
    return count


def _check_word(word: str) -> None:
    if not word.isprintable():
        raise RefusedError(
            _("%(word)r holds a line break or an invisible character.") % {"word": word}
        )
    for what, pattern in _SYNTAX.items():
        if pattern.search(word):
            raise RefusedError(_("%(word)r holds %(what)s.") % {"word": word, "what": _(what)})
    if any(map(_hides_a_command, re.findall(r"[A-Za-z0-9+/]{12,}", word))):
        raise RefusedError(_("%(word)r holds an encoded payload.") % {"word": word})


def _hides_a_command(run: str) -> bool:
    """Ids and hashes decode to noise; a command decodes to text with spaces in it."""
    decoded = []
    with suppress(ValueError):
        decoded.append(bytes.fromhex(run))
    with suppress(ValueError):
        decoded.append(base64.b64decode(run + "=="))
    return any(re.fullmatch(rb"[ -~\t\n]+", text) and b" " in text for text in decoded)


def _without_sudo(argv: Sequence[str]) -> Sequence[str]:
    plain_sudo = argv[0].startswith("/") and _name(argv[0]) == "sudo" and len(argv) > 2
    return argv[2:] if plain_sudo and argv[1] == "-n" else argv


def _name(word: str) -> str:
    return PurePosixPath(word).name.casefold()
