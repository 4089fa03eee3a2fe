"""The NTLM and Kerberos side of the lab's WinRM service: pyspnego and MIT Kerberos.

Reads one JSON request a line and writes one JSON reply a line. Bytes are base64.
"""

import json
import struct
import sys
from base64 import b64decode, b64encode
from typing import Any

import gssapi
import spnego
from gssapi.raw import IOV, ChannelBindings, IOVBufferType, unwrap_iov, wrap_iov
from spnego._ntlm_raw.messages import Authenticate, AvId, NegotiateFlags, NTClientChallengeV2
from spnego.channel_bindings import GssChannelBindings

NTLM_SIGNATURE = b"NTLMSSP\0"
GSS_C_CHANNEL_BOUND_FLAG = 2048


def check_layout(message: bytes, parsed: Authenticate) -> None:
    """Refuses the type 3 messages that Windows refuses and pyspnego accepts."""
    start = 72 if parsed.flags & NegotiateFlags.version else 64
    for position in range(12, 60, 8):
        length, _, offset = struct.unpack_from("<HHI", message, position)
        if offset + length > len(message) or (offset < start and (length or offset)):
            raise ValueError("a field lies outside the payload, or the Version block is missing")


class Ntlm:
    def __init__(self, binding: bytes) -> None:
        self.context = spnego.server(options=spnego.NegotiateOptions.use_negotiate)
        self.binding = binding
        self.bound = False

    @property
    def complete(self) -> bool:
        return bool(self.context.complete)

    def step(self, token: bytes) -> bytes:
        start = token.find(NTLM_SIGNATURE + b"\3")
        if start >= 0:
            parsed = Authenticate.unpack(token[start:])
            check_layout(token[start:], parsed)
            pairs = NTClientChallengeV2.unpack((parsed.nt_challenge_response or b"")[16:]).av_pairs
            self.bound = bool(self.binding) and any(pairs.get(AvId.channel_bindings, b""))
        # pyspnego demands a binding whenever it is given one to compare with.
        bindings = GssChannelBindings(application_data=self.binding) if self.bound else None
        return self.context.step(token, channel_bindings=bindings) or b""

    def wrap(self, data: bytes) -> tuple[bytes, bytes]:
        sealed = self.context.wrap_winrm(data)
        return sealed.header, sealed.data

    def unwrap(self, header: bytes, data: bytes) -> bytes:
        return bytes(self.context.unwrap_winrm(header, data))


class Kerberos:
    def __init__(self, binding: bytes) -> None:
        bindings = ChannelBindings(application_data=binding) if binding else None
        self.context = gssapi.SecurityContext(usage="accept", channel_bindings=bindings)

    @property
    def complete(self) -> bool:
        return bool(self.context.complete)

    @property
    def bound(self) -> bool:
        return bool(int(self.context.actual_flags) & GSS_C_CHANNEL_BOUND_FLAG)

    def step(self, token: bytes) -> bytes:
        return self.context.step(token) or b""

    def wrap(self, data: bytes) -> tuple[bytes, bytes]:
        parts = IOV(IOVBufferType.header, data, IOVBufferType.padding, std_layout=False)
        wrap_iov(self.context, parts, confidential=True)
        return parts[0].value or b"", (parts[1].value or b"") + (parts[2].value or b"")

    def unwrap(self, header: bytes, data: bytes) -> bytes:
        parts = IOV((IOVBufferType.header, False, header), data, std_layout=False)
        if not unwrap_iov(self.context, parts).encrypted:
            raise ValueError("the message is signed but not sealed")
        return parts[1].value or b""


contexts: dict[int, Ntlm | Kerberos] = {}


def answer(request: dict[str, Any]) -> dict[str, Any]:
    operation, key = request["Operation"], request["Context"]
    header, data, binding = (b64decode(request[name] or "") for name in ("Header", "Data", "Binding"))
    if operation == "forget":
        contexts.pop(key, None)
        return {}
    if operation == "begin":
        contexts[key] = Ntlm(binding) if NTLM_SIGNATURE in data else Kerberos(binding)
    context = contexts[key]
    if operation == "wrap":
        header, data = context.wrap(data)
        return {"Header": header, "Data": data}
    if operation == "unwrap":
        return {"Data": context.unwrap(header, data)}
    token = context.step(data)
    return {"Data": token, "Complete": context.complete, "Bound": context.complete and context.bound}


def main() -> None:
    for line in sys.stdin:
        try:
            reply = answer(json.loads(line))
        except Exception as error:  # Any bad token is the client's fault, and must not end the service.
            reply = {"Error": f"{type(error).__name__}: {error}"}
        print(json.dumps(reply, default=lambda data: b64encode(data).decode()), flush=True)


if __name__ == "__main__":
    main()
