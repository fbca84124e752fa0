"""The command line: paths are plain arguments, and everything after them goes to Hydra.

Only the standard library is imported until a command runs, so that `--help` is immediate.
"""

import argparse
import glob
import os
import re
import shlex
import sys
import time
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

CONF = Path(__file__).parents[1] / "conf"


class Command(NamedTuple):
    paths: tuple[str, ...]
    summary: str
    groups_of: str = ""
    """Another command, whose config groups this one shares."""


COMMANDS = {
    "demo": Command((), "run both analyses on generated recordings"),
    "expressions": Command(("INPUT",), "find facial movements and who uses them"),
    "conversation": Command(("MEETING...",), "find who looks at and talks to whom"),
    "study": Command(("RUN...",), "relate finished runs to groups, conditions and ratings"),
    "landmarks": Command(("INPUT",), "write each video's 68 facial landmarks"),
    "heads": Command(("VIDEO",), "write each person's head direction"),
    "speech": Command(("MEETING.yaml",), "write who speaks when, from sound"),
    "apply": Command(("RUN", "INPUT"), "label new recordings with a finished expressions run"),
    "rename": Command(("RUN", "NAMES.csv"), "rename and merge a finished run's movements"),
    "adapt": Command(("MEETING.yaml...",), "fit the conversation's prior to your labelled meetings", "conversation"),
    "compare": Command(("RUN_OR_SWEEP...",), "tabulate and plot several runs"),
}


def main(argv: list[str] | None = None) -> None:
    argv = sys.argv[1:] if argv is None else argv
    if argv[:1] in (["-sc"], ["--shell-completion"]):
        return _complete(argv[1:])
    name = _overview().parse_args(argv[:1]).command
    parser = _parser(name)
    arguments = parser.parse_intermixed_args(argv[1:])
    paths, overrides = _split(COMMANDS[name], arguments.words)
    if len(paths) < len(COMMANDS[name].paths) and not (arguments.cfg or arguments.info):
        parser.error(f"{COMMANDS[name].paths[len(paths)]} is missing")
    if stray := [word for word in overrides if "=" not in word and not word.startswith("~")]:
        parser.error(f"{stray[0]!r} is one path too many; a setting is written key=value")
    flags = ["--multirun"] if arguments.multirun else []
    flags += ["--cfg", arguments.cfg, *(["--resolve"] if arguments.cfg == "job" else [])] if arguments.cfg else []
    flags += ["--package", arguments.package] if arguments.package else []
    flags += ["--info", arguments.info] if arguments.info else []
    if arguments.config_dir:
        # Hydra would use the packaged file and say nothing.
        for option in arguments.config_dir.rglob("*.yaml"):
            relative = option.relative_to(arguments.config_dir)
            if len(relative.parts) > 1 and any((root / relative).exists() for root in _config_folders(name)):
                parser.error(f"{option} has the name of a packaged option. Rename it.")
        flags += ["--config-dir", str(arguments.config_dir)]
    output = arguments.output or Path("runs") / f"{name}-{time.strftime('%Y%m%d-%H%M%S')}-{os.getpid()}"
    if "${" in str(output.absolute()):
        parser.error(f"Hydra reads the ${{ in {output.absolute()} as a setting. Choose another folder with -o.")

    from .jobs import launch

    launch(name, _config_folders(name), paths, output, flags, overrides)


def _complete(arguments: list[str]) -> None:
    """Answer Hydra's completion scripts: commands, options and paths here, and settings by way of Hydra."""
    if len(arguments) != 1 or not re.fullmatch("(install|uninstall|query)=(bash|zsh|fish)", arguments[0]):
        _overview().error("-sc takes install=SHELL or uninstall=SHELL, where SHELL is bash, zsh or fish")
    name, overrides = "demo", []
    if arguments[0].startswith("query"):
        line = os.environ.get("COMP_LINE", "")
        line = line[: int(os.environ.get("COMP_POINT") or len(line))]
        try:
            *before, word = shlex.split(f"{line}\0")[1:] or [""]  # the mark keeps a word that is still empty
        except ValueError:  # inside quotes
            return
        word = word.rstrip("\0")
        if not before:
            return print(*(name for name in COMMANDS if name.startswith(word)), sep="\n")
        if (name := before[0]) not in COMMANDS:
            return
        options = _parser(name)._option_string_actions
        if word.startswith("-"):
            return print(*(option for option in options if option.startswith(word)), sep="\n")
        valued = {option for option, action in options.items() if action.nargs != 0}
        words = [text for last, text in pairwise(before) if last not in valued and text not in options]
        paths, overrides = _split(COMMANDS[name], words)
        if before[-1] in valued or (len(paths) < len(COMMANDS[name].paths) and "=" not in word):
            # Bash falls back on file names by itself.
            files = glob.glob(f"{glob.escape(word)}*") if "fish" in arguments[0] else []  # noqa: PTH207
            return print(*(getattr(options.get(before[-1]), "choices", None) or sorted(files)), sep="\n")
        overrides = [*(text for text in overrides if re.fullmatch(r"[\w./+@]+=[\w.,/-]*", text, re.ASCII)), word]

    from .jobs import complete

    complete(_config_folders(name), arguments, overrides)


def _config_folders(name: str) -> list[Path]:
    return [CONF / folder for folder in (name, COMMANDS[name].groups_of, "common") if folder]


def _split(command: Command, words: list[str]) -> tuple[list[Path], list[str]]:
    """Take the command's paths from the front. A word with `=` is a path only if it exists."""
    most = len(words) if command.paths and command.paths[-1].endswith("...") else len(command.paths)
    count = 0
    while count < min(most, len(words)) and ("=" not in words[count] or Path(words[count]).exists()):
        count += 1
    return [Path(word) for word in words[:count]], words[count:]


def _overview() -> argparse.ArgumentParser:
    rows = [f"  {' '.join([name, *command.paths]):28}{command.summary}" for name, command in COMMANDS.items()]
    parser = argparse.ArgumentParser(
        prog="shigusa",
        usage="shigusa COMMAND [PATH ...] [-o DIR] [key=value ...]",
        description="\n".join(["Bayesian descriptions of nonverbal behaviour.\n\ncommands:", *rows]),
        epilog="`shigusa COMMAND --help` lists a command's options, and `shigusa COMMAND --cfg job` its settings.\n"
        'For completion in Bash, run: eval "$(shigusa -sc install=bash)"',
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("command", choices=COMMANDS, metavar="COMMAND", help="one of the above")
    return parser


def _parser(name: str) -> argparse.ArgumentParser:
    groups = [group for group in sorted(_config_folders(name)[-2].glob("*/")) if any(group.glob("*.yaml"))]
    sampled = any(re.search(r"\bmcmc:", file.read_text("utf-8")) for file in (CONF / name).glob("config.yaml"))
    groups += [CONF / "common" / "mcmc"] if sampled else []
    rows = [f"  {group.name}={'|'.join(sorted(option.stem for option in group.glob('*.yaml')))}" for group in groups]
    parser = argparse.ArgumentParser(
        prog=f"shigusa {name}",
        usage=" ".join(["shigusa", name, *COMMANDS[name].paths, "[-o DIR] [key=value ...]"]),
        description=f"{COMMANDS[name].summary.capitalize()}.",
        epilog="\n".join(["config groups:", *rows]) if rows else None,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("words", nargs="*", metavar="key=value", help="Hydra overrides")
    parser.add_argument("-o", "--output", type=Path, metavar="DIR", help="the run folder (default: a new one in runs/)")
    mode = parser.add_mutually_exclusive_group()
    mode.add_argument("-m", "--multirun", action="store_true", help="sweep over key=a,b,c with a folder per job")
    mode.add_argument("-c", "--cfg", choices=["job", "hydra", "all"], help="print the settings and stop")
    topics = ["all", "config", "defaults", "defaults-tree", "plugins", "searchpath"]
    mode.add_argument("-i", "--info", nargs="?", const="all", choices=topics, help="print what Hydra knows and stop")
    parser.add_argument("-p", "--package", metavar="KEY", help="with --cfg, print only this part")
    parser.add_argument("--resolve", action="store_true", help=argparse.SUPPRESS)  # --cfg job always resolves
    parser.add_argument("-cd", "--config-dir", type=Path, metavar="DIR", help="a folder of your own config groups")
    return parser
