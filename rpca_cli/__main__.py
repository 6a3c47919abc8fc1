"""The program's entry."""

import gc
from typing import NoReturn


def main() -> NoReturn:
    gc.set_threshold(200_000)  # By default, a tenth of a short run goes on walking the libraries' objects.
    from rpca_cli import cli

    cli.main()


if __name__ == "__main__":
    main()
