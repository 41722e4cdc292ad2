import socket
import threading

import pytest

from handrail import BusyError, Engine, StoreError


@pytest.mark.parametrize(("answer", "passes"), [(b"S", True), (b"", True), (b"N", False)])
async def test_a_dropped_handshake_passes_but_a_server_without_tls_does_not(answer, passes):
    pytest.importorskip("psycopg")

    def hang_up():
        with listener.accept()[0] as client:
            client.recv(8)
            client.sendall(answer)
            if answer == b"S":
                client.recv(4096)

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=hang_up, daemon=True).start()
        place = f"127.0.0.1:{listener.getsockname()[1]}"
        with pytest.raises(StoreError) as raised:
            await Engine(f"postgresql://u@{place}/db?sslmode=require&gssencmode=disable").open()
    assert isinstance(raised.value, BusyError) is passes, raised.value
