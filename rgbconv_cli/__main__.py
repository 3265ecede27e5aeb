"""The `rgbconv` command."""

import os
import signal

from rgbconv_cli import tuning


def main() -> None:
    # Until the command line has loaded there is nothing to tidy up, and Ctrl-C needs no traceback.
    if signal.getsignal(signal.SIGINT) != signal.SIG_IGN:
        signal.signal(signal.SIGINT, lambda *_: os._exit(130))
    tuning.start_command()
    from rgbconv_cli.cli.main import main

    main()


if __name__ == "__main__":
    main()
