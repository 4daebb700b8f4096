"""The `fscal` program: hands its arguments to one command, and imports only that one."""

import argparse
import sys
from collections.abc import Sequence
from importlib import import_module

COMMANDS = {
    "localize": "find an action in videos, given a few examples",
    "prepare": "turn annotations into class splits and episodes",
    "train": "train a network on annotated videos",
    "evaluate": "score a method on episodes, or a file of detections",
    "cache": "show, clear or fill the feature cache",
}


def main(argv: Sequence[str] | None = None) -> None:
    argv = list(sys.argv[1:] if argv is None else argv)
    parser = argparse.ArgumentParser(
        prog="fscal",
        description="Find an action in hours of video from a few example clips.",
        epilog="`fscal COMMAND --help` lists a command's options.",
    )
    commands = parser.add_subparsers(dest="command", metavar="COMMAND", required=True)
    for name, summary in COMMANDS.items():
        commands.add_parser(name, help=summary)
    command = parser.parse_args(argv[:1] or ["--help"]).command
    import_module(f"fscal.cli.{command}").main(argv[1:])


if __name__ == "__main__":
    main()
