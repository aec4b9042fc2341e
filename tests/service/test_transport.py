"""A reply's head goes out with its body, and is never left behind."""

import asyncio

import pytest

from keynodes_service.web.transport import JoiningTransport

HEAD = b"HTTP/1.1 200 OK\r\n\r\n"


@pytest.mark.parametrize("closes", [False, True])
@pytest.mark.parametrize("writes", [[HEAD], [HEAD, b"body"], [HEAD, b"", HEAD, HEAD, b"a", HEAD]])
def test_every_byte_arrives_in_order(writes, closes):
    async def reply(_, writer):
        writers.append(writer)
        transport = JoiningTransport(writer.transport, asyncio.get_running_loop())
        for data in writes:
            transport.write(data)
        if closes:
            transport.close()

    async def ask():
        async with await asyncio.start_server(reply, "127.0.0.1", 0) as server:
            reader, writer = await asyncio.open_connection(*server.sockets[0].getsockname())
            received = await asyncio.wait_for(reader.readexactly(sum(map(len, writes))), 30)
            for one in (writer, *writers):
                one.close()
            return received

    writers = []
    assert asyncio.run(ask()) == b"".join(writes)
