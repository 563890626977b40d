"""`python -m rpapi`: says where the C libraries and headers are."""

import argparse

from . import Error, __version__, prefix


def main() -> None:
    parser = argparse.ArgumentParser(
        prog="python -m rpapi",
        description="Say where rpapi's C libraries and headers are. To measure a program, run 'papi'.",
    )
    parser.add_argument(
        "--prefix",
        action="store_true",
        help="print the folder that holds bin, include and lib",
    )
    parser.add_argument("--version", action="version", version=f"rpapi {__version__}")
    if not parser.parse_args().prefix:
        parser.print_help()
        return
    try:
        print(prefix())
    except Error as error:
        parser.exit(1, f"rpapi: {error}\n")


if __name__ == "__main__":
    main()
