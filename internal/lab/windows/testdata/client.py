"""Checks the lab's WinRM service with pywinrm. The argument names the check."""

import os
import re
import sys
from collections.abc import Callable
from typing import Any
from urllib.request import Request, urlopen

import winrm
from winrm.exceptions import InvalidCredentialsError, WinRMOperationTimeoutError, WinRMTransportError, WSManFaultError

HTTP, HTTPS = os.environ["WINRM_HTTP"], os.environ["WINRM_HTTPS"]
PROBE = r"C:\probe.exe"


def session(url: str = HTTP, password: str = os.environ["WINRM_PASSWORD"], transport: str = "ntlm", **options: Any) -> Any:
    auth = (os.environ["WINRM_USER"], password)
    return winrm.Session(url, auth, transport=transport, ca_trust_path=os.environ["WINRM_CA"], **options)


def equal(got: object, want: object) -> None:
    assert got == want, f"got {got!r:.300}, want {want!r:.300}"


def outcome(call: Callable[..., object], *args: object) -> int:
    """Returns the fault number or HTTP status with which a call fails, or 0."""
    try:
        call(*args)
    except WinRMOperationTimeoutError:
        return 2150858793
    except WSManFaultError as fault:
        return int(fault.wsman_fault_code)
    except InvalidCredentialsError:
        return 401
    except WinRMTransportError as error:
        return int(error.code)
    return 0


def works(client: Any) -> None:
    equal(client.run_cmd("echo hi").std_out, b"hi\r\n")


def refused(client: Any) -> None:
    equal(outcome(client.run_cmd, "echo hi"), 401)


def rewriting(old: str, new: str) -> Any:
    """Returns a client that changes its own SOAP requests."""
    protocol = session().protocol
    send = protocol.transport.send_message
    protocol.transport.send_message = lambda message: send(re.sub(old, new, message))
    return protocol


def commands() -> None:
    client = session()
    result = client.run_ps("Write-Output (6 * 7); exit 70000")
    equal((result.std_out, result.status_code), (b"42\r\n", 70000))
    result = client.run_cmd(f"echo out& echo %OS%>&2& {PROBE} exit 0xC0000005")
    equal((result.std_out, result.std_err, result.status_code), (b"out\r\n", b"Windows_NT\r\n", 0xC0000005))
    equal(client.run_cmd("cd").std_out, b"C:\\users\\Administrator\r\n")
    word = "x" * (8191 - len(f"{PROBE} args "))
    equal(client.run_cmd(f"{PROBE} args {word}").std_out, f'["{word}"]'.encode())
    result = client.run_cmd(f"{PROBE} args {word}x")
    equal((result.std_err, result.status_code), (b"The command line is too long.\r\n", 1))
    protocol = client.protocol
    shell = protocol.open_shell(codepage=65001, working_directory="C:\\windows", env_vars={"A": "\u00e9"})
    equal(protocol.get_command_output(shell, protocol.run_command(shell, "cd& echo %A%"))[0], "C:\\windows\r\n\u00e9\r\n".encode())
    protocol.close_shell(shell)


def streams() -> None:
    protocol = rewriting(">153600<", ">8192<")
    send, sizes = protocol.transport.send_message, []

    def measure(message: str) -> bytes:
        reply: bytes = send(message)
        sizes.append(len(reply))
        return reply

    protocol.transport.send_message = measure
    shell, data = protocol.open_shell(), os.urandom(300_000)
    command = protocol.run_command(shell, f"{PROBE} cat")
    protocol.send_command_input(shell, command, data, end=True)
    equal(protocol.get_command_output(shell, command), (data, b"", 0))
    assert 6000 < max(sizes) <= 8192, max(sizes)
    equal(outcome(protocol.send_command_input, shell, command, b"late"), 232)
    equal(outcome(protocol.get_command_output_raw, shell, command), 2150858843)
    equal(outcome(protocol.send_command_input, shell, command, bytes(400_000)), 413)
    session().protocol.close_shell(shell)


def faults() -> None:
    protocol = session(operation_timeout_sec=1).protocol
    shell = protocol.open_shell()
    command = protocol.run_command(shell, f"{PROBE} hold C:\\faults")
    equal(outcome(protocol.run_command, shell, "echo"), 2150858802)
    equal(outcome(protocol.get_command_output_raw, shell, command), 2150858793)
    equal(outcome(protocol.send_command_input, shell, command, bytes(300_000)), 2150858793)
    equal(outcome(protocol.send_command_input, shell, command, b"more"), 170)
    protocol.close_shell(shell)
    equal(outcome(protocol.get_command_output_raw, shell, command), 2150858843)
    equal(outcome(rewriting(">153600<", ">8191<").open_shell), 2150858878)
    equal(outcome(rewriting('Locale mustUnderstand="false"', 'Locale mustUnderstand="true"').open_shell), 2150858887)


def quotas() -> None:
    """Needs MaxShellsPerUser 2 and MaxConcurrentOperationsPerUser 2."""
    protocol = session().protocol
    first, second = protocol.open_shell(), protocol.open_shell()
    equal(outcome(protocol.open_shell), 2150859173)
    for _ in range(2):
        command = protocol.run_command(first, "echo")
        protocol.get_command_output(first, command)
        protocol.cleanup_command(first, command)
    equal(outcome(protocol.run_command, second, "echo"), 2150859174)
    protocol.close_shell(first)
    equal(outcome(protocol.run_command, second, "echo"), 0)


def sealing() -> None:
    works(session(HTTPS, message_encryption="always"))
    refused(session(message_encryption="never"))
    one, other = session().protocol.transport, session().protocol.transport
    one.build_session()
    other.build_session()
    one.encryption = other.encryption
    equal(outcome(one.send_message, "<a/>"), 400)

    halves = session().protocol.transport
    halves.build_session()
    seal = halves.encryption._encrypt_message
    halves.encryption._encrypt_message = lambda message, host: seal(message[:2], host) + seal(message[2:], host)
    equal(outcome(halves.send_message, "<a/>"), 400)


def relaxed() -> None:
    for transport in ("ntlm", "kerberos"):
        works(session(HTTPS, transport=transport))
        works(session(HTTPS, transport=transport, send_cbt=False))
    refused(session(HTTPS, transport="basic"))
    refused(session(password="wrong"))
    sys.modules["requests_ntlm.requests_ntlm"]._get_certificate_hash = lambda _: bytes(32)  # type: ignore[attr-defined]
    refused(session(HTTPS))


def strict() -> None:
    """Needs StrictChannelBinding and Basic."""
    works(session())
    works(session(HTTPS))
    for transport in ("ntlm", "kerberos"):
        refused(session(HTTPS, transport=transport, send_cbt=False))
    works(session(HTTPS, transport="basic"))
    refused(session(transport="basic"))


def identify() -> None:
    body = (
        '<s:Envelope xmlns:s="http://www.w3.org/2003/05/soap-envelope"><s:Header/><s:Body>'
        '<Identify xmlns="http://schemas.dmtf.org/wbem/wsman/identity/1/wsmanidentity.xsd"/></s:Body></s:Envelope>'
    )
    assert b"OS: 0.0.0" in urlopen(Request(HTTP, body.encode(), {"WSMANIDENTIFY": "unauthenticated"})).read()
    assert b"OS: 10.0" in session().protocol.send_message(body)


def run() -> None:
    """Runs each further argument in a shell that it leaves open, and prints the shell's id."""
    protocol = session().protocol
    shell = protocol.open_shell()
    for line in sys.argv[2:]:
        equal(protocol.get_command_output(shell, protocol.run_command(shell, line))[2], 0)
    print(shell, end="")


def relay() -> None:
    """Sends each line of input as a SOAP request, and prints the reply on a line."""
    transport = session().protocol.transport
    for line in sys.stdin:
        try:
            print(transport.send_message(line).decode(), flush=True)
        except WinRMTransportError as error:
            print(error.response_text, flush=True)


def delete() -> None:
    print(outcome(session().protocol.close_shell, sys.argv[2]), end="")


globals()[sys.argv[1]]()
