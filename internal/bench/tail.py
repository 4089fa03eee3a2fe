"""Reads the end of a log with pywinrm, and prints how long that took, without Python's start or imports."""

import os
import time

import winrm


def main() -> None:
    began = time.monotonic()
    auth = (os.environ["WINRM_USER"], os.environ["WINRM_PASSWORD"])
    session = winrm.Session(os.environ["WINRM_HTTP"], auth, transport="ntlm")
    result = session.run_cmd("powershell", ["-NoProfile", "-NonInteractive", "-Command", r"Get-Content -Tail 15 C:\tail.log"])
    took = time.monotonic() - began
    assert result.status_code == 0 and result.std_out.split() == [b"line"] * 14 + [b"last"], result
    print(f"{took:f}s")


main()
