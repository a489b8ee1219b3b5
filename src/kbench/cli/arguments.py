"""Arguments that several commands share."""

import argparse


def add_settings(parser: argparse.ArgumentParser) -> None:
    """Add the arguments of every command that runs fits."""
    parser.add_argument("settings", nargs="*", metavar="KEY=VALUE", help="Hydra overrides")
    add_config_dir(parser)


def add_config_dir(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--config-dir",
        metavar="DIR",
        help="the directory with your experiment/, dataset/ and backend/ files (default: ./conf)",
    )
