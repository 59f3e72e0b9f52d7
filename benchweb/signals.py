"""The signals that ask a long-running command to stop."""

import signal


def stop_signals() -> list[signal.Signals]:
    # Under `nohup` a hang-up is ignored, and stays so.
    heeds_hang_up = signal.getsignal(signal.SIGHUP) != signal.SIG_IGN
    return [signal.SIGINT, signal.SIGTERM, *([signal.SIGHUP] if heeds_hang_up else [])]
